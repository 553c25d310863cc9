// SPDX-License-Identifier: GPL-2.0

//! Checks what a run is asked to do, and fills in the defaults.

pub(crate) mod event;

use crate::failure::{failure, Outcome};
use crate::pmu::event::Event;
use crate::pmu::model::Pmu;
use crate::util::abi::{
    kprof_config, kprof_event, kprof_target, KPROF_DEFAULT_BUDGET, KPROF_DEFAULT_TOTALS_KIB,
    KPROF_FLAG_BACKGROUND, KPROF_FLAG_CHECK_UNWIND, KPROF_FLAG_DESCENDANTS, KPROF_FLAG_REPLACE,
    KPROF_FLAG_RESUME, KPROF_FLAG_THREADS, KPROF_FLAG_USER, KPROF_FLAG_USER_ADDRESSES,
    KPROF_MAX_BUDGET, KPROF_MAX_CPUS, KPROF_MAX_TABLE_KIB, KPROF_MAX_TARGETS, KPROF_MAX_TOTALS_KIB,
    KPROF_MIN_TABLE_KIB, KPROF_MIN_TOTALS_KIB, KPROF_MODE_ANNOTATED, KPROF_MODE_BACKTRACE,
    KPROF_MODE_CALL_COUNT, KPROF_MODE_CALL_GRAPH, KPROF_MODE_PC, KPROF_MODE_SCHED,
    KPROF_SOURCE_AUTO, KPROF_SOURCE_TIMER, KPROF_TEXT_LEN,
};
use crate::util::plain::Plain;
use crate::util::text::until_nul;
use event::{check_event, choose_period};

const KNOWN_FLAGS: u32 = (KPROF_FLAG_THREADS << 1) - 1;

/// A configuration that has been checked, in the terms that the rest of the module asks in.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub(crate) flags: u32,
    pub(crate) mode: u32,
    pub(crate) event: Event,
    pub(crate) period: u64,
    pub(crate) budget_percent: u64,
    pub(crate) table_bytes: usize,
    pub(crate) totals_bytes: usize,
}

impl Plan {
    /// Checks every field of `config`, and writes the defaults back into it.
    #[inline(never)]
    pub(crate) fn new(config: &mut kprof_config, pmu: &Pmu, tsc_khz: u32) -> Outcome<Self> {
        check_shape(config)?;
        let event = check_event(&config.events[0], config.flags & KPROF_FLAG_USER != 0, pmu)?;
        let period = choose_period(&config.events[0], &event, tsc_khz)?;
        config.events[0] = kprof_event {
            select: event.select,
            period,
            kind: event.kind,
            ..config.events[0]
        };
        if event.counts_user() {
            config.flags |= KPROF_FLAG_USER;
        }

        let mut plan = Self {
            flags: config.flags,
            mode: config.mode,
            event,
            period,
            budget_percent: 0,
            table_bytes: 0,
            totals_bytes: 0,
        };
        plan.check_mode(config)?;
        let table_kib = if plan.has_stacks() { 4096 } else { 1024 };
        let budget = [1, KPROF_DEFAULT_BUDGET, KPROF_MAX_BUDGET];
        let table = [KPROF_MIN_TABLE_KIB, table_kib, KPROF_MAX_TABLE_KIB];
        let totals = [
            KPROF_MIN_TOTALS_KIB,
            KPROF_DEFAULT_TOTALS_KIB,
            KPROF_MAX_TOTALS_KIB,
        ];
        plan.budget_percent =
            bounded(&mut config.budget_percent, budget, "the budget", "%")? as u64;
        plan.table_bytes = bounded(&mut config.table_kib, table, "a CPU's table", "KiB")? << 10;
        plan.totals_bytes = bounded(&mut config.totals_kib, totals, "the totals", "KiB")? << 10;
        Ok(plan)
    }

