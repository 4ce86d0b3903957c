//! Reads named columns from a CSV file, as a program or a spreadsheet saved it.

use std::io::Read;

use anyhow::{Context, anyhow, bail};
use csv::{ReaderBuilder, StringRecord, Trim};
use encoding_rs_io::DecodeReaderBytes;

use crate::cluster::excerpt;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How many rows of titles and notes may come before the header.
const PREAMBLE: usize = 20;

/// One value, which knows its place so that an error can name it.
pub struct Cell<'a> {
    file: &'a str,
    record: &'a StringRecord,
    column: &'static str,
    index: usize,
}

impl Cell<'_> {
    /// `parse` fails with the rest of a sentence about the value, such as "is not a number".
    pub fn read<T>(&self, parse: impl FnOnce(&str) -> Result<T, String>) -> anyhow::Result<T> {
        let value = match self.record.get(self.index).unwrap_or_default() {
            "" => Err("the value is missing".into()),
            text => parse(text).map_err(|why| format!("{} {why}", excerpt(text))),
        };
        value.map_err(|why| {
            anyhow!("line {}, column {}: {why}", line(self.file, self.record), self.column)
        })
    }
}

/// Makes a value of each row from its `columns`. Their order and case are free, and other columns
/// are ignored.
pub fn read<T, const N: usize>(
    bytes: impl Read,
    columns: [&'static str; N],
    mut row: impl FnMut([Cell; N]) -> anyhow::Result<T>,
) -> anyhow::Result<Vec<T>> {
    let mut file = String::new();
    DecodeReaderBytes::new(bytes).read_to_string(&mut file)?;
    let file = file.trim_start_matches('\u{feff}');

    let (delimiter, preamble, header) = find_header(file, &columns);
    let mut indexes = [0; N];
    for (index, column) in indexes.iter_mut().zip(columns) {
        let mut found = positions(&header, column);
        *index = found.next().with_context(|| {
            format!("there is no column {column}; the header needs {}", columns.join(", "))
        })?;
        if found.next().is_some() {
            bail!("line {}: there are two columns named {column}", line(file, &header));
        }
    }
    let values = records(file, delimiter).skip(preamble + 1).map(|record| {
        let record = &record?;
        if record.iter().skip(header.len()).any(|value| !value.is_empty()) {
            let (line, values, columns) = (line(file, record), record.len(), header.len());
            bail!("line {line}: there are {values} values under {columns} columns");
        }
        row(std::array::from_fn(|n| Cell { file, record, column: columns[n], index: indexes[n] }))
    });
    values.collect()
}

/// The first row that names the most of `columns`, with its delimiter and the rows above it.
fn find_header(file: &str, columns: &[&str]) -> (u8, usize, StringRecord) {
    let candidates = DELIMITERS.into_iter().flat_map(|delimiter| {
        let top = records(file, delimiter).take(PREAMBLE + 1).flatten().enumerate();
        top.map(move |(preamble, record)| (delimiter, preamble, record))
    });
    let missing = |header: &StringRecord| {
        columns.iter().filter(|column| positions(header, column).next().is_none()).count()
    };
    candidates.min_by_key(|(_, _, header)| missing(header)).unwrap_or_default()
}

fn positions(header: &StringRecord, column: &str) -> impl Iterator<Item = usize> {
    let matches = move |name: &str| name.replace([' ', '-'], "_").eq_ignore_ascii_case(column);
    header.iter().enumerate().filter(move |(_, name)| matches(name)).map(|(index, _)| index)
}

/// The rows that hold anything.
fn records(file: &str, delimiter: u8) -> impl Iterator<Item = csv::Result<StringRecord>> {
    let mut reader = ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    let blank = |record: &StringRecord| record.iter().all(str::is_empty);
    let records = reader.from_reader(file.as_bytes()).into_records();
    records.filter(move |record| !record.as_ref().is_ok_and(blank))
}

/// The reader's own count stops short of the line breaks that it skips before a record.
fn line(file: &str, record: &StringRecord) -> usize {
    let from = record.position().map_or(0, |position| position.byte() as usize);
    let start = file.len() - file[from..].trim_start_matches(['\r', '\n']).len();
    file[..start].replace("\r\n", "\n").matches(['\r', '\n']).count() + 1
}
