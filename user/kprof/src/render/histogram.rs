// SPDX-License-Identifier: MIT OR Apache-2.0
//! A distribution of lengths, as bars for the eye.

use crate::query::Bar;
use crate::util::text::duration;

const BAR_WIDTH: u128 = 40;
/// Lengths that span no more than this factor are drawn with all the detail that was kept.
const NARROW: u64 = 4;

/// A line for each range, and `...` for ranges that have none.
pub(super) fn lines(buckets: &[Bar]) -> Vec<String> {
    let (Some(first), Some(last)) = (buckets.first(), buckets.last()) else {
        return Vec::new();
    };
    let is_narrow = last.to_ns <= first.from_ns.saturating_mul(NARROW);
    let mut bars = Vec::<Bar>::new();
    for &bucket in buckets {
        let (from_ns, to_ns) = match bucket.from_ns.checked_ilog2() {
            Some(power) if !is_narrow => (1 << power, 2_u64.saturating_pow(power + 1)),
            _ => (bucket.from_ns, bucket.to_ns),
        };
        match bars.last_mut() {
            Some(bar) if bar.from_ns == from_ns => bar.count += bucket.count,
            _ => bars.push(Bar {
                from_ns,
                to_ns,
                ..bucket
            }),
        }
    }
    let most = bars.iter().map(|bar| bar.count).fold(1, u64::max);
    let (mut lines, mut end) = (Vec::new(), bars[0].from_ns);
    for Bar {
        from_ns,
        to_ns,
        count,
    } in bars
    {
        lines.extend(
            (std::mem::replace(&mut end, to_ns) < from_ns).then(|| format!("{:>12}", "...")),
        );
        let length = (u128::from(count) * BAR_WIDTH).div_ceil(most.into()) as usize;
        let (from, to, width) = (duration(from_ns), duration(to_ns), most.to_string().len());
        lines.push(format!(
            "{from:>8} to {to:>8}  {count:width$}  {}",
            "#".repeat(length)
        ));
    }
    lines
}
