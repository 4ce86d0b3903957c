//! Reads named columns from a CSV file, as a program or a spreadsheet saved it.

use anyhow::{Context, anyhow, bail};
use csv::{ReaderBuilder, StringRecord, Trim};

use crate::cluster::excerpt;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How many rows of titles and notes may come before the header.
const PREAMBLE: usize = 20;

/// The names that a column may have, the usual one first. Case is ignored.
pub type ColumnNames = &'static [&'static str];

pub struct CsvFile<'a> {
    file: &'a str,
    delimiter: u8,
    preamble: usize,
    header: StringRecord,
}

/// A position in the header.
pub type Column = usize;

/// One row, which knows its line so that an error can name it.
pub struct CsvRow<'a> {
    csv_file: &'a CsvFile<'a>,
    record: StringRecord,
}

impl<'a> CsvFile<'a> {
    /// The header is the first row that names the most of `columns`.
    pub fn find(file: &'a str, columns: &[ColumnNames]) -> Self {
        let candidates = DELIMITERS.into_iter().flat_map(|delimiter| {
            let top = records(file, delimiter).take(PREAMBLE + 1).flatten().enumerate();
            top.map(move |(preamble, header)| Self { file, delimiter, preamble, header })
        });
        let none = || Self { file, delimiter: b',', preamble: 0, header: StringRecord::new() };
        candidates.min_by_key(|csv_file| csv_file.missing(columns).count()).unwrap_or_else(none)
    }

    /// The usual name of each of `columns` that the header lacks.
    pub fn missing(&self, columns: &[ColumnNames]) -> impl Iterator<Item = &'static str> {
        columns.iter().filter(|names| self.first_of(names).is_none()).map(|names| names[0])
    }

    /// The column of the first of `names` that the header has, where any of them would do.
    pub fn first_of(&self, names: ColumnNames) -> Option<Column> {
        names.chunks(1).find_map(|name| self.positions(name).next())
    }

    pub fn header(&self) -> impl Iterator<Item = (Column, &str)> {
        self.header.iter().enumerate()
    }

    pub fn optional(&self, names: ColumnNames) -> anyhow::Result<Option<Column>> {
        match self.positions(names).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [column] => Ok(Some(column)),
            _ => Err(self.duplicate_column(names[0])),
        }
    }

    pub fn duplicate_column(&self, name: &str) -> anyhow::Error {
        anyhow!("line {}: there are two columns named {name}", line(self.file, &self.header))
    }

    pub fn required<const N: usize>(
        &self,
        columns: [ColumnNames; N],
    ) -> anyhow::Result<[Column; N]> {
        let mut found = [0; N];
        for (column, names) in found.iter_mut().zip(columns) {
            *column = self.optional(names)?.with_context(|| {
                let all = columns.map(|names| names[0]).join(", ");
                format!("there is no column {}; the header needs {all}", names[0])
            })?;
        }
        Ok(found)
    }

    pub fn rows(&self) -> impl Iterator<Item = anyhow::Result<CsvRow<'_>>> {
        records(self.file, self.delimiter).skip(self.preamble + 1).map(|record| {
            let row = CsvRow { csv_file: self, record: record? };
            let values = row.record.len();
            let columns = self.header.len();
            if row.record.iter().skip(columns).any(|value| !value.is_empty()) {
                bail!("line {}: there are {values} values under {columns} columns", row.line());
            }
            Ok(row)
        })
    }

    fn positions(&self, names: ColumnNames) -> impl Iterator<Item = Column> {
        let named = self.header().filter(move |(_, name)| names.contains(&&*normalize(name)));
        named.map(|(column, _)| column)
    }
}

/// Spells a header in snake case.
pub fn normalize(name: &str) -> String {
    name.replace([' ', '-'], "_").to_ascii_lowercase()
}

impl CsvRow<'_> {
    /// `parse` fails with the rest of a sentence about the value, such as "is not a number".
    pub fn read<T>(
        &self,
        column: Column,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> anyhow::Result<T> {
        self.optional(Some(column), parse)?
            .ok_or_else(|| self.error(column, "the value is missing"))
    }

    /// Returns `None` if there is no such column, or the cell is empty.
    pub fn optional<T>(
        &self,
        column: Option<Column>,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> anyhow::Result<Option<T>> {
        let cell = column.and_then(|column| Some((column, self.record.get(column)?)));
        let Some((column, text)) = cell.filter(|(_, text)| !text.is_empty()) else {
            return Ok(None);
        };
        parse(text).map(Some).map_err(|why| self.error(column, &format!("{} {why}", excerpt(text))))
    }

    /// The text of a cell, which is empty if there is no such column.
    pub fn text(&self, column: Option<Column>) -> &str {
        column.and_then(|column| self.record.get(column)).unwrap_or_default()
    }

    pub fn spans_lines(&self) -> bool {
        self.record.as_slice().contains('\n')
    }

    pub fn error(&self, column: Column, why: &str) -> anyhow::Error {
        anyhow!("line {}, column {}: {why}", self.line(), &self.csv_file.header[column])
    }

    pub fn line(&self) -> usize {
        line(self.csv_file.file, &self.record)
    }
}

/// Returns the rows that are not blank.
fn records(file: &str, delimiter: u8) -> impl Iterator<Item = csv::Result<StringRecord>> {
    let mut reader = ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    let blank = |record: &StringRecord| record.iter().all(str::is_empty);
    let records = reader.from_reader(file.as_bytes()).into_records();
    records.filter(move |record| !record.as_ref().is_ok_and(blank))
}

/// Counts lines anew, since the CSV reader's count omits the line breaks that it skips before a
/// record.
fn line(file: &str, record: &StringRecord) -> usize {
    let from = record.position().map_or(0, |position| position.byte() as usize);
    let start = file.len() - file[from..].trim_start_matches(['\r', '\n']).len();
    file[..start].replace("\r\n", "\n").matches(['\r', '\n']).count() + 1
}
