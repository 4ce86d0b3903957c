//! Recognising the addresses that mean this machine, and the errors that mean a certificate.

use std::error::Error;
use std::io;
use std::net::IpAddr;

pub fn is_loopback(host: &str) -> bool {
    let name = host.trim_end_matches('.').to_ascii_lowercase();
    match name.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback(),
        Err(_) => name == "localhost" || name.ends_with(".localhost"),
    }
}

/// Whether the error, or one of its causes, is TLS's refusal of the peer's certificate.
pub fn is_bad_certificate(error: &(dyn Error + 'static)) -> bool {
    // An I/O error does not give the error that it wraps as its source.
    let cause = match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped as &dyn Error),
        None => error.source(),
    };
    matches!(error.downcast_ref(), Some(rustls::Error::InvalidCertificate(_)))
        || cause.is_some_and(is_bad_certificate)
}
