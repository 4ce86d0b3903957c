//! The fields of the forms that filter a list.

use maud::{Markup, html};

use crate::cluster::Time;
use crate::support::chart::format_time;

pub fn text(label: &str, name: &str, value: Option<&str>) -> Markup {
    html! { label { (label) input name=(name) value=[value]; } }
}

pub fn time(label: &str, name: &str, value: Option<Time>) -> Markup {
    let value = value.map(|time| format_time(time, "%Y-%m-%dT%H:%M:%S%.f"));
    html! { label { (label) input type="datetime-local" step="any" name=(name) value=[value]; } }
}

/// A list of `options`, each shown in `words`. The one for `None` is "any".
pub fn choice<T: Copy + PartialEq + serde::Serialize>(
    (label, name): (&str, &str),
    options: impl IntoIterator<Item = Option<T>>,
    chosen: Option<T>,
    words: impl Fn(T) -> String,
) -> Markup {
    html! {
        label {
            (label)
            select name=(name) {
                @for option in options {
                    option value=(serde_json::json!(option).as_str().unwrap_or_default()) selected[option == chosen] {
                        (option.map_or("any".into(), &words))
                    }
                }
            }
        }
    }
}

/// The options of a [`choice`] that may be left open.
pub fn any_or<T: Copy>(all: &[T]) -> impl Iterator<Item = Option<T>> {
    [None].into_iter().chain(all.iter().copied().map(Some))
}

/// The form of the list at `path`. It has a button for each format of `export`, so that a file
/// always has what the fields say.
pub fn filters(path: &str, fields: Markup, export: Option<(&str, &[&str])>) -> Markup {
    html! {
        form.card.filters action=(path) {
            (fields)
            .inline.actions {
                button.primary { "Search" }
                a href=(path) { "Clear" }
                @if let Some((action, formats)) = export {
                    @for format in formats {
                        button formaction=(action) name="format" value=(format) { "Export " (format.to_uppercase()) }
                    }
                }
            }
        }
    }
}
