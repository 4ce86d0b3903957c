//! Reads the Philly trace of deep-learning jobs, as Microsoft published it or as flattened to CSV
//! for the Pollux simulator.
//!
//! Jeon et al., "Analysis of Large-Scale Multi-Tenant GPU Clusters for DNN Training Workloads",
//! USENIX ATC 2019.

mod job_log;

use anyhow::ensure;

use super::csv_file::{ColumnNames, CsvFile};
use super::file::json_objects;
use super::{Trace, values};
use crate::cluster::{Name, Resources};
use crate::sim::{GPU, TraceJob, UnitGroup, gpus};
use crate::support::input::date::parse_date;

pub const COLUMNS: [ColumnNames; 4] = [&["timestamp"], &["duration"], &["num_gpus"], &["cluster"]];

pub fn read(text: &str, node: &Resources) -> anyhow::Result<Trace> {
    let per_node = node.get(GPU);
    ensure!(per_node > 0, "its jobs want GPUs and the nodes have none; try --node-size gpu=8");
    if json_objects(text).is_some() { job_log::read(text, node) } else { read_csv(text, per_node) }
}

/// The CSV has no ids, so each job is named after its row. A job that needs several nodes is a gang.
fn read_csv(text: &str, per_node: u64) -> anyhow::Result<Trace> {
    let csv_file = CsvFile::find(text, &COLUMNS);
    let [timestamp, duration, num_gpus, cluster] = csv_file.required(COLUMNS)?;
    let jobs = csv_file.rows().zip(1..).map(|(row, number)| {
        let row = row?;
        let arrival = row.read(timestamp, parse_date)?;
        let duration = row.read(duration, values::seconds)?;
        let wanted = u64::from(row.read(num_gpus, values::count)?);
        let groups = split(wanted, per_node).map(|(count, size)| UnitGroup {
            min_count: if wanted > per_node { count } else { 0 },
            ..UnitGroup::new(arrival, duration, count, size)
        });
        let id = Name::known(&format!("job-{number}"));
        Ok(TraceJob::new(id, row.read(cluster, parse_tenant)?, groups.collect()))
    });
    Ok(Trace::dated(jobs.collect::<anyhow::Result<_>>()?))
}

fn parse_tenant(text: &str) -> Result<Name, String> {
    if text.contains('.') {
        // This also catches 6214e9 after a spreadsheet has turned it into 6.214E+12.
        return Err("has a dot, so it cannot name one queue; keep this column as text".into());
    }
    values::queue(text)
}

/// Splits a job's GPUs into containers of a whole node, and one for what is left over.
fn split(count: u64, per_node: u64) -> impl Iterator<Item = (u32, Resources)> {
    let groups = [(count / per_node, per_node), (1, count % per_node)];
    let wanted = groups.into_iter().filter(|(containers, size)| containers * size > 0);
    wanted.map(|(containers, size)| (containers as u32, gpus(size)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Span;
    use crate::sim::trace::Reading;
    use crate::sim::trace::file::decode;

    fn read(bytes: &[u8]) -> anyhow::Result<Vec<TraceJob>> {
        let reading = Reading { node: gpus(6), ..Reading::default() };
        Trace::from_text(&decode(bytes)?, &reading).map(|trace| trace.jobs)
    }

    const TRACE: &str = "timestamp,duration,num_gpus,gpu_time,cluster\n\
                         2020-03-02 09:00:00,66.5,20,1330.0,1234e5\n\
                         2020-03-01 23:59:59,10.0,1,10.0,007\n";

    #[test]
    fn jobs_come_in_order_of_arrival_with_tenants_as_text_and_large_jobs_as_gangs() {
        let job = |id, queue, arrival: &str, millis, groups: &[(u32, u32, u64)]| {
            let arrival = arrival.parse().unwrap();
            let duration = Span::from_millis(millis);
            let groups = groups.iter().map(|&(count, min_count, size)| UnitGroup {
                min_count,
                ..UnitGroup::new(arrival, duration, count, gpus(size))
            });
            TraceJob::new(Name::known(id), Name::known(queue), groups.collect())
        };
        let jobs = [
            job("job-2", "root.007", "2020-03-01T23:59:59Z", 10_000, &[(1, 0, 1)]),
            job("job-1", "root.1234e5", "2020-03-02T09:00:00Z", 66_500, &[(3, 3, 6), (1, 1, 2)]),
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
            let text = TRACE.replace(good, bad).replace('\n', "\r\n\r\n");
            let found = read(text.as_bytes()).unwrap_err().to_string();
            assert!(found.starts_with(error), "{found}");
        }
    }
}
