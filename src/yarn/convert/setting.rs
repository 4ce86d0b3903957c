//! One setting of a YARN file, and the ways to read its value.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::{Result, Source, Unconvertible, Warning};
use crate::cluster::{Bound, Bounds, Name, Span, excerpt};
use crate::support::input::{BadInput, clipped};

pub const NO_COUNTERPART: &str = "has no counterpart, and is left out";
pub const IGNORED: &str = "YARN ignores this here, and so do we";
pub const NO_ACLS: &str = "is left out; tokens say who may use a queue";

/// An element, an attribute, or a property of a Hadoop configuration.
#[derive(Clone)]
pub struct Setting {
    pub name: String,
    /// The text, without white space around it.
    pub value: String,
    pub source: Source,
    pub line: usize,
    pub attributes: Vec<Setting>,
    pub children: Vec<Setting>,
}

impl Setting {
    pub fn refuse(&self, why: impl Display) -> Unconvertible {
        let why = clipped(format!("{why}, at line {}", self.line));
        let why = BadInput::Field { field: clipped(self.name.escape_debug().to_string()), why };
        Unconvertible { source: self.source, why }
    }

    pub fn is_not(&self, expected: &str) -> Unconvertible {
        self.refuse(format!("{} is not {expected}", excerpt(&self.value)))
    }

    pub fn warning(&self, text: impl Display) -> Warning {
        let text = clipped(format!("{}: {text}", self.name.escape_debug()));
        Warning { source: self.source, line: self.line, text }
    }

    /// Returns a warning about the whole file, of which this is the top element.
    pub fn note(&self, text: &str) -> Warning {
        Warning { source: self.source, line: self.line, text: text.into() }
    }

    pub fn attribute(&self, name: &str) -> Option<&Setting> {
        self.attributes.iter().find(|it| it.name == name && !it.value.is_empty())
    }

    /// Warns of any text in an element that holds others, and of attributes that are not `known`.
    pub fn ignored_content(&self, known: &[&str]) -> impl Iterator<Item = Warning> {
        let unknown = self.attributes.iter().filter(|it| !known.contains(&&*it.name));
        let text = (!self.value.is_empty())
            .then(|| self.warning(format!("the text {} in it is ignored", excerpt(&self.value))));
        unknown.map(|it| it.warning(IGNORED)).chain(text)
    }

    /// Returns the items of a comma-separated list.
    pub fn items(&self) -> impl Iterator<Item = &str> {
        self.value.split(',').map(str::trim).filter(|item| !item.is_empty())
    }

    pub fn number(&self) -> Result<f64> {
        let number = self.value.parse().ok().filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| self.is_not("a number such as 2 or 0.5"))
    }

    pub fn whole(&self) -> Result<i64> {
        self.value.parse().map_err(|_| self.is_not("a whole number"))
    }

    pub fn millis(&self) -> Result<Span> {
        let span: Span = format!("{}ms", self.whole()?).parse().map_err(|why| self.refuse(why))?;
        Ok(Span::from_millis(span.millis()))
    }

    /// Reads a limit on running apps.
    pub fn count(&self, warnings: &mut Vec<Warning>) -> Result<u32> {
        let count = self.whole()?;
        if count <= 0 {
            warnings.push(self.warning("lets no app run, as in YARN"));
        }
        Ok(count.clamp(0, u32::MAX.into()) as u32)
    }

    pub fn fraction(&self, warnings: &mut Vec<Warning>) -> Result<f64> {
        let written = self.number()?;
        let fraction = written.clamp(0.0, 1.0);
        if fraction != written {
            warnings.push(self.warning(format!("is a fraction, and is read as {fraction}")));
        }
        Ok(fraction)
    }

    /// Reads the masters' share of a queue. Our value for no cap is 1, where YARN's is -1.
    pub fn master_share(&self, warnings: &mut Vec<Warning>) -> Result<f64> {
        let share = self.number()?;
        if (0.0..1.0).contains(&share) {
            return Ok(share);
        }
        if share != -1.0 {
            warnings.push(self.warning("is read as no cap on masters at all"));
        }
        Ok(1.0)
    }

    pub fn flag(&self, warnings: &mut Vec<Warning>) -> bool {
        let is = |word| self.value.eq_ignore_ascii_case(word);
        if !is("true") && !is("false") {
            let why = format!("{} is not \"true\", so it is read as false", excerpt(&self.value));
            warnings.push(self.warning(why));
        }
        is("true")
    }

    /// Validates amounts that were derived from this setting, like those of any configuration.
    pub fn bounds(&self, amounts: impl IntoIterator<Item = (Name, Bound)>) -> Result<Bounds> {
        let bounds = serde_json::json!(Bounds(amounts.into_iter().collect()));
        serde_json::from_value(bounds).map_err(|why| self.refuse(why))
    }

    /// Validates a name that is written in this setting.
    pub fn name_of(&self, what: &str, text: &str) -> Result<Name> {
        text.parse().map_err(|why| self.refuse(format!("the name of a {what} {why}")))
    }
}

/// The settings that no part of the converter has read yet, by name.
#[derive(Default)]
pub struct Unread(BTreeMap<String, Setting>);

impl Unread {
    /// Of two settings with one name, the later wins.
    pub fn put(&mut self, name: &str, setting: Setting, warnings: &mut Vec<Warning>) {
        let line = setting.line;
        if let Some(earlier) = self.0.insert(name.into(), setting) {
            warnings
                .push(earlier.warning(format!("is left out, being given again on line {line}")));
        }
    }

    /// Reads the properties of a Hadoop `<configuration>`.
    pub fn properties(top: &Setting, warnings: &mut Vec<Warning>) -> Self {
        let mut unread = Self::default();
        let mut finals = BTreeMap::new();
        warnings.extend(top.ignored_content(&[]));
        for element in &top.children {
            let part = |name| {
                let child = element.children.iter().rfind(|child| child.name == name);
                child.or(element.attribute(name)).map(|part| part.value.clone())
            };
            let ("property", Some(name), Some(value)) =
                (&*element.name, part("name"), part("value"))
            else {
                let why = "is not a <property> with a <name> and a <value>, and is ignored";
                warnings.push(element.warning(why));
                continue;
            };
            let property = Setting {
                name: name.clone(),
                value,
                attributes: Vec::new(),
                children: Vec::new(),
                ..*element
            };
            if let Some(line) = finals.get(&name) {
                warnings.push(property.warning(format!("is final on line {line}, which wins")));
                continue;
            }
            // An empty value is no value, except that an ACL of one space means nobody.
            if !property.value.is_empty() || name.contains(".acl_") {
                unread.put(&name, property, warnings);
            }
            if part("final").as_deref() == Some("true") {
                finals.insert(name, element.line);
            }
        }
        unread
    }

    pub fn take(&mut self, name: &str) -> Option<Setting> {
        self.0.remove(name)
    }

    /// Takes a setting, and reads it if it is there.
    pub fn read<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&Setting) -> Result<T>,
    ) -> Result<Option<T>> {
        self.take(name).as_ref().map(read).transpose()
    }

    pub fn flag(&mut self, name: &str, warnings: &mut Vec<Warning>) -> Option<bool> {
        self.take(name).map(|setting| setting.flag(warnings))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Setting> {
        self.0.values()
    }
}
