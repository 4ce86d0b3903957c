//! Reads XML into a tree of settings that know their lines.

use roxmltree::{Document, Error, Node, ParsingOptions};

use super::setting::Setting;
use super::{Result, Source, Unconvertible};
use crate::support::input::{self, BadInput};

const DEPTH: usize = 64;
/// The limit on elements, comments and runs of text together.
const NODES: u32 = 500_000;

/// A DOCTYPE is refused, and with it every entity but XML's own five.
pub fn parse(text: &str, source: Source) -> Result<Setting> {
    // XML ends a line at either character, but the library counts only one of them.
    let text = &text.replace("\r\n", "\n").replace('\r', "\n");
    let options = ParsingOptions { allow_dtd: false, nodes_limit: NODES, entity_resolver: None };
    let document = Document::parse_with_options(text, options)
        .map_err(|error| Unconvertible { source, why: describe(&error, text) })?;
    let line_ends = text.match_indices('\n').map(|(offset, _)| offset).collect();
    Reader { source, line_ends }.setting(document.root_element(), 1)
}

struct Reader {
    source: Source,
    line_ends: Vec<usize>,
}

impl Reader {
    fn setting(&self, element: Node, depth: usize) -> Result<Setting> {
        let text: String =
            element.children().filter(Node::is_text).filter_map(|it| it.text()).collect();
        let mut setting = self.plain(element.tag_name().name(), &text, element.range().start);
        if depth > DEPTH {
            return Err(setting.refuse(format!("is nested more than {DEPTH} elements deep")));
        }
        let attributes = element.attributes().filter(|it| it.namespace().is_none());
        setting.attributes =
            attributes.map(|it| self.plain(it.name(), it.value(), it.range().start)).collect();
        let children = element.children().filter(Node::is_element);
        setting.children = children.map(|it| self.setting(it, depth + 1)).collect::<Result<_>>()?;
        Ok(setting)
    }

    fn plain(&self, name: &str, value: &str, offset: usize) -> Setting {
        Setting {
            name: name.into(),
            value: value.trim().into(),
            source: self.source,
            line: self.line_ends.partition_point(|end| *end < offset) + 1,
            attributes: Vec::new(),
            children: Vec::new(),
        }
    }
}

fn describe(error: &Error, text: &str) -> BadInput {
    let start_of = |line: u32| -> usize {
        text.split_inclusive('\n').take(line as usize - 1).map(str::len).sum()
    };
    // The library puts the errors for which it has no position at the start of the text.
    let at = |offset: usize| {
        let before = &text[..offset];
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        (before.matches('\n').count() as u32 + 1, column as u32)
    };
    let ((line, column), why) = match error {
        Error::NodesLimitReached => {
            return BadInput::Syntax(format!("the XML has more than {NODES} nodes"));
        }
        Error::DtdDetected => (
            at(text.find("<!DOCTYPE").unwrap_or_default()),
            "a DOCTYPE is not allowed, as entities are never expanded".into(),
        ),
        Error::UnclosedRootNode | Error::UnexpectedEndOfStream | Error::NoRootNode => {
            (at(text.trim_end().len()), error.to_string())
        }
        _ => {
            let place = error.pos();
            ((place.row, place.col), error.to_string().replace(&format!(" at {place}"), ""))
        }
    };
    let lookalike = input::lookalike_near(text, start_of(line)).unwrap_or_default();
    let why = format!("not valid XML: {why} at line {line} column {column}{lookalike}");
    BadInput::Syntax(input::clipped(why))
}
