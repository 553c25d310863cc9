// SPDX-License-Identifier: MIT OR Apache-2.0
//! What the module says about a run.

use super::Settings;
use super::abi::*;
use serde::{Deserialize, Serialize};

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
}

impl Run {
    /// What profiling cost, in percent of the covered CPUs' time.
    pub fn cost_percent(&self) -> Option<f64> {
        let cpu_ns = self.duration_ns as f64 * f64::from(self.cpus);
        (cpu_ns > 0.0).then(|| 100.0 * self.books.cost_ns as f64 / cpu_ns)
    }
}
