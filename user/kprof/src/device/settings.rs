// SPDX-License-Identifier: MIT OR Apache-2.0
//! What a run is asked to do.

use super::Lifetime;
use crate::abi::*;
use serde::{Deserialize, Serialize};
use zerocopy::FromZeros;

/// Declares an enum whose variants each have a number in the ABI and a name for users and files.
macro_rules! abi_enum {
    ($(#[$meta:meta])* $type:ident {
        $($(#[$variant_meta:meta])* $variant:ident = $number:ident, $name:literal;)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        pub enum $type {
            $($(#[$variant_meta])* #[serde(rename = $name)] $variant = $number as isize,)*
        }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|value| value.name() == name)
            }

            pub fn from_abi(number: u32) -> Option<Self> {
                Self::ALL.iter().copied().find(|&value| value as u32 == number)
            }
        }
    };
}

abi_enum! {
    /// What makes the samples.
    Source {
        #[default]
        Auto = KPROF_SOURCE_AUTO, "auto";
        Direct = KPROF_SOURCE_DIRECT, "direct";
        Shared = KPROF_SOURCE_SHARED, "shared";
        Timer = KPROF_SOURCE_TIMER, "timer";
        /// The mode takes no samples.
        None = KPROF_SOURCE_NONE, "none";
    }
}

impl Source {
    /// Those that take samples, best first.
    pub const SAMPLERS: [Self; 3] = [Self::Direct, Self::Shared, Self::Timer];
}

abi_enum! {
    /// What a run collects.
    Mode {
        #[default]
        Pc = KPROF_MODE_PC, "pc";
        Backtrace = KPROF_MODE_BACKTRACE, "backtrace";
        CallCount = KPROF_MODE_CALL_COUNT, "call-count";
        CallGraph = KPROF_MODE_CALL_GRAPH, "call-graph";
        Annotated = KPROF_MODE_ANNOTATED, "annotated";
        Sched = KPROF_MODE_SCHED, "sched";
    }
}

impl Mode {
    /// Whether the mode fills a capture's rows.
    pub fn takes_samples(self) -> bool {
        matches!(self, Self::Pc | Self::Backtrace | Self::Annotated)
    }

    /// Whether the mode fills a capture's arcs.
    pub fn counts_calls(self) -> bool {
        matches!(self, Self::CallCount | Self::CallGraph | Self::Annotated)
    }
}

abi_enum! {
    /// The events that the module knows by name on every vendor's CPUs.
    EventKind {
        #[default]
        Cycles = KPROF_EVENT_CYCLES, "cycles";
        Instructions = KPROF_EVENT_INSTRUCTIONS, "instructions";
        RefCycles = KPROF_EVENT_REF_CYCLES, "ref-cycles";
        CacheReferences = KPROF_EVENT_CACHE_REFERENCES, "cache-references";
        CacheMisses = KPROF_EVENT_CACHE_MISSES, "cache-misses";
        Branches = KPROF_EVENT_BRANCHES, "branches";
        BranchMisses = KPROF_EVENT_BRANCH_MISSES, "branch-misses";
        Raw = KPROF_EVENT_RAW, "raw";
    }
}

/// An event and how often to sample it. In a request, zeros ask for the module's defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Event {
    pub kind: EventKind,
    /// The event-select value.
    pub select: u64,
    /// Events a sample.
    pub period: u64,
    /// Samples a second, instead of a period.
    pub rate_hz: u32,
    /// A raw event's name in a vendor's table.
    pub label: Option<String>,
}

impl Event {
    /// The name that reports show, and that `-e` takes.
    pub fn name(&self) -> String {
        // The user, kernel, interrupt and enable bits, which perf's spelling leaves out.
        const CONTROL_BITS: u64 = 0x53_0000;
        match (&self.label, self.kind) {
            (Some(label), _) => label.clone(),
            (None, EventKind::Raw) => format!("r{:04x}", self.select & !CONTROL_BITS),
            (None, kind) => kind.name().into(),
        }
    }
}

