//! Routes that run cycles, and that show the room which cycles have held back.

pub mod claims;
pub mod clock;
pub mod plans;
pub mod reservations;
