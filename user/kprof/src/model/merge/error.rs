// SPDX-License-Identifier: MIT OR Apache-2.0
//! Why a capture cannot be added to a sum.

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("does not record its event or period, so it cannot be added to others")]
    Histogram,
    #[error(
        "has {what} {this}, but the captures before it have {others}; merge each {what}'s captures \
         on their own"
    )]
    Differs {
        what: &'static str,
        this: String,
        others: String,
    },
    #[error(
        "has another rate than captures that share one rate at different speeds, and so cannot be \
         added exactly; merge each rate's captures on their own"
    )]
    Rates,
    #[error("makes the counts add up to more than 64 bits; merge fewer captures")]
    Overflow,
    #[error("makes the sum larger than a capture can be; merge fewer captures")]
    TooLarge,
}

/// Adds `scale` times `count` to `sum`.
pub(super) fn add_scaled(sum: &mut u64, count: u64, scale: u64) -> Result<(), Error> {
    let total = count.checked_mul(scale).and_then(|c| c.checked_add(*sum));
    *sum = total.ok_or(Error::Overflow)?;
    Ok(())
}
