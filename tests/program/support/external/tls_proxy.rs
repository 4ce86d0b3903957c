//! A proxy on loopback that ends TLS in front of a service, with a certificate from `openssl`.

use std::process::Command;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

pub struct TlsProxy {
    pub url: String,
    _runtime: Runtime,
}

impl TlsProxy {
    pub fn to(service: &str) -> Self {
        let (runtime, acceptor) = (Runtime::new().unwrap(), self_signed());
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let service = service.replace("http://", "");
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (handshake, service) = (acceptor.accept(client), service.clone());
                tokio::spawn(async move {
                    let mut plain = TcpStream::connect(service).await?;
                    tokio::io::copy_bidirectional(&mut handshake.await?, &mut plain).await
                });
            }
        });
        Self { url, _runtime: runtime }
    }
}

fn self_signed() -> TlsAcceptor {
    let args = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout -";
    let pem = Command::new("openssl").args(args.split(' ')).output().expect("openssl runs").stdout;
    let certificate = CertificateDer::from_pem_slice(&pem).unwrap();
    let key = PrivateKeyDer::from_pem_slice(&pem).unwrap();
    #[allow(deprecated, reason = "it is the provider that the program uses")]
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    Arc::new(config.with_single_cert(vec![certificate], key).unwrap()).into()
}
