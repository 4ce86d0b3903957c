//! Turns a file into text, and tells JSON from the rest.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, ensure};
use encoding_rs_io::DecodeReaderBytes;
use flate2::bufread::MultiGzDecoder;

/// A file is held in memory whole, and a small gzipped one can stand for any size.
const MAX_GIB: u64 = 2;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Gives `parse` the text of a file, which may be gzipped.
pub fn read_file<T>(
    path: &Path,
    parse: impl FnOnce(&str) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let read = || parse(decode(BufReader::new(File::open(path)?))?.as_str());
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn decode(mut bytes: impl BufRead) -> anyhow::Result<String> {
    let is_gzipped = bytes.fill_buf()?.starts_with(&GZIP_MAGIC);
    let bytes: Box<dyn Read> =
        if is_gzipped { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
    let mut text = String::new();
    let length = DecodeReaderBytes::new(bytes.take(MAX_GIB << 30)).read_to_string(&mut text)?;
    ensure!((length as u64) < MAX_GIB << 30, "it has more than {MAX_GIB} GiB of text");
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    ensure!(!text.trim().is_empty(), "it is empty");
    Ok(text)
}

/// Returns the text from the first object on, if it is a JSON object or a list of them.
pub fn json_objects(text: &str) -> Option<&str> {
    let start = text.trim_start();
    Some(start.strip_prefix('[').unwrap_or(start).trim_start()).filter(|it| it.starts_with('{'))
}
