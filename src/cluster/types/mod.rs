//! Names, time and amounts: the values that everything else is made of.

pub mod limits;
pub mod name;
pub mod refusal;
pub mod resources;
pub mod time;
pub mod vector;
