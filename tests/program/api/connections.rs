//! A connection that is kept alive across pauses, in which the service lets go of its buffers.

use std::io::{Read, Write};
use std::thread::sleep;
use std::time::Duration;

use crate::support::{RawConnection, Service};

#[test]
fn no_byte_is_lost_wherever_a_caller_pauses() {
    let service = Service::manual();
    let body = r#"{"queue": "root.default"}"#;
    let head = "PUT /v1/apps/etl HTTP/1.1\r\ncontent-type: application/json\r\n";
    let head = format!("{head}content-length: {}\r\n\r\n", body.len());
    let call = format!("{head}{body}");
    let pauses = [0, 1, head.len() - 1, head.len(), call.len() - 1];

    let mut stream = RawConnection::to(&service.url).unwrap().stream;
    for pause in pauses {
        let (before, after) = call.split_at(pause);
        stream.write_all(format!("{call}{before}").as_bytes()).unwrap();
        sleep(Duration::from_millis(250));
        stream.write_all(after.as_bytes()).unwrap();
    }
    stream.write_all(b"GET /healthz HTTP/1.1\r\nconnection: close\r\n\r\n").unwrap();
    let mut replies = String::new();
    stream.read_to_string(&mut replies).unwrap();
    assert_eq!(replies.matches("HTTP/1.1 200").count(), 2 * pauses.len() + 1, "{replies}");
}
