//! Comparing floating-point numbers so that rounding never decides an order.

/// An order-preserving key for a non-negative number. It ignores the last 16 bits, so that
/// quantities that are equal on paper tie however they were rounded.
pub fn quantize(number: f64) -> u64 {
    (number.abs().to_bits() + (1 << 15)) >> 16
}
