//! The name of a file for a job's output, with symbols as in Slurm's `--output`.

use anyhow::{bail, ensure};

use crate::agent::layout::file_name;

const WIDEST: usize = 10;

/// What the symbols stand for on a node.
#[derive(Default)]
pub struct Job<'a> {
    pub app: &'a str,
    pub index: u32,
    pub node: &'a str,
    pub user: &'a str,
}

/// Names become plain file names, so that none can lead into another folder.
pub fn expand(pattern: &str, job: &Job) -> anyhow::Result<String> {
    substitute(pattern, |symbol, width| match symbol {
        'A' => Some(file_name(job.app)),
        'a' => Some(format!("{:0width$}", job.index)),
        'N' => Some(file_name(job.node)),
        'u' => Some(file_name(job.user)),
        '%' => Some("%".into()),
        _ => None,
    })
}

/// Checks a pattern, and replaces the symbols that only the submitter knows the meaning of.
pub fn for_payload(pattern: &str, name: &str, is_array: bool) -> anyhow::Result<String> {
    let rest = substitute(pattern, |symbol, width| match symbol {
        'x' => Some(file_name(name)),
        'j' => Some(if is_array { "%A_%a" } else { "%A" }.into()),
        _ if width > 0 => Some(format!("%{width}{symbol}")),
        _ => Some(format!("%{symbol}")),
    })?;
    expand(&rest, &Job::default()).map(|_| rest)
}

fn substitute(
    pattern: &str,
    value_of: impl Fn(char, usize) -> Option<String>,
) -> anyhow::Result<String> {
    ensure!(!pattern.is_empty() && !pattern.ends_with('/'), "it must name a file");
    let (mut done, mut rest) = (String::new(), pattern);
    while let Some((before, after)) = rest.split_once('%') {
        let digits = after.bytes().take_while(u8::is_ascii_digit).count();
        let width = after[..digits].parse().unwrap_or(0).min(WIDEST);
        let mut letters = after[digits..].chars();
        let Some(symbol) = letters.next() else { bail!("it ends in %; write %% for that sign") };
        let Some(value) = value_of(symbol, width) else {
            bail!("%{symbol} stands for nothing; write %% for the sign itself")
        };
        done.extend([before, &value]);
        rest = letters.as_str();
    }
    Ok(done + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_are_replaced_once_and_names_stay_in_their_folder() {
        let job = Job { app: "train-1f", index: 7, node: "n1", user: "ada" };
        for (pattern, is_array, expected) in [
            ("logs/%x-%j.out", false, "logs/train-train-1f.out"),
            ("%j", true, "train-1f_7"),
            ("/home/%u/%A.%3a.%N", true, "/home/ada/train-1f.007.n1"),
            ("100%%a é%99a", true, "100%a é0000000007"),
        ] {
            let payload = for_payload(pattern, "train", is_array).unwrap();
            assert_eq!(expand(&payload, &job).unwrap(), expected);
        }
        let payload = for_payload("%x%A", "../%u", false).unwrap();
        let file = expand(&payload, &Job { app: "../up", ..job }).unwrap();
        assert!(!file.contains('/') && !file.contains("ada"), "{file}");
    }

    #[test]
    fn a_bad_pattern_is_refused_with_the_cause() {
        for (pattern, cause) in [
            ("", "name a file"),
            ("logs/", "name a file"),
            ("a%3", "ends in %"),
            ("%s", "%s stands"),
        ] {
            let said = for_payload(pattern, "train", false).unwrap_err().to_string();
            assert!(said.contains(cause), "{pattern}: {said}");
        }
    }
}
