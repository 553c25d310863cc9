// SPDX-License-Identifier: GPL-2.0

//! The probes of each mode. Nothing else in the module knows what a mode means.

use super::probe::ProbeKind;
use super::{calls, sample, sleeps};
use crate::failure::{failure, Outcome};
use crate::util::abi::{
    KPROF_MODE_ANNOTATED, KPROF_MODE_BACKTRACE, KPROF_MODE_CALL_COUNT, KPROF_MODE_CALL_GRAPH,
    KPROF_MODE_PC, KPROF_MODE_SCHED,
};

const PRESETS: &[(u32, &[ProbeKind])] = &[
    (KPROF_MODE_PC, &[sample::FLAT]),
    (KPROF_MODE_BACKTRACE, &[sample::WITH_STACKS]),
    (KPROF_MODE_CALL_COUNT, &[calls::FLAT]),
    (KPROF_MODE_CALL_GRAPH, &[calls::WITH_CALLERS]),
    (KPROF_MODE_ANNOTATED, &[sample::FLAT, calls::WITH_CALLERS]),
    (KPROF_MODE_SCHED, &[sleeps::SLEEPS]),
];

/// The probes of an `enum kprof_mode`, in the order in which they start.
pub(crate) fn expand(mode: u32) -> Outcome<&'static [ProbeKind]> {
    let preset = PRESETS.iter().find(|&&(known, _)| known == mode);
    preset.map(|&(_, probes)| probes).ok_or_else(|| {
        failure!(
            Invalid,
            "unknown mode {mode}; load the module that came with the tools"
        )
    })
}