/// A run's settings. In a request, zeros and empty lists ask for the module's defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub source: Source,
    pub mode: Mode,
    /// What a row's `event` indexes.
    pub events: Vec<Event>,
    pub cpus: Vec<u32>,
    /// The only process to keep.
    pub pid: Option<u32>,
    /// Keep the descendants of `pid` instead of that process.
    pub descendants: bool,
    /// Sample user mode too.
    pub user: bool,
    /// Keep the addresses of user-mode samples.
    pub user_addresses: bool,
    /// Comma-separated globs of the functions to count.
    pub functions: String,
    pub budget_percent: u32,
    pub table_kib: u32,
    pub totals_kib: u32,
    pub check_unwind: bool,
}

impl Settings {
    /// Also takes a status's settings, and asks for the same run again.
    pub(super) fn to_abi(&self, lifetime: Lifetime) -> Result<kprof_config, String> {
        let flags = [
            (lifetime.until_close, KPROF_FLAG_UNTIL_CLOSE),
            (lifetime.replace, KPROF_FLAG_REPLACE),
            (lifetime.resume, KPROF_FLAG_RESUME),
            (lifetime.background, KPROF_FLAG_BACKGROUND),
            (self.user, KPROF_FLAG_USER),
            (self.user_addresses, KPROF_FLAG_USER_ADDRESSES),
            (self.descendants, KPROF_FLAG_DESCENDANTS),
            (self.check_unwind, KPROF_FLAG_CHECK_UNWIND),
        ];
        let mut config = kprof_config {
            flags: flags.iter().filter(|flag| flag.0).map(|flag| flag.1).sum(),
            source: match self.source {
                Source::None => KPROF_SOURCE_AUTO,
                source => source as u32,
            },
            mode: self.mode as u32,
            pid: self.pid.unwrap_or(0),
            budget_percent: self.budget_percent,
            table_kib: self.table_kib,
            totals_kib: self.totals_kib,
            ..kprof_config::new_zeroed()
        };
        for (slot, event) in config.events.iter_mut().zip(&self.events) {
            slot.kind = event.kind as u32;
            if event.kind == EventKind::Raw {
                slot.select = event.select;
            }
            match event.period {
                0 => slot.rate_hz = event.rate_hz,
                period => slot.period = period,
            }
        }
        if self.functions.len() >= config.functions.len() {
            return Err(format!(
                "the list of functions is longer than {} bytes; shorten it with wildcards",
                config.functions.len() - 1
            ));
        }
        config.functions[..self.functions.len()].copy_from_slice(self.functions.as_bytes());
        for &cpu in &self.cpus {
            let word = config.cpus.get_mut(cpu as usize / 64);
            *word.ok_or_else(|| format!("there is no CPU {cpu}"))? |= 1 << (cpu % 64);
        }
        Ok(config)
    }

    pub(super) fn from_abi(config: &kprof_config) -> Option<Self> {
        let flag = |flag| config.flags & flag != 0;
        let events = config.events.iter().take_while(|event| event.period != 0);
        Some(Self {
            source: Source::from_abi(config.source)?,
            mode: Mode::from_abi(config.mode)?,
            events: events
                .map(|event| Event {
                    kind: EventKind::from_abi(event.kind).unwrap_or(EventKind::Raw),
                    select: event.select,
                    period: event.period,
                    rate_hz: event.rate_hz,
                    label: None,
                })
                .collect(),
            cpus: (0..KPROF_MAX_CPUS)
                .filter(|&cpu| config.cpus[cpu as usize / 64] >> (cpu % 64) & 1 == 1)
                .collect(),
            pid: (config.pid != 0).then_some(config.pid),
            descendants: flag(KPROF_FLAG_DESCENDANTS),
            user: flag(KPROF_FLAG_USER),
            user_addresses: flag(KPROF_FLAG_USER_ADDRESSES),
            functions: crate::text::from_field(&config.functions),
            budget_percent: config.budget_percent,
            table_kib: config.table_kib,
            totals_kib: config.totals_kib,
            check_unwind: flag(KPROF_FLAG_CHECK_UNWIND),
        })
    }
}
