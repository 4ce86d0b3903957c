//! HTTP over a bare socket, for calls that a real client would not make or would not leave waiting.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;

/// A connection for one call, which may be left unfinished and may get no answer.
pub struct RawConnection {
    pub stream: TcpStream,
}

impl RawConnection {
    pub fn to(url: &str) -> Option<Self> {
        let stream = TcpStream::connect(url.trim_start_matches("http://")).ok()?;
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        Some(Self { stream })
    }

    pub fn write(mut self, bytes: &str) -> Option<Self> {
        self.stream.write_all(bytes.as_bytes()).ok().map(|()| self)
    }

    pub fn begin(self, call: &str, framing: &str) -> Option<Self> {
        let host = self.stream.peer_addr().ok()?;
        let headers =
            format!("host: {host}\r\nconnection: close\r\ncontent-type: application/json");
        self.write(&format!("{call} HTTP/1.1\r\n{headers}\r\n{framing}\r\n\r\n"))
    }

    pub fn send(self, call: &str, body: &Value) -> Option<Self> {
        let body = body.to_string();
        self.begin(call, &format!("content-length: {}", body.len()))?.write(&body)
    }

    /// The status and the body, if a whole reply arrives.
    pub fn reply(mut self) -> Option<(u16, Value)> {
        let (mut received, mut buffer) = (String::new(), [0; 1 << 16]);
        loop {
            let length = self.stream.read(&mut buffer).ok().filter(|length| *length > 0)?;
            received += &String::from_utf8_lossy(&buffer[..length]);
            if let Some((head, body)) = received.split_once("\r\n\r\n")
                && let Ok(body) = serde_json::from_str(body)
            {
                return Some((head[9..12].parse().unwrap(), body));
            }
        }
    }
}
