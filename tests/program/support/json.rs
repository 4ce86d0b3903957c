//! Reading JSON replies, and asserting on them.

use serde_json::Value;

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}

#[track_caller]
pub fn time(value: &Value) -> jiff::Timestamp {
    text(value).parse().unwrap()
}

/// The list of what each item has at `pointer`, such as `/victim/app`.
pub fn pluck(items: &[Value], pointer: &str) -> Value {
    items.iter().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}

/// Fails unless `found` has all that `wanted` has. Objects may have more fields, as replies may.
#[track_caller]
pub fn assert_has(found: &Value, wanted: Value) {
    fn has(found: &Value, wanted: &Value) -> bool {
        match (found, wanted) {
            (Value::Object(_), Value::Object(fields)) => {
                fields.iter().all(|(name, wanted)| has(&found[name], wanted))
            }
            (Value::Array(found), Value::Array(wanted)) => {
                found.len() == wanted.len() && found.iter().zip(wanted).all(|(f, w)| has(f, w))
            }
            (Value::Number(found), Value::Number(wanted)) => found.as_f64() == wanted.as_f64(),
            _ => found == wanted,
        }
    }
    assert!(has(found, &wanted), "\n found: {found}\nwanted: {wanted}");
}
