//! Withholding the name of a queue. One that is made on demand is often named after a user.

use super::sentence::WITHHELD;
use crate::cluster::Name;
use crate::cluster::config::{ROOT, lineage};

/// The queue's name as far as it `is_shown`, as in `root.vision.(withheld)`.
pub fn shown_part(queue: &Name, is_shown: impl Fn(&str) -> bool) -> Name {
    match lineage(queue).find(|above| is_shown(above)).unwrap_or(ROOT) {
        whole if whole == &**queue => queue.clone(),
        above => format!("{above}.{WITHHELD}").parse().unwrap_or_else(|_| Name::known(above)),
    }
}
