//! Just enough HTTP to send prepared bytes on a kept-alive connection. A real client would take
//! as much of the cores as the server does.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// `call` is a method and a path.
pub fn request(call: &str, body: &str) -> Vec<u8> {
    let headers = "host: localhost\r\ncontent-type: application/json";
    let head = format!("{call} HTTP/1.1\r\n{headers}\r\ncontent-length: {}\r\n\r\n", body.len());
    [head.as_bytes(), body.as_bytes()].concat()
}

/// Does the numbered jobs on several connections, so that their writes share commits.
pub async fn in_parallel<T>(
    address: SocketAddr,
    jobs: usize,
    job: impl AsyncFn(&mut Connection, usize) -> Result<T>,
) -> Result<Vec<T>> {
    const CONNECTIONS: usize = 32;
    let worker = async |first| {
        let mut connection = Connection::open(address).await?;
        let mut done = Vec::new();
        for number in (first..jobs).step_by(CONNECTIONS) {
            done.push(job(&mut connection, number).await?);
        }
        anyhow::Ok(done)
    };
    Ok(try_join_all((0..CONNECTIONS).map(worker)).await?.into_iter().flatten().collect())
}

pub struct Connection {
    stream: TcpStream,
    reply: Vec<u8>,
}

impl Connection {
    pub async fn open(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, reply: Vec::with_capacity(1_024) })
    }

    pub async fn send(&mut self, request: &[u8]) -> Result<()> {
        Ok(self.stream.write_all(request).await?)
    }

    /// The body of the reply. Any status but 200 and 204 is an error.
    pub async fn call(&mut self, request: &[u8]) -> Result<&[u8]> {
        self.send(request).await?;
        self.reply.clear();
        let body = loop {
            self.read_more().await?;
            if let Some(end) = self.reply.windows(4).position(|bytes| bytes == b"\r\n\r\n") {
                break end + 4;
            }
        };
        if self.reply.starts_with(b"HTTP/1.1 204") {
            return Ok(&[]);
        }
        let mut head = str::from_utf8(&self.reply[..body])?.lines();
        let length = head.find_map(|line| line.strip_prefix("content-length: "));
        let end = body + length.context("the reply has no length")?.parse::<usize>()?;
        while self.reply.len() < end {
            self.read_more().await?;
        }
        ensure!(
            self.reply.starts_with(b"HTTP/1.1 200"),
            "{}",
            String::from_utf8_lossy(&self.reply)
        );
        Ok(&self.reply[body..])
    }

    async fn read_more(&mut self) -> Result<()> {
        ensure!(self.stream.read_buf(&mut self.reply).await? > 0, "the server hung up");
        Ok(())
    }
}
