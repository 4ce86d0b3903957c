//! Waits for the signals that stop a command.

use tokio::signal::unix::{SignalKind, signal};

/// Listens for SIGINT and SIGTERM from the moment of the call, and ends at the first.
pub fn interrupted() -> impl Future<Output = ()> {
    let listen = |kind| signal(kind).expect("these signals can be handled");
    let mut interrupt = listen(SignalKind::interrupt());
    let mut terminate = listen(SignalKind::terminate());
    async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

/// Keeps SIGHUP from ending the process. Tokio's handler stays once its listener is dropped.
pub fn survive_hangups() {
    drop(signal(SignalKind::hangup()).expect("this signal can be handled"));
}
