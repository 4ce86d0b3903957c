//! Reads a configuration file, in TOML or in YARN's XML.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};

use crate::cluster::{Config, limits};
use crate::support::{input, terminal};
use crate::yarn::convert::{Source, Warning, convert};

/// Reads our TOML, or a YARN scheduler's XML with its `yarn-site.xml`. Warnings go to standard
/// error.
pub fn read(file: &Path, site: Option<&Path>) -> anyhow::Result<Config> {
    let name = |path: &Path| path.display().to_string();
    let read_text = |path| read_text(path).with_context(|| name(path));
    let text = read_text(file)?;
    if !text.trim_start().starts_with('<') && file.extension().is_none_or(|it| it != "xml") {
        ensure!(site.is_none(), "a yarn-site.xml goes with XML, which {} is not", name(file));
        return from_toml(&text).with_context(|| name(file));
    }
    let site_text = site.map(read_text).transpose()?;
    let name_of = |source| name(site.filter(|_| source == Source::Site).unwrap_or(file));
    let converted = convert(&text, site_text.as_deref())
        .map_err(|bad| anyhow!(bad.why).context(name_of(bad.source)))?;
    for Warning { source, line, text } in converted.warnings {
        terminal::eprint_line(&format!("{}:{line}: {text}", name_of(source)));
    }
    Ok(converted.config)
}

fn read_text(path: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    let limit = limits::BODY_BYTES;
    std::fs::File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= limit, "it is over the limit of {limit} bytes");
    Ok(input::text(&bytes)?.into_owned())
}

fn from_toml(text: &str) -> anyhow::Result<Config> {
    // A failed export leaves an empty file, which would otherwise reset every setting.
    ensure!(!text.trim().is_empty(), "it is empty; for all the defaults, write [queues.root]");
    let config: Config = input::toml(text.as_bytes())?;
    config.tree()?;
    Ok(config)
}
