//! The real writer on a real database, given its batches and its clock's readings by the test.

mod batches;
mod faults;
mod grace;
mod harness;
