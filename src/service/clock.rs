//! The time that the service stamps on events.

use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use super::Mode;
use crate::cluster::{Cluster, Time};

/// The system clock is followed at once if it leads by no more than this.
const SLACK: Duration = Duration::from_secs(1);
/// A larger step forward is followed once it has lasted this long. The log's time never runs
/// backwards, so following a step cannot be undone.
pub const SETTLE: Duration = Duration::from_mins(5);

/// What the machine's two clocks say at one moment.
#[derive(Clone, Copy)]
pub struct Reading {
    /// The time since 1970, which may step either way.
    pub system: Duration,
    /// The time since any fixed moment, which never steps.
    pub monotonic: Duration,
}

pub type Readings = Box<dyn Fn() -> Reading + Send + Sync>;

pub fn machine_readings() -> Readings {
    let start = Instant::now();
    Box::new(move || Reading {
        system: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        monotonic: start.elapsed(),
    })
}

pub struct Clock {
    source: Source,
    readings: Readings,
    steady: Mutex<SteadyClock>,
}

enum Source {
    /// The time stands at the last event, or at the start if the log is empty.
    Manual {
        start: Time,
    },
    /// The time stands as for `Manual`, but each observation moves it on, even one that logs
    /// nothing.
    Observed {
        start: Time,
        last: AtomicI64,
    },
    Running,
}

impl Clock {
    pub fn new(mode: &Mode, readings: Readings) -> Self {
        let Reading { system, monotonic } = readings();
        let steady = SteadyClock { now: system, monotonic, step: None };
        let source = match mode {
            Mode::Mirror => Source::Observed { start: steady.time(), last: AtomicI64::new(0) },
            Mode::Manual => Source::Manual { start: steady.time() },
            Mode::Cycling(_) => Source::Running,
        };
        Self { source, readings, steady: Mutex::new(steady) }
    }

    pub fn is_manual(&self) -> bool {
        matches!(self.source, Source::Manual { .. })
    }

    pub fn observed(&self, at: Time) {
        if let Source::Observed { last, .. } = &self.source {
            last.fetch_max(at.millis(), Ordering::Relaxed);
        }
    }

    /// The time to stamp on the next event. It is never earlier than the last event of `cluster`.
    pub fn now(&self, cluster: &Cluster) -> Time {
        match &self.source {
            Source::Manual { start } | Source::Observed { start, .. } if cluster.seq == 0 => *start,
            Source::Manual { .. } => cluster.now,
            Source::Observed { last, .. } => {
                cluster.now.max(Time::from_millis(last.load(Ordering::Relaxed)))
            }
            Source::Running => self.real_time(cluster),
        }
    }

    /// The system's time without its brief steps, whatever the mode.
    pub fn real_time(&self, cluster: &Cluster) -> Time {
        let mut steady = self.steady.lock().expect("reading a clock does not panic");
        steady.advance((self.readings)());
        steady.now = steady.now.max((cluster.now - Time::default()).into());
        steady.time()
    }
}

/// A time that follows the system clock, but never runs backwards and waits out steps forward.
struct SteadyClock {
    now: Duration,
    /// The monotonic clock at the last reading.
    monotonic: Duration,
    step: Option<ForwardStep>,
}

/// A step forward that has not been followed yet.
#[derive(Clone, Copy)]
struct ForwardStep {
    size: Duration,
    since: Duration,
}

impl SteadyClock {
    fn time(&self) -> Time {
        Time::from_millis(self.now.as_millis() as i64)
    }

    fn advance(&mut self, Reading { system, monotonic }: Reading) {
        let elapsed = monotonic.saturating_sub(std::mem::replace(&mut self.monotonic, monotonic));
        let expected = self.now + elapsed;
        let lead = system.saturating_sub(expected);
        self.now = match self.step.take().filter(|step| step.size.abs_diff(lead) <= SLACK) {
            // Ahead of the system clock, time runs a little slow, so that graces and timeouts
            // keep running and the system clock catches up in the end.
            _ if lead <= SLACK => system.max(expected - elapsed / 64),
            Some(step) if monotonic - step.since >= SETTLE => {
                tracing::warn!("the system clock has stayed {lead:.0?} ahead, and is followed");
                system
            }
            Some(step) => {
                self.step = Some(step);
                expected
            }
            None => {
                tracing::warn!(
                    "the system clock has stepped {lead:.0?} ahead, and is followed if that lasts {SETTLE:?}"
                );
                self.step = Some(ForwardStep { size: lead, since: monotonic });
                expected
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const YEAR: i64 = 365 * 86_400;
    const START: i64 = 50 * YEAR;

    /// Reads the clock each second. In each phase the system clock is off by an offset for a number
    /// of seconds. Returns by how many seconds the time is off at the end of each phase.
    fn errors<const N: usize>(phases: [(i64, u64); N]) -> [i64; N] {
        let seconds = |count: i64| Duration::from_secs(count as u64);
        let mut steady = SteadyClock { now: seconds(START), monotonic: Duration::ZERO, step: None };
        let mut elapsed = 0;
        phases.map(|(offset, length)| {
            for _ in 0..length {
                let before = steady.now;
                elapsed += 1;
                let system = seconds(START + elapsed + offset);
                steady.advance(Reading { system, monotonic: seconds(elapsed) });
                assert!(steady.now > before);
            }
            steady.now.as_secs() as i64 - START - elapsed
        })
    }

    #[test]
    fn a_brief_step_either_way_is_passed_over() {
        assert_eq!(errors([(YEAR, 2), (0, 1), (YEAR, 299), (0, 1)]), [0; 4]);
        assert_eq!(errors([(-YEAR, 2), (0, 1)]), [-1, 0]);
    }

    #[test]
    fn a_lasting_step_forward_is_followed() {
        assert_eq!(errors([(YEAR, SETTLE.as_secs()), (YEAR, 1)]), [0, YEAR]);
    }

    #[test]
    fn a_brief_step_does_not_inherit_the_wait_of_a_lasting_one() {
        assert_eq!(errors([(30, 299), (YEAR, 5), (30, 400)]), [0, 0, 30]);
    }

    #[test]
    fn a_lasting_step_back_is_caught_up_with() {
        assert_eq!(errors([(-10, 64), (-10, 700)]), [-1, -10]);
    }
}
