//! Names, time and amounts: the values that everything else is made of.

pub mod limits;
mod name;
mod refusal;
mod resources;
mod seq;
mod time;
mod vector;
mod words;

pub use self::name::{Name, each_once, excerpt};
pub use self::refusal::{ConflictKind, Refusal};
pub use self::resources::{
    Bound, Bounds, MEMORY, Portion, Resources, Totals, VCORES, check_resource_name,
};
pub use self::seq::Seq;
pub use self::time::{Span, Time, Timeout};
pub use self::vector::{Amounts, Dimensions, ResourceMask, Share, Size};
pub(crate) use self::words::words;
pub use self::words::{NewWord, WordEnum, WordVisitor, tolerating_new_words};
