//! A usage report as a file.

use super::export::{csv, or_blank};
use crate::api::{UsageGroup, UsageReport};

/// A heading and a row for each group. The columns of resources come last, since they vary.
pub fn usage_csv(report: &UsageReport) -> String {
    let resources = report.totals.resources();
    let mut heading = vec![report.group_by.to_string()];
    heading.extend(
        ["jobs_started", "jobs_succeeded", "jobs_failed", "jobs_cancelled", "mean_wait_seconds"]
            .map(String::from),
    );
    for name in &resources {
        heading.extend([format!("used_{name}_hours"), format!("lost_{name}_hours")]);
    }
    let row = |UsageGroup { key, usage }: &UsageGroup| {
        let mut cells = vec![or_blank(key.as_ref())];
        cells.extend(usage.jobs().map(|count| count.to_string()));
        cells.push(or_blank(usage.mean_wait_seconds));
        cells.extend(
            resources.iter().flat_map(|name| usage.hours_of(name)).map(|it| it.to_string()),
        );
        cells
    };
    csv([heading].into_iter().chain(report.groups.iter().map(row)).map(Vec::into_iter))
}
