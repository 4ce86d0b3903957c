//! A TCP proxy between the service and a test's Postgres, which fails when told to.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    /// Closes, once, the connection on which this is about to pass.
    CutAt(&'static str),
    /// Passes nothing and closes nothing, as a broken network does.
    Silence,
    /// Keeps a setting that a new connection asks for from taking effect, as a pooler may.
    Ignoring(&'static str),
}

pub struct Proxy {
    /// The database, by way of the proxy.
    pub url: String,
    fault: Arc<Mutex<Fault>>,
}

impl Proxy {
    pub fn to(database: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut url = url::Url::parse(database).unwrap();
        let port = url.port().unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        let fault = Arc::new(Mutex::new(Fault::None));
        let proxy = Self { url: url.into(), fault: fault.clone() };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    let fault = fault.clone();
                    std::thread::spawn(move || relay(from, to, &fault));
                }
            }
        });
        proxy
    }

    pub fn set(&self, fault: Fault) {
        *self.fault.lock().unwrap() = fault;
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream, fault: &Mutex<Fault>) {
    let mut buffer = [0; 16_384];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let mut fault = fault.lock().unwrap();
        match *fault {
            Fault::Silence => continue,
            Fault::CutAt(text) if String::from_utf8_lossy(&buffer[..length]).contains(text) => {
                *fault = Fault::None;
                break;
            }
            Fault::Ignoring(name) => {
                let asked = format!("-c {name}");
                // Postgres accepts any name with a dot in it, as that of an extension's setting.
                if let Some(at) =
                    buffer[..length].windows(asked.len()).position(|it| it == asked.as_bytes())
                {
                    buffer[at + "-c x".len()] = b'.';
                }
            }
            _ => drop(fault),
        }
        _ = to.write_all(&buffer[..length]);
    }
    if *fault.lock().unwrap() != Fault::Silence {
        _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    }
}
