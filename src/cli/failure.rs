//! Reports an error with its cause and a hint, and never with a password.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::ExitCode;

use clap::Parser;
use clap::error::{ContextKind, ContextValue};

use crate::api::ProblemCode;
use crate::client::Error;
use crate::support::terminal;

const MASK: &str = "***";

/// A usage error quotes the argument, whole or in part, so the masked arguments are parsed again.
pub fn mask_usage_error<Command: Parser>(error: clap::Error) -> clap::Error {
    let again = Command::try_parse_from(arguments().map(|argument| masked(&argument)));
    let mut error = again.err().unwrap_or(error);
    // The value may have come from the environment.
    if let Some(ContextValue::String(value)) = error.get(ContextKind::InvalidValue) {
        error.insert(ContextKind::InvalidValue, ContextValue::String(masked(value)));
    }
    error
}

pub fn report(error: anyhow::Error) -> ExitCode {
    // A closed pipe means that the reader, such as `head`, has all that it wanted.
    if error.downcast_ref::<std::io::Error>().is_some_and(|it| it.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let hide = |message: String, argument: String| message.replace(&argument, &masked(&argument));
    terminal::eprint_line(&arguments().fold(format!("error: {error:#}"), hide));
    if let Some(hint) = error.downcast_ref().and_then(hint) {
        terminal::eprint_line(&format!("hint: {hint}"));
    }
    ExitCode::FAILURE
}

fn hint(error: &Error) -> Option<&'static str> {
    Some(match error {
        Error::Unreachable { .. } => {
            "start it with `evenhand serve`, or say where it runs with --url or EVENHAND_URL"
        }
        Error::Untrusted { .. } => {
            "its certificate must have the host in subjectAltName, and be signed by a root of the \
             system or of the file in SSL_CERT_FILE"
        }
        Error::Address | Error::Foreign { .. } | Error::Unreadable { .. } => {
            "check --url or EVENHAND_URL"
        }
        Error::Redirected { .. } => "give the leader as --url, and check each one's --advertise",
        Error::NotLoopback(_) => {
            "serve with --tokens, and give one from `evenhand token --role node` in EVENHAND_TOKEN"
        }
        Error::Token => "check --token or EVENHAND_TOKEN",
        Error::Refused { code, .. } => match code {
            ProblemCode::NoToken | ProblemCode::UnknownToken => {
                "give a token with --token or EVENHAND_TOKEN; `evenhand token` makes one"
            }
            ProblemCode::WrongRole | ProblemCode::NotOwner => {
                "use a token that may do this, with --token or EVENHAND_TOKEN"
            }
            ProblemCode::NoRoute => "check --url or EVENHAND_URL, which ends before /v1",
            ProblemCode::LeafInUse => "finish those apps first, or keep their queues as leaves",
            ProblemCode::Outdated => {
                "somebody else has just changed it; see what they did before you apply again"
            }
            _ if code.status() == 503 => "try again in a moment",
            _ => return None,
        },
        Error::Id(_) | Error::Unsendable(_) => return None,
    })
}

fn arguments() -> impl Iterator<Item = String> {
    std::env::args_os().map(|argument: OsString| argument.to_string_lossy().into())
}

/// Masks a password by searching the text, since a URL parser misses one that has a `/` or a `#` in
/// it.
fn masked(argument: &str) -> String {
    let argument = match argument.split_once("password=") {
        Some((before, _)) => format!("{before}password={MASK}"),
        None => argument.into(),
    };
    let without_password = || {
        let (credentials, host) = argument.rsplit_once('@')?;
        let user = credentials.find("://").map_or(0, |scheme| scheme + "://".len());
        let password = user + credentials[user..].find(':')?;
        Some(format!("{}:{MASK}@{host}", &credentials[..password]))
    };
    without_password().unwrap_or(argument)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_password_is_masked() {
        for (argument, shown) in [
            ("postgres://me:secret@db:5432/log", "postgres://me:***@db:5432/log"),
            ("--to=postgres://me:a/b#c@d e@db", "--to=postgres://me:***@db"),
            ("postgres://db:5432/log?password=a@b", "postgres://db:5432/log?password=***"),
            ("me:secret@host:8080", "me:***@host:8080"),
            ("postgres://me@db:5432/log", "postgres://me@db:5432/log"),
            ("2026-01-05T10:00:00Z", "2026-01-05T10:00:00Z"),
        ] {
            assert_eq!(masked(argument), shown);
        }
    }
}
