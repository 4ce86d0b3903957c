//! How an agent treats the jobs that it starts.

use serde::{Deserialize, Serialize};

/// A container keeps the policy that it was started under, whatever a later agent's flags are.
#[derive(Clone, Copy, Default, Serialize, Deserialize, clap::Args)]
pub struct Policy {
    /// Run each job as the local account of the user that its token proves. Needs root
    #[arg(long)]
    #[serde(default)]
    pub run_as_submitter: bool,
    /// Kill a job that uses more memory than it asked for
    #[arg(long)]
    pub enforce_memory: bool,
}
