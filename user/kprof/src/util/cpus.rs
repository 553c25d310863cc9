// SPDX-License-Identifier: MIT OR Apache-2.0
//! Lists of CPUs, as text.

use crate::abi::KPROF_MAX_CPUS;

/// The ids in a list such as `0-3,8`, in order; none for `all`.
pub fn parse(list: &str) -> Result<Vec<u32>, String> {
    if list == "all" {
        return Ok(Vec::new());
    }
    let mut ids = std::collections::BTreeSet::new();
    for range in list.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        match (first.trim().parse::<u32>(), last.trim().parse::<u32>()) {
            (_, Ok(last @ KPROF_MAX_CPUS..)) => {
                return Err(format!("there is no CPU {last}"));
            }
            (Ok(first), Ok(last)) if first <= last => ids.extend(first..=last),
            _ => return Err("give `all`, or ids and ranges such as 0-3,8".into()),
        }
    }
    Ok(ids.into_iter().collect())
}

/// CPU ids as `-C` takes them, such as `0-3,8`.
pub fn list(cpus: &[u32]) -> String {
    let ranges = cpus.chunk_by(|a, b| a.checked_add(1) == Some(*b));
    let ranges = ranges.map(|range| match range {
        [first, .., last] => format!("{first}-{last}"),
        _ => range[0].to_string(),
    });
    ranges.collect::<Vec<_>>().join(",")
}
