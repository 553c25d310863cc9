// SPDX-License-Identifier: GPL-2.0

//! Arithmetic that cannot panic.

/// The quotient, or the dividend itself if the divisor is 0.
pub(crate) fn div_or_keep(dividend: u64, divisor: u64) -> u64 {
    dividend.checked_div(divisor).unwrap_or(dividend)
}

/// `value * times / by`, without overflow in between, for `times` and `by` under 2^32.
pub(crate) fn scale(value: u64, times: u64, by: u64) -> u64 {
    let rest = value.checked_rem(by).unwrap_or(0);
    div_or_keep(value, by)
        .saturating_mul(times)
        .saturating_add(div_or_keep(rest.saturating_mul(times), by))
}

/// Adds to a count in interrupt context, where overflow must not panic.
#[inline(always)]
pub(crate) fn add(count: &mut u64, amount: u64) {
    *count = count.wrapping_add(amount);
}
