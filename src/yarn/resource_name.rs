//! Translates YARN's resource names into ours.

use crate::cluster::MEMORY;
use crate::support::input::amounts::GPU;

/// Any other name, `vcores` among them, is the same on both sides.
pub fn from_yarn(yarn: &str) -> &str {
    match yarn {
        "memory-mb" | "memory" => MEMORY,
        "yarn.io/gpu" => GPU,
        other => other,
    }
}
