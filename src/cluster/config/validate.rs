//! The ranges that settings must be in.

use super::queue::QueueConfig;
use super::queue_name::check_queue_name;
use crate::cluster::types::{Refusal, Span, limits};

pub(super) fn check_queue(name: &str, queue: &QueueConfig) -> Result<(), Refusal> {
    let field = format!("queues.{name}");
    check_queue_name(&field, name)?;
    check_weight(&format!("{field}.weight"), queue.weight.unwrap_or(1.0))?;
    let on_demand = queue.on_demand.as_ref().and_then(|table| table.weight);
    check_weight(&format!("{field}.on_demand.weight"), on_demand.unwrap_or(1.0))?;
    check_fraction(&format!("{field}.max_master_share"), queue.max_master_share.unwrap_or(1.0))?;
    if let Some(patience) = queue.patience.filter(|it| !(0.0..=limits::PATIENCE).contains(it)) {
        let why = format!("must be from 0 to {}, not {patience:?}", limits::PATIENCE);
        return Err(Refusal::invalid(format!("{field}.patience"), why));
    }
    check_time_limits(&field, queue)?;
    let threshold = queue.fair_share_threshold.unwrap_or_default();
    check_fraction(&format!("{field}.fair_share_threshold"), threshold)
}

fn check_time_limits(field: &str, queue: &QueueConfig) -> Result<(), Refusal> {
    let [default, max] = [queue.default_time_limit, queue.max_time_limit].map(|limit| limit?.0);
    let never = "must be longer than 0s, or \"never\"".to_owned();
    let (setting, why) = match (default, max) {
        (_, Some(max)) if max == Span::ZERO => ("max_time_limit", never),
        (Some(default), _) if default == Span::ZERO => ("default_time_limit", never),
        (Some(default), Some(max)) if default > max => {
            ("default_time_limit", format!("{default} is over the max_time_limit of {max}"))
        }
        _ => return Ok(()),
    };
    Err(Refusal::invalid(format!("{field}.{setting}"), why))
}

pub fn check_weight(field: &str, weight: f64) -> Result<(), Refusal> {
    let least = limits::LEAST_WEIGHT;
    let most = limits::WEIGHT;
    if weight == 0.0 || (least..=most).contains(&weight) {
        return Ok(());
    }
    Err(Refusal::invalid(field, format!("must be 0, or from {least} to {most}, not {weight:?}")))
}

pub(super) fn check_fraction(field: &str, fraction: f64) -> Result<(), Refusal> {
    if (0.0..=1.0).contains(&fraction) {
        return Ok(());
    }
    Err(Refusal::invalid(field, format!("must be from 0 to 1, not {fraction:?}")))
}
