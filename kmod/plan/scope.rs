// SPDX-License-Identifier: GPL-2.0

//! The CPUs and the targets that a run is limited to.

use crate::failure::{failure, Outcome};
use crate::util::abi::{kprof_target, KPROF_MAX_CPUS, KPROF_MAX_TARGETS};
use crate::util::plain::Plain;

/// The CPUs that a run covers.
pub(crate) struct CpuSet<'a>(pub(crate) &'a [u64]);

impl CpuSet<'_> {
    /// The CPUs that were named. There are none when the run covers all.
    pub(crate) fn named(&self) -> impl Iterator<Item = u32> + '_ {
        (0..KPROF_MAX_CPUS).filter(|&cpu| self.names(cpu))
    }

    fn names(&self, cpu: u32) -> bool {
        self.0
            .get(cpu as usize / 64)
            .is_some_and(|word| (word >> (cpu % 64)) & 1 != 0)
    }

    pub(crate) fn covers(&self, cpu: u32) -> bool {
        self.names(cpu) || self.covers_all()
    }

    pub(crate) fn covers_all(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }
}

/// The targets that a request names, once its other bytes are known to be zero.
pub(crate) fn checked_targets<'a>(
    count: u32,
    reserved: &[u32],
    all: &'a [kprof_target],
) -> Outcome<&'a [kprof_target]> {
    let Some((targets, unused)) = all.split_at_checked(count as usize) else {
        return Err(failure!(Invalid, "{count} targets are too many; name at most {KPROF_MAX_TARGETS}, or a cgroup that holds them"));
    };
    if reserved.iter().any(|&word| word != 0) || targets.iter().any(|target| target.reserved != 0) {
        return Err(failure!(
            Invalid,
            "unknown settings for targets; load the module that came with the tools"
        ));
    }
    if unused
        .iter()
        .any(|target| target.bytes() != kprof_target::ZERO.bytes())
    {
        return Err(failure!(
            Invalid,
            "there are more targets than their count of {count}; count them all, and zero the rest"
        ));
    }
    Ok(targets)
}
