//! Enumerations that are spelled as one word, the same in JSON, SQL, logs and metrics.
//!
//! The service refuses a word that it does not know, in a call as in its log. A client must go on,
//! since a later release may add words. It reads replies inside [`tolerating_new_words`], and keeps
//! such a word as `Unrecognized`, which is printed as it came.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::sync::{Mutex, PoisonError};

use serde::de::{Error, Visitor};

/// An enumeration that can list its values.
pub trait WordEnum: Copy + 'static {
    const ALL: &[Self];
    /// The spelling of each of `ALL`.
    const WORDS: &[&str];

    fn unrecognized(word: NewWord) -> Self;
}

/// A word of a later release. The double reference keeps the enumerations small and `Copy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NewWord(&'static &'static str);

impl NewWord {
    /// Each word is allocated once, so a client that runs for months does not grow.
    fn of(text: &str) -> Self {
        static SEEN: Mutex<BTreeSet<NewWord>> = Mutex::new(BTreeSet::new());
        let mut seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner);
        let known = seen.iter().copied().find(|word| word.as_str() == text);
        let word = known.unwrap_or_else(|| Self(Box::leak(Box::new(&*text.to_owned().leak()))));
        seen.insert(word);
        word
    }

    pub fn as_str(self) -> &'static str {
        self.0
    }
}

impl std::fmt::Display for NewWord {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(self.0)
    }
}

thread_local! {
    /// Serde has no other way to hand a setting to the types that it reads.
    static IS_TOLERANT: Cell<bool> = const { Cell::new(false) };
}

pub fn tolerating_new_words<T>(read: impl FnOnce() -> T) -> T {
    let before = IS_TOLERANT.replace(true);
    let value = read();
    IS_TOLERANT.set(before);
    value
}

pub struct WordVisitor<T>(pub PhantomData<T>);

impl<T: WordEnum> Visitor<'_> for WordVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "one of `{}`", T::WORDS.join("`, `"))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        match T::WORDS.iter().position(|word| *word == text) {
            Some(position) => Ok(T::ALL[position]),
            None if IS_TOLERANT.get() => Ok(T::unrecognized(NewWord::of(text))),
            None => Err(E::unknown_variant(text, T::WORDS)),
        }
    }
}

/// Declares such enumerations. `Name as "Other"` gives the schema another name.
macro_rules! words {
    ($(
        $(#[doc = $doc:literal])*
        $name:ident $(as $schema:literal)? { $($(#[$about:meta])* $variant:ident = $word:literal,)* }
    )*) => {$(
        $(#[doc = $doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($(#[$about])* $variant,)*
            /// Only a client meets this.
            Unrecognized($crate::cluster::NewWord),
        }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                    Self::Unrecognized(word) => word.as_str(),
                }
            }
        }

        impl $crate::cluster::WordEnum for $name {
            const ALL: &[Self] = &[$(Self::$variant,)*];
            const WORDS: &[&str] = &[$($word,)*];

            fn unrecognized(word: $crate::cluster::NewWord) -> Self {
                Self::Unrecognized(word)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str($crate::cluster::WordVisitor(std::marker::PhantomData))
            }
        }

        impl utoipa::PartialSchema for $name {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                let lines: &[&str] = &[$($doc.trim(),)* "", "Later releases may add values."];
                utoipa::openapi::ObjectBuilder::new()
                    .schema_type(utoipa::openapi::Type::String)
                    .description(Some(lines.join("\n").trim()))
                    .enum_values(Some([$($word,)*]))
                    .into()
            }
        }

        impl utoipa::ToSchema for $name {
            $(fn name() -> std::borrow::Cow<'static, str> {
                $schema.into()
            })?
        }
    )*};
}

pub(crate) use words;

#[cfg(test)]
mod tests {
    use super::tolerating_new_words;
    use crate::cluster::Outcome;

    #[test]
    fn a_new_word_is_refused_unless_it_is_tolerated_and_is_then_kept() {
        let read = |json| serde_json::from_str::<Outcome>(json);
        let kept = tolerating_new_words(|| read(r#""migrated""#)).unwrap();
        assert_eq!(serde_json::to_string(&kept).unwrap(), r#""migrated""#);
        assert_eq!(tolerating_new_words(|| read(r#""killed""#)).unwrap(), Outcome::Killed);
        let refusal = read(r#""migrated""#).unwrap_err().to_string();
        assert!(refusal.starts_with("unknown variant `migrated`"), "{refusal}");
    }
}
