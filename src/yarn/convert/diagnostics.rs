//! The warnings and the error of a conversion, each with the file that it is about.

use serde::Serialize;
use utoipa::ToSchema;

use crate::support::input::BadInput;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Scheduler,
    Site,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[schema(as = ConversionWarning)]
pub struct Warning {
    #[serde(skip)]
    pub source: Source,
    pub line: usize,
    pub text: String,
}

#[derive(Debug)]
pub struct Unconvertible {
    pub source: Source,
    pub why: BadInput,
}

pub type Result<T> = std::result::Result<T, Unconvertible>;
