//! The formats of a trace, and how a file's own is recognised.

use std::collections::BTreeMap;

use anyhow::{Context, bail};
use clap::ValueEnum;
use serde::de::IgnoredAny;

use super::csv_file::{ColumnNames, CsvFile};
use super::file::json_objects;
use super::{dlrm, helios, native, philly, pods, slurm, swf};

/// A file is of the first of these whose columns it has.
const CSV_FORMATS: [(Format, &[ColumnNames]); 6] = [
    (Format::Csv, &native::COLUMNS),
    (Format::Sacct, &slurm::COLUMNS),
    (Format::Philly, &philly::COLUMNS),
    (Format::Helios, &helios::COLUMNS),
    (Format::Pods, &pods::COLUMNS),
    (Format::Dlrm, &dlrm::COLUMNS),
];
/// The key that only this format's first object has.
const JSON_FORMATS: [(Format, &str); 3] =
    [(Format::Sacct, "jobs"), (Format::Rumen, "jobID"), (Format::Philly, "jobid")];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    /// Columns submit, duration, queue, count and resources
    Csv,
    /// Slurm's accounting, from --parsable, --parsable2 or --json
    Sacct,
    /// The Standard Workload Format
    Swf,
    /// Microsoft's trace of deep-learning jobs, in CSV or JSON
    Philly,
    /// The Helios and Acme traces of deep-learning jobs
    Helios,
    /// Alibaba's trace of GPU pods
    Pods,
    /// Alibaba's trace of recommendation serving
    Dlrm,
    /// Hadoop's job history, in JSON
    Rumen,
    /// An Evenhand database
    Log,
}

impl Format {
    /// Recognises a format only by all that marks it, so that no file is read as its neighbour.
    pub(super) fn of(text: &str) -> anyhow::Result<Self> {
        if let Some(objects) = json_objects(text) {
            Self::of_json(objects)
        } else if swf::is_its_own(text) {
            Ok(Self::Swf)
        } else if helios::is_its_own(text) {
            Ok(Self::Helios)
        } else {
            Self::of_csv(text)
        }
    }

    fn of_json(objects: &str) -> anyhow::Result<Self> {
        let mut objects = serde_json::Deserializer::from_str(objects).into_iter();
        let first: BTreeMap<String, IgnoredAny> = objects.next().context("it has no jobs")??;
        let found = JSON_FORMATS.into_iter().find(|(_, key)| first.contains_key(*key));
        found.map(|(format, _)| format).context("it is JSON, but not sacct's, Rumen's or Philly's")
    }

    fn of_csv(text: &str) -> anyhow::Result<Self> {
        let lacking = CSV_FORMATS.map(|(format, columns)| {
            let missing: Vec<_> = CsvFile::find(text, columns).missing(columns).collect();
            (100 * missing.len() / columns.len(), format, missing)
        });
        match lacking.into_iter().min_by_key(|(percent, ..)| *percent) {
            Some((0, format, _)) => Ok(format),
            Some((..50, format, missing)) => {
                let format = format.to_possible_value().expect("every format has a name");
                let (missing, format) = (missing.join(" or "), format.get_name());
                bail!("there is no column {missing}, which the nearest format, {format}, needs")
            }
            _ => bail!(
                "it is in no known format. Our own CSV has a header with submit, duration and \
                 queue, and sacct needs --parsable2 and its header"
            ),
        }
    }
}
