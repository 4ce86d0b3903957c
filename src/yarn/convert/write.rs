//! Writes a configuration as TOML for people to read, with one table for each queue.

use toml::{Table, Value};
use toml_writer::ToTomlKey;

use crate::cluster::Config;

/// These keys come first in their table. The others follow by name.
const FIRST: [&str; 8] = ["rule", "users", "groups", "queue", "weight", "min", "max", "policy"];

pub fn to_toml(config: &Config) -> Result<String, toml::ser::Error> {
    let mut top = Table::try_from(config)?;
    let mut sections = Vec::new();
    if let Some(Value::Table(preemption)) = top.remove("preemption") {
        sections.push(format!("[preemption]\n{}", lines(&preemption)));
    }
    for group in ["queues", "users"] {
        let Some(Value::Table(members)) = top.remove(group) else { continue };
        for (name, member) in members {
            let body = member.as_table().map(lines).unwrap_or_default();
            sections.push(format!("[{group}.{}]\n{body}", name.to_toml_key()));
        }
    }
    if let Some(Value::Array(rules)) = top.remove("placement") {
        let rules = rules.iter().filter_map(Value::as_table);
        sections.extend(rules.map(|rule| format!("[[placement]]\n{}", lines(rule))));
    }
    if !top.is_empty() {
        sections.insert(0, lines(&top));
    }
    Ok(sections.join("\n"))
}

fn lines(table: &Table) -> String {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(key, _)| FIRST.iter().position(|it| it == key).unwrap_or(FIRST.len()));
    entries.into_iter().map(|(key, value)| format!("{key} = {value}\n")).collect()
}
