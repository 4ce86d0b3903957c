//! Measuring the memory of a container from its supervisor, and holding it to a limit.
//!
//! A page that several processes share is divided among them, so forked workers do not count their
//! parent's memory again. Mapped files are left out, since the kernel can take those pages back.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use procfs::process::{Process, Stat};
use rustix::process::getpid;

use super::exec::REMARK;
use super::processes::{self, Processes};
use crate::cluster::MEMORY;
use crate::support::{quantity, terminal};

/// The pause between samples doubles from the first to the usual, so that short jobs get some too.
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const USUAL_PAUSE: Duration = Duration::from_secs(1);
/// The kernel walks every page for a sample, so a costly one is followed by a longer pause.
const PAUSE_PER_COST: u32 = 50;
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const MIB: u64 = 1 << 20;

#[derive(Default)]
pub struct MemoryMonitor {
    peak_bytes: AtomicU64,
    /// The most of mapped files that any one process has had in memory.
    file_bytes: AtomicU64,
    is_over_limit: AtomicBool,
}

impl MemoryMonitor {
    /// Samples this process's descendants from when the other end of `gate` is closed, and kills
    /// them if they pass the limit.
    pub fn start_when_closed(mut gate: UnixStream, limit_mb: Option<u64>) -> io::Result<Arc<Self>> {
        let monitor = Arc::<Self>::default();
        let shared = Arc::clone(&monitor);
        std::thread::Builder::new().spawn(move || {
            _ = io::copy(&mut gate, &mut io::sink());
            shared.run(limit_mb);
        })?;
        Ok(monitor)
    }

    pub fn is_over_limit(&self) -> bool {
        self.is_over_limit.load(SeqCst)
    }

    /// Even a job that was too quick for any sample used some memory, which is rounded up.
    pub fn peak_mb(&self) -> u64 {
        self.peak_bytes.load(SeqCst).max(self.largest_exited()).div_ceil(MIB).max(1)
    }

    /// The kernel keeps the peak of the largest process, which catches one between two samples.
    fn largest_exited(&self) -> u64 {
        let peak_of = |who| getrusage(who).map_or(0, |usage| usage.max_rss() as u64) << 10;
        let largest = peak_of(UsageWho::RUSAGE_CHILDREN);
        // The first process began as a copy of this program, so a small figure may be only that.
        let is_the_jobs = largest > 2 * peak_of(UsageWho::RUSAGE_SELF);
        if is_the_jobs { largest.saturating_sub(self.file_bytes.load(SeqCst)) } else { 0 }
    }

    fn run(&self, limit_mb: Option<u64>) {
        let mut pause = FIRST_PAUSE;
        while !self.is_over_limit() {
            let spent_before = processor_time();
            let all = Processes::default();
            let members = all.with_descendants(all.children(getpid().as_raw_pid()));
            let used_mb = self.sample(&members).div_ceil(MIB);
            if let Some(limit_mb) = limit_mb.filter(|&limit_mb| used_mb > limit_mb) {
                self.stop(&members, used_mb, limit_mb);
            }
            let for_cost =
                LONGEST_PAUSE.min(processor_time().saturating_sub(spent_before) * PAUSE_PER_COST);
            std::thread::sleep(pause.max(for_cost));
            pause = USUAL_PAUSE.min(pause * 2);
        }
    }

    /// A process that forks or exits during a reading can have its pages counted twice, so a new
    /// peak must be read a second time.
    fn sample(&self, members: &[&Stat]) -> u64 {
        let read = || members.iter().filter_map(|process| self.bytes_of(process)).sum::<u64>();
        let first = read();
        let bytes = if first > self.peak_bytes.load(SeqCst) { first.min(read()) } else { first };
        self.peak_bytes.fetch_max(bytes, SeqCst);
        bytes
    }

    fn bytes_of(&self, process: &Stat) -> Option<u64> {
        let process = Process::new(process.pid).ok()?;
        let sums = process.smaps_rollup().ok()?.memory_map_rollup.into_iter().next()?.extension.map;
        let sum = |field| sums.get(field).copied().unwrap_or(0);
        self.file_bytes.fetch_max(process.status().ok()?.rssfile? << 10, SeqCst);
        Some(sum("Pss").saturating_sub(sum("Pss_File")) + sum("SwapPss"))
    }

    fn stop(&self, members: &[&Stat], used_mb: u64, limit_mb: u64) {
        let [used, limit] = [used_mb, limit_mb].map(|it| quantity::amount(MEMORY, it as f64));
        terminal::eprint_line(&format!(
            "{REMARK}killed for using {used} of memory, having asked for {limit}"
        ));
        self.is_over_limit.store(true, SeqCst);
        processes::kill(members);
    }
}

/// What this thread has used. The wall clock would make samples rare just when the node is busy.
fn processor_time() -> Duration {
    let spent = getrusage(UsageWho::RUSAGE_THREAD).map(|it| it.user_time() + it.system_time());
    Duration::from_micros(spent.map_or(0, |time| time.num_microseconds() as u64))
}
