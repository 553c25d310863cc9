// SPDX-License-Identifier: MIT OR Apache-2.0
//! What the module says about a run.

use super::{Error, Event, EventKind, Settings, Source};
use crate::abi::*;
use crate::text;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Declares [`Books`] with the fields of `struct kprof_books`, each named once.
macro_rules! books {
    ($($field:ident),*) => {
        /// Where every sample and call went. `struct kprof_books` describes the fields.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Books {
            $(pub $field: u64,)*
        }

        impl Books {
            pub(crate) fn from_abi(books: &kprof_books) -> Self {
                Self { $($field: books.$field,)* }
            }

            /// Applies `operation` to each pair of fields, as in `a.zip(&b, u64::saturating_add)`.
            pub fn zip(&self, other: &Self, operation: impl Fn(u64, u64) -> u64) -> Self {
                Self { $($field: operation(self.$field, other.$field),)* }
            }
        }
    };
}

books!(
    interrupts,
    taken,
    recorded,
    filtered,
    lost,
    without_stack,
    without_task,
    without_name,
    calls,
    calls_filtered,
    calls_lost,
    cost_ns,
    disturbed,
    throttled,
    unwind_fallbacks,
    unwind_checked,
    unwind_mismatches
);

impl Books {
    /// Applies `operation` to the fields that are in units of the period.
    pub fn map_samples(&self, operation: impl Fn(u64) -> u64) -> Self {
        Self {
            taken: operation(self.taken),
            recorded: operation(self.recorded),
            filtered: operation(self.filtered),
            lost: operation(self.lost),
            without_stack: operation(self.without_stack),
            without_task: operation(self.without_task),
            without_name: operation(self.without_name),
            ..*self
        }
    }
}

/// What a sum of runs has beyond the facts of one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Merged {
    /// How many captures each source gave, by its name.
    pub sources: BTreeMap<String, u64>,
    /// The time of all CPUs of all runs.
    pub cpu_ms: u64,
    /// Whether the periods differed, so that the sum has a shorter one.
    pub rescaled: bool,
    /// Whether one rate stood for different periods, so that the sum has their mean.
    pub averaged: bool,
    /// The options that narrow a run, and that not all runs had alike.
    pub differing: BTreeSet<String>,
}

/// The facts of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub id: u64,
    pub resets: u64,
    /// Whether it was still going when these facts were read.
    pub running: bool,
    /// Time since the Unix epoch of the start, or of the last reset.
    pub started_ns: u64,
    /// Time spent running since then.
    pub duration_ns: u64,
    /// With the defaults and the source filled in.
    pub settings: Settings,
    /// Why the source is not `direct`, and what would change that.
    pub note: String,
    /// All CPUs together.
    pub books: Books,
    /// How many CPUs the run has covered.
    pub cpus: u32,
    /// How many it could not.
    pub cpus_failed: u32,
    /// Kernel memory of one CPU.
    pub table_bytes: u64,
    /// Kernel memory of the totals.
    pub totals_bytes: u64,
    /// Set in a sum of runs, whose durations are added up and whose `cpus` is the largest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged: Option<Merged>,
}

impl Run {
    /// What the run samples, if its mode takes samples.
    pub fn event(&self) -> Option<&Event> {
        (self.settings.events.first()).filter(|_| self.settings.mode.takes_samples())
    }

    /// The covered CPUs' time.
    pub fn cpu_ns(&self) -> f64 {
        match &self.merged {
            Some(merged) => merged.cpu_ms as f64 * 1e6,
            None => self.duration_ns as f64 * f64::from(self.cpus),
        }
    }

    /// What profiling cost, in percent of the covered CPUs' time.
    pub fn cost_percent(&self) -> Option<f64> {
        let cpu_ns = self.cpu_ns();
        (cpu_ns > 0.0).then(|| 100.0 * self.books.cost_ns as f64 / cpu_ns)
    }
}

/// The module's state.
#[derive(Clone, Debug)]
pub struct Status {
    /// `None` until the first run starts.
    pub run: Option<Run>,
    /// Bytes a bin of the /proc/profile view.
    pub step: u32,
    /// The running kernel's `_stext`.
    pub text_start: u64,
    pub text_size: u64,
}

impl Status {
    pub(super) fn from_abi(status: &kprof_status) -> Result<Self, Error> {
        let run = match status.state {
            KPROF_STATE_IDLE => None,
            state => Some(Run {
                id: status.run_id,
                resets: status.resets,
                running: state == KPROF_STATE_RUNNING,
                started_ns: status.started_ns,
                duration_ns: status.duration_ns,
                settings: Settings::from_abi(&status.config)
                    .ok_or(Error::Unreadable("an unknown source or mode"))?,
                note: text::from_field(&status.note),
                books: Books::from_abi(&status.books),
                cpus: status.cpus,
                cpus_failed: status.cpus_failed,
                table_bytes: status.table_bytes,
                totals_bytes: status.totals_bytes,
                merged: None,
            }),
        };
        Ok(Self {
            run,
            step: status.step,
            text_start: status.text_start,
            text_size: status.text_size,
        })
    }

    pub(super) fn holds_counters(&self) -> bool {
        (self.run.as_ref()).is_some_and(|run| run.running && run.settings.source == Source::Direct)
    }
}

/// What the machine and the module offer.
#[derive(Clone, Debug)]
pub struct Info {
    pub module_version: String,
    /// `None` if the CPU has no counters that kprof can use.
    pub pmu: Option<String>,
    pub counters: u32,
    pub counter_bits: u32,
    /// The named events that this CPU has.
    pub events: Vec<EventKind>,
    /// The module was built with its own `core`, and not on the kernel's Rust.
    pub is_standalone: bool,
    pub can_walk_orc: bool,
    pub can_count_calls: bool,
    pub can_trace_scheduler: bool,
    pub tsc_khz: u32,
    /// What `auto` would try first for cycles.
    pub auto_source: Source,
    /// Why that is not `direct`.
    pub note: String,
}

impl Info {
    pub(super) fn from_abi(info: &kprof_info) -> Self {
        Self {
            module_version: text::from_field(&info.version),
            pmu: match info.pmu {
                KPROF_PMU_NONE => None,
                KPROF_PMU_INTEL => Some(format!("Intel perfmon v{}", info.pmu_version)),
                KPROF_PMU_AMD_LEGACY => Some("AMD legacy".into()),
                KPROF_PMU_AMD_CORE => Some("AMD core".into()),
                KPROF_PMU_AMD_V2 => Some("AMD PerfMonV2".into()),
                other => Some(format!("PMU type {other}")),
            },
            counters: info.counters,
            counter_bits: info.counter_bits,
            events: (0..u32::BITS)
                .filter(|bit| info.events >> bit & 1 == 1)
                .filter_map(EventKind::from_abi)
                .collect(),
            is_standalone: info.features & KPROF_FEATURE_STANDALONE != 0,
            can_walk_orc: info.features & KPROF_FEATURE_ORC != 0,
            can_count_calls: info.features & KPROF_FEATURE_CALLS != 0,
            can_trace_scheduler: info.features & KPROF_FEATURE_SCHED != 0,
            tsc_khz: info.tsc_khz,
            auto_source: Source::from_abi(info.auto_source).unwrap_or_default(),
            note: text::from_field(&info.note),
        }
    }
}
