//! Bars, in SVG, since the content security policy allows no style in a page. Every part has a
//! texture or a shape of its own as well as a colour.

use maud::{Markup, html};

use crate::support::chart::percent;

/// The textures that the stylesheet fills with.
pub fn patterns() -> Markup {
    html! {
        svg.patterns aria-hidden="true" {
            @for id in ["over", "taken"] {
                pattern id=(id) width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)" {
                    rect width="6" height="6" {}
                    rect.stripe width="3" height="6" {}
                }
            }
        }
    }
}

/// A bar of segments laid end to end, with marks across them. Each is named by its CSS class.
pub struct Bar {
    pub segments: Vec<(&'static str, f64)>,
    pub marks: Vec<(&'static str, f64)>,
}

impl Bar {
    pub fn extent(&self) -> f64 {
        let length = self.segments.iter().map(|(_, amount)| amount).sum();
        self.marks.iter().map(|(_, at)| *at).fold(length, f64::max)
    }

    /// The bar is hidden from screen readers, since its numbers stand beside it.
    pub fn draw(&self, scale: f64) -> Markup {
        let segments = self.segments.iter().scan(0.0, |end, &(class, amount)| {
            *end += amount;
            Some((class, *end - amount, amount))
        });
        html! {
            svg.bar aria-hidden="true" {
                rect.track y="5" width="100%" height="10" {}
                @for (class, start, amount) in segments.filter(|(.., amount)| *amount > 0.0) {
                    rect class=(class) x=(percent(start, scale)) y="5" width=(percent(amount, scale)) height="10" {}
                }
                @for (class, at) in self.marks.iter().filter(|(_, at)| *at <= scale) {
                    svg x=(percent(*at, scale)) { (mark(class)) }
                }
            }
        }
    }
}

fn mark(class: &str) -> Markup {
    let shape = match class {
        "min" => "M0 14l4.5 7h-9z",
        "max" => "M-5 0h6v20h-6v-2h4v-16h-4z",
        _ => "M-1 1h2v18h-2z",
    };
    html! { path class=(class) d=(shape) {} }
}

/// Each entry is a CSS class and its label.
pub fn legend(segments: &[(&str, &str)], marks: &[(&str, &str)]) -> Markup {
    html! {
        ul.legend {
            @for (class, label) in segments {
                li { svg aria-hidden="true" { rect class=(class) y="5" width="16" height="10" {} } (label) }
            }
            @for (class, label) in marks {
                li { svg aria-hidden="true" { svg x="10" { (mark(class)) } } (label) }
            }
        }
    }
}
