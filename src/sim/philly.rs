//! The Philly trace of deep-learning jobs, as flattened to CSV for the Pollux simulator.
//!
//! Jeon et al., "Analysis of Large-Scale Multi-Tenant GPU Clusters for DNN Training Workloads",
//! USENIX ATC 2019.

use std::io::Read;

use super::{Job, gpus, parse_date, table};
use crate::cluster::config::ROOT;
use crate::cluster::{Name, Resources, Span, limits};

/// A job that wants more is split into containers of this size, and one for what is left over.
pub const GPUS_PER_NODE: u64 = 8;

/// The jobs in order of arrival. The trace has no ids, so each is named after its row.
pub fn read(bytes: impl Read) -> anyhow::Result<Vec<Job>> {
    let columns = ["timestamp", "duration", "num_gpus", "cluster"];
    let mut row = 0;
    let mut jobs = table::read(bytes, columns, |[timestamp, duration, num_gpus, cluster]| {
        row += 1;
        Ok(Job {
            id: Name::known(&format!("job-{row}")),
            arrival: timestamp.read(parse_date)?,
            duration: duration.read(parse_seconds)?,
            containers: split(num_gpus.read(parse_gpus)?),
            queue: cluster.read(parse_tenant)?,
        })
    })?;
    jobs.sort_by_key(|job| job.arrival);
    Ok(jobs)
}

fn parse_seconds(text: &str) -> Result<Span, String> {
    let most = limits::DURATION_DAYS as f64 * Span::DAY.as_seconds();
    match text.parse::<f64>() {
        Ok(seconds) if (0.0..=most).contains(&seconds) => {
            Ok(Span::from_millis((seconds * 1_000.0).round() as i64))
        }
        _ => Err(format!("is not a number of seconds from 0 to {most}, written as in 2951.5")),
    }
}

fn parse_gpus(text: &str) -> Result<u64, String> {
    let most = limits::UNITS_PER_REQUEST;
    match text.parse::<f64>() {
        Ok(count) if count.fract() == 0.0 && (1.0..=most.into()).contains(&count) => {
            Ok(count as u64)
        }
        _ => Err(format!("is not a whole number from 1 to {most}")),
    }
}

fn parse_tenant(text: &str) -> Result<Name, String> {
    if text.contains('.') {
        // Which also catches 6214e9 after a spreadsheet has made 6.214E+12 of it.
        return Err("has a dot, so it cannot name one queue; keep this column as text".into());
    }
    format!("{ROOT}.{text}").parse().map_err(|why| format!("cannot name a queue: {why}"))
}

fn split(count: u64) -> Vec<(u32, Resources)> {
    let parts = [(count / GPUS_PER_NODE, GPUS_PER_NODE), (1, count % GPUS_PER_NODE)];
    let wanted = parts.into_iter().filter(|(containers, size)| containers * size > 0);
    wanted.map(|(containers, size)| (containers as u32, gpus(size))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRACE: &str = "timestamp,duration,num_gpus,gpu_time,cluster\n\
                         2020-03-02 09:00:00,66.5,20,1330.0,1234e5\n\
                         2020-03-01 23:59:59,10.0,1,10.0,007\n";

    #[test]
    fn jobs_come_in_order_of_arrival_with_tenants_as_text_and_large_jobs_split() {
        let job = |id, queue, arrival: &str, millis, containers| Job {
            id: Name::known(id),
            queue: Name::known(queue),
            arrival: arrival.parse().unwrap(),
            duration: Span::from_millis(millis),
            containers,
        };
        let large = vec![(2, gpus(8)), (1, gpus(4))];
        let jobs = [
            job("job-2", "root.007", "2020-03-01T23:59:59Z", 10_000, vec![(1, gpus(1))]),
            job("job-1", "root.1234e5", "2020-03-02T09:00:00Z", 66_500, large),
        ];
        assert_eq!(read(TRACE.as_bytes()).unwrap(), jobs);
    }

    #[test]
    fn the_way_a_file_was_saved_does_not_matter() {
        let utf16 = format!("\u{feff}{TRACE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let texts = [
            format!("\u{feff}{}", TRACE.replace('\n', "\r\n")),
            format!("Jobs in March\n\n{TRACE},,,,\n"),
            TRACE.replace(',', ";"),
            TRACE.replace(',', " \t"),
            TRACE.replace('-', "/"),
            TRACE.replace("num_gpus", "Num GPUs"),
            TRACE.replace("02 09:00:00", "02T11:00:00+02:00"),
        ];
        for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
            assert_eq!(read(&bytes[..]).unwrap(), read(TRACE.as_bytes()).unwrap());
        }
    }

    #[test]
    fn an_error_names_the_line_the_column_and_the_cause() {
        for (good, bad, error) in [
            (
                "2020-03-01",
                "01/03/2020",
                "line 5, column timestamp: \"01/03/2020 23:59:59\" is not",
            ),
            ("66.5", "-1", "line 3, column duration: \"-1\" is not a number of seconds"),
            ("66.5", "NaN", "line 3, column duration: \"NaN\" is not a number of seconds"),
            ("66.5", "66,5", "line 3: there are 6 values under 5 columns"),
            (",20,", ",2.5,", "line 3, column num_gpus: \"2.5\" is not a whole number"),
            (",007", "", "line 5, column cluster: the value is missing"),
            ("1234e5", "1.234E+8", "line 3, column cluster: \"1.234E+8\" has a dot"),
            ("gpu_time", "duration", "line 1: there are two columns named duration"),
            ("cluster", "team", "there is no column cluster"),
        ] {
            let file = TRACE.replace(good, bad).replace('\n', "\r\n\r\n");
            let found = read(file.as_bytes()).unwrap_err().to_string();
            assert!(found.starts_with(error), "{found}");
        }
    }
}
