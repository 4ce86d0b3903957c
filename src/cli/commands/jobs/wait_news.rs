//! Choosing which explanations `submit --wait` shows, of the several that it reads each second.

use std::time::{Duration, Instant};

use crate::explain::Explanation;

/// The pause between two explanations with one reason doubles, from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct WaitNews {
    shown: Option<Shown>,
}

struct Shown {
    facts: Explanation,
    at: Instant,
    pause: Duration,
}

impl WaitNews {
    /// A new reason is news at once. Any other change, as of the start time or the place in line,
    /// is news once the pause is over.
    pub fn is_news(&mut self, waiting: &Explanation, now: Instant) -> bool {
        // The text counts time down, and each unit that is placed has a line of its own.
        let facts = Explanation { text: String::new(), pending: 0, ..waiting.clone() };
        let pause = match self.shown.as_ref().filter(|it| it.facts.reason == facts.reason) {
            Some(shown) if shown.facts == facts || now < shown.at + shown.pause => return false,
            Some(shown) => LONGEST_PAUSE.min(shown.pause * 2),
            None => FIRST_PAUSE,
        };
        self.shown = Some(Shown { facts, at: now, pause });
        true
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    /// The seconds of an hour at which there is news.
    fn shown(state_at: impl Fn(u64) -> (&'static str, u64)) -> Vec<u64> {
        let (mut news, start) = (WaitNews::default(), Instant::now());
        let is_news = |&second: &u64| {
            let (reason, node) = state_at(second);
            let waiting = json!({
                "request": "main", "pending": 3_600 - second, "reason": reason,
                "reserved": format!("n{node}"), "text": format!("It has waited {second} s."),
            });
            news.is_news(&from_value(waiting).unwrap(), start + Duration::from_secs(second))
        };
        (0..3_600).filter(is_news).collect()
    }

    #[test]
    fn a_countdown_is_no_news_and_a_change_is() {
        assert_eq!(shown(|_| ("patience", 1)), [0]);
        assert_eq!(shown(|second| ("patience", second / 3_000)), [0, 3_000]);
    }

    #[test]
    fn constant_change_slows_to_a_line_a_minute_and_ends_with_the_latest() {
        let moving = |second: u64| ("patience", second.min(200));
        assert_eq!(shown(moving), [0, 1, 3, 7, 15, 31, 63, 123, 183, 243]);
        let claimed = |second| if second < 9 { moving(second) } else { ("claimed", 0) };
        assert_eq!(shown(claimed), [0, 1, 3, 7, 9]);
    }
}
