// SPDX-License-Identifier: GPL-2.0

//! Division that cannot panic.

/// Division that takes 0 for 1.
pub(crate) fn over(dividend: u64, divisor: u64) -> u64 {
    dividend.checked_div(divisor).unwrap_or(dividend)
}

/// `value * times / by`, without overflow in between, for `times` and `by` under 2^32.
pub(crate) fn scale(value: u64, times: u64, by: u64) -> u64 {
    let rest = value.checked_rem(by).unwrap_or(0);
    over(value, by)
        .saturating_mul(times)
        .saturating_add(over(rest.saturating_mul(times), by))
}
