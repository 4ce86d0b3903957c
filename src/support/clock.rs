//! The wall clock.

use crate::cluster::Time;

pub fn system_time() -> Time {
    Time::from_millis(jiff::Timestamp::now().as_millisecond())
}
