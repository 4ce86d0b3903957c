//! Reading the JSON and TOML that users write, with errors that name the field and the place.

pub mod amounts;
pub mod date;
mod objects;
pub mod time_limit;

use std::borrow::Cow;

use serde::de::DeserializeOwned;

use self::objects::ObjectsOnly;

#[derive(Debug, thiserror::Error)]
pub enum BadInput {
    /// The input is not text, or is not in the format at all.
    #[error("{0}")]
    Syntax(String),
    #[error("{field}: {why}")]
    Field { field: String, why: String },
}

impl BadInput {
    pub fn at(path: &serde_path_to_error::Path, why: String) -> Self {
        let missing = why.strip_prefix("missing field `").and_then(|rest| rest.split('`').next());
        let field = match (path.iter().len(), missing) {
            (0, Some(missing)) => missing.into(),
            (0, None) => "body".into(),
            (_, Some(missing)) => format!("{path}.{missing}"),
            (_, None) => path.to_string(),
        };
        Self::Field { field: clipped(field), why: clipped(why) }
    }
}

/// Cuts the middle out of a long message. A parser quotes what it rejects, which may be megabytes.
pub fn clipped(text: String) -> String {
    const BYTES_AT_EACH_END: usize = 480;
    if text.len() <= 2 * BYTES_AT_EACH_END {
        return text;
    }
    let head = text.floor_char_boundary(BYTES_AT_EACH_END);
    let tail = text.ceil_char_boundary(text.len() - BYTES_AT_EACH_END);
    format!("{} ... {}", &text[..head], &text[tail..])
}

/// Decodes UTF-8, or the encoding that a byte order mark names.
pub fn text(bytes: &[u8]) -> Result<Cow<'_, str>, BadInput> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        (text, _, true) => {
            let line =
                text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count()
                    + 1;
            Err(BadInput::Syntax(format!("line {line} is not UTF-8 text; save it as UTF-8")))
        }
    }
}

pub fn json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, BadInput> {
    let text = text(bytes)?;
    if !text.trim_start().starts_with('{') {
        return Err(BadInput::Syntax("the body must be a JSON object".into()));
    }
    // Tracking the path costs time, so it is done only to describe a failure.
    serde_json::from_str(&text).map(|ObjectsOnly(value)| value).map_err(|error| {
        let again = &mut serde_json::Deserializer::from_str(&text);
        match serde_path_to_error::deserialize::<_, ObjectsOnly<T>>(again) {
            Err(located) if error.is_data() || (error.is_syntax() && is_field(located.path())) => {
                BadInput::at(located.path(), error.to_string())
            }
            _ => BadInput::Syntax(format!("the body is not valid JSON: {error}")),
        }
    })
}

/// Whether the path leads to a value. Between two fields it ends in an unknown key.
fn is_field(path: &serde_path_to_error::Path) -> bool {
    !matches!(path.iter().next_back(), None | Some(serde_path_to_error::Segment::Unknown))
}

pub fn toml<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, BadInput> {
    let text = text(bytes)?;
    let describe = |error: &toml::de::Error| {
        let before = &text[..text.floor_char_boundary(error.span().map_or(0, |span| span.start))];
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        let line = before.matches('\n').count() + 1;
        let why = error.message();
        format!(
            "{} at line {line} column {column}",
            why.replace("expected f64", "expected a number")
        )
    };
    let document = toml::Deserializer::parse(&text).map_err(|error| {
        let lookalike = error.span().and_then(|span| lookalike_near(&text, span.start));
        let lookalike = lookalike.unwrap_or_default();
        BadInput::Syntax(clipped(format!("not valid TOML: {}{lookalike}", describe(&error))))
    })?;
    serde_path_to_error::deserialize(document).map(|ObjectsOnly(value)| value).map_err(|error| {
        let mut why = describe(error.inner());
        let path = error.path().to_string();
        let is_table = path.starts_with("queues.") && text.contains(&format!("[{path}"));
        if why.starts_with("unknown field") && is_table {
            why.push_str("; a queue's name needs quotes, as in [queues.\"root.prod\"]");
        }
        BadInput::at(error.path(), why)
    })
}

/// A hint about a non-ASCII symbol on the line at `offset`. Text pasted from a web page brings
/// spaces and quotes that only look like the plain ones.
pub fn lookalike_near(text: &str, offset: usize) -> Option<String> {
    let start = text[..text.floor_char_boundary(offset)].rfind('\n').map_or(0, |end| end + 1);
    let code = text[start..].split(['\n', '#']).next()?;
    let found = code.chars().find(|it| !it.is_ascii() && !it.is_alphanumeric())?;
    Some(format!(
        "; that line has U+{:04X}, which may only look like a space or a quote",
        found as u32
    ))
}