    fn check_mode(&self, config: &kprof_config) -> Outcome {
        let complaint = if !self.counts_calls() && config.functions[0] != 0 {
            "a list of functions needs a mode that counts calls: call-count, call-graph or annotated"
        } else if !self.takes_samples() && config.source != KPROF_SOURCE_AUTO {
            "this mode takes no samples; leave the source out, or use pc, backtrace or annotated"
        } else if config.source == KPROF_SOURCE_TIMER && !self.event.is_cycles() {
            "a timer stands in only for cycles; ask for cycles, or for another source"
        } else if !self.takes_samples() && self.has(KPROF_FLAG_USER) {
            "this mode cannot see user mode; use pc, backtrace or annotated"
        } else if self.has(KPROF_FLAG_USER_ADDRESSES) && !self.has(KPROF_FLAG_USER) {
            "user-mode addresses need user-mode samples; ask for both"
        } else if self.has(KPROF_FLAG_DESCENDANTS) && config.pid == 0 {
            "keeping a process's descendants needs its PID"
        } else if self.has(KPROF_FLAG_CHECK_UNWIND) && self.mode != KPROF_MODE_BACKTRACE {
            "checking the unwinder needs the backtrace mode"
        } else if self.has(KPROF_FLAG_BACKGROUND)
            && self.has(KPROF_FLAG_REPLACE | KPROF_FLAG_RESUME)
        {
            "a background run neither replaces nor resumes another; drop one of the flags"
        } else {
            return Ok(());
        };
        Err(failure!(Invalid, "{complaint}"))
    }

    /// Whether any of `flags` is set.
    pub(crate) fn has(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    pub(crate) fn takes_samples(&self) -> bool {
        matches!(
            self.mode,
            KPROF_MODE_PC | KPROF_MODE_BACKTRACE | KPROF_MODE_ANNOTATED
        )
    }

    pub(crate) fn counts_calls(&self) -> bool {
        matches!(
            self.mode,
            KPROF_MODE_CALL_COUNT | KPROF_MODE_CALL_GRAPH | KPROF_MODE_ANNOTATED
        )
    }

    pub(crate) fn counts_sleeps(&self) -> bool {
        self.mode == KPROF_MODE_SCHED
    }

    pub(crate) fn has_stacks(&self) -> bool {
        matches!(self.mode, KPROF_MODE_BACKTRACE | KPROF_MODE_SCHED)
    }

    /// Whether counts made under the two plans may be added up.
    pub(crate) fn counts_like(&self, other: &Self) -> bool {
        (self.mode, self.event, self.period) == (other.mode, other.event, other.period)
            && self.has(KPROF_FLAG_THREADS) == other.has(KPROF_FLAG_THREADS)
    }
}

fn check_shape(config: &kprof_config) -> Outcome {
    let zero = |bytes: &[u8]| bytes.iter().all(|&byte| byte == 0);
    let functions = until_nul(&config.functions);
    if config.flags & !KNOWN_FLAGS != 0
        || config.reserved != [0; 9]
        || config.events[0].reserved != 0
    {
        Err(failure!(
            Invalid,
            "unknown flags or settings; load the module that came with the tools"
        ))
    } else if config.source > KPROF_SOURCE_TIMER {
        Err(failure!(
            Invalid,
            "unknown source {}; use auto, direct, shared or timer",
            config.source
        ))
    } else if config.mode > KPROF_MODE_SCHED {
        Err(failure!(
            Invalid,
            "unknown mode {}; load the module that came with the tools",
            config.mode
        ))
    } else if !config.events[1..].iter().all(|event| zero(event.bytes())) {
        Err(failure!(
            Invalid,
            "a run takes one event; make a run for each"
        ))
    } else if functions.len() == config.functions.len()
        || !zero(&config.functions[functions.len()..])
    {
        Err(failure!(
            Invalid,
            "the list of functions must be under {KPROF_TEXT_LEN} bytes, padded with NULs"
        ))
    } else {
        Ok(())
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

fn bounded(
    value: &mut u32,
    [least, default, most]: [u32; 3],
    what: &str,
    unit: &str,
) -> Outcome<usize> {
    if *value == 0 {
        *value = default;
    }
    if (least..=most).contains(value) {
        return Ok(*value as usize);
    }
    Err(failure!(
        Invalid,
        "{value} {unit} is out of range for {what}; use {least} to {most}"
    ))
}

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
        self.names(cpu) || self.0.iter().all(|&word| word == 0)
    }
}

/// The sources' names, in the order of `enum kprof_source`.
pub(crate) const SOURCE_NAMES: [&str; 4] = ["auto", "direct", "shared", "timer"];
