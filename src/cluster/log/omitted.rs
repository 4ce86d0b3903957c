//! Fields that are left out of the log while they have their default, so that old rows stay equal.

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
