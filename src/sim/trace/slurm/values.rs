//! Parses values as Slurm writes them. Each error completes a sentence that begins with the text.

use crate::cluster::{MEMORY, Span, Time};
use crate::sim::time::parse_seconds;
use crate::sim::trace::history::Allocation;
use crate::sim::trace::values;
use crate::support::input::amounts::amount;
use crate::support::input::date::parse_date;

pub const STEPS: &str = "rows left out, as they are steps of a job";

/// Whether an id such as `101.batch` or `7_3.0` is that of a step.
pub fn is_step(id: &str) -> bool {
    let is_job = |job: &str| job.chars().all(|c| c.is_ascii_digit() || "_+".contains(c));
    id.split_once('.').is_some_and(|(job, _)| is_job(job))
}

/// Reads a date or, under `SLURM_TIME_FORMAT=%s`, a Unix time.
pub fn time(text: &str) -> Result<Option<Time>, String> {
    if ["Unknown", "None"].contains(&text) {
        return Ok(None);
    }
    // A smaller number would be a spreadsheet's day.
    let is_unix_time = text.len() >= "999999999".len() && text.parse::<u64>().is_ok();
    if is_unix_time { parse_seconds(text) } else { parse_date(text) }.map(Some)
}

/// Reads `[DD-[HH:]]MM:SS`.
pub fn elapsed(text: &str) -> Result<Span, String> {
    let lacks_hours = text.matches(':').count() == 1 && !text.contains('-');
    let text = if lacks_hours { &format!("0:{text}") } else { text };
    let is_zero = text.chars().all(|c| "0:-".contains(c));
    if is_zero { Ok(Span::ZERO) } else { values::duration(text) }
}

/// Reads a time limit, which `TimelimitRaw` gives in minutes.
pub fn time_limit(text: &str) -> Result<Option<Span>, String> {
    if ["unlimited", "partition_limit", "invalid"].contains(&&*text.to_ascii_lowercase()) {
        return Ok(None);
    }
    let limit = text.parse().map_or_else(|_| elapsed(text), |it: u32| Ok(Span::minutes(it.into())));
    limit.map(Some)
}

/// Reads a count, which Slurm shortens to `1.50K` from 1,024 on.
pub fn count(text: &str) -> Result<u64, String> {
    match text.strip_suffix('K').and_then(|it| it.parse::<f64>().ok()) {
        Some(kibi) => amount("count", &(kibi * 1024.0).round().to_string()),
        None => amount("count", text),
    }
}

/// Reads `ReqMem`, which is for each core after `c`, for each node after `n`, and otherwise in all.
pub fn requested_memory(text: &str, of: Allocation) -> Result<u64, String> {
    let times = match text.chars().next_back() {
        Some('c') => of.cores,
        Some('n') => of.nodes.unwrap_or(1),
        _ => 1,
    };
    Ok(amount(MEMORY, text.trim_end_matches(['c', 'n', '?']))?.saturating_mul(times))
}

/// Whether a list of resources has a name that only Slurm uses.
pub fn is_tres(text: &str) -> bool {
    text.split(',').any(|it| ["billing=", "node=", "gres/"].iter().any(|name| it.starts_with(name)))
}

/// Reads trackable resources, such as `cpu=4,gres/gpu:a100=1,mem=16G,node=1`.
pub fn tres(text: &str) -> Result<Allocation, String> {
    let pairs = text.split(',').filter(|pair| !pair.is_empty()).map(|pair| {
        let (name, value) = pair.split_once('=').ok_or("is not like cpu=4,mem=16G,node=1")?;
        let amount = match name.trim() {
            "mem" => amount(MEMORY, value),
            "cpu" | "node" | "gres/gpu" => count(value),
            typed if typed.starts_with("gres/gpu:") => count(value),
            _ => Ok(0),
        };
        Ok((name.trim(), amount.map_err(|why| format!("has a {name} that {why}"))?))
    });
    Ok(allocation(&pairs.collect::<Result<Vec<_>, String>>()?))
}

/// GPUs are given in all, for each type, or both ways, as the cluster's accounting is set up.
pub fn allocation(tres: &[(impl AsRef<str>, u64)]) -> Allocation {
    let named = || tres.iter().map(|(name, amount)| (name.as_ref(), *amount));
    let get = |wanted| named().find(|(name, _)| *name == wanted).map(|(_, amount)| amount);
    let typed = named().filter(|(name, _)| name.starts_with("gres/gpu:")).map(|(_, it)| it);
    Allocation {
        cores: get("cpu").unwrap_or(0),
        memory_mb: get("mem").unwrap_or(0),
        gpus: get("gres/gpu").unwrap_or_else(|| typed.fold(0, u64::saturating_add)),
        nodes: get("node"),
    }
}

/// Counts the GPUs in an `AllocGRES` of before Slurm 20.11, such as `gpu:v100:2,mic:1`.
pub fn gres_gpus(text: &str) -> Result<u64, String> {
    let gpus = text.split(',').filter(|gres| gres.starts_with("gpu:"));
    gpus.map(|gres| count(gres.rsplit(':').next().unwrap_or_default())).sum()
}
