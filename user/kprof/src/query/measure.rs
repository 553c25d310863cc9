// SPDX-License-Identifier: MIT OR Apache-2.0
//! The one number of a row that a view sorts or draws by.

use super::error::Missing;
use crate::model::{Capture, Metric, Table, Timed, Values};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Samples,
    Calls,
    Switches,
    Asleep,
    Waiting,
    /// Both times together.
    OffCpu,
    /// How many were timed.
    Intervals,
    /// The time that they took.
    Spent,
    /// Their time from queueing until they began.
    Delay,
}

impl Measure {
    /// A table's usual measure is the first of these that it has.
    const BY_PREFERENCE: [Self; 4] = [Self::Samples, Self::Calls, Self::OffCpu, Self::Spent];

    fn metrics(self) -> &'static [Metric] {
        match self {
            Self::Samples => &[Metric::Samples],
            Self::Calls => &[Metric::Calls],
            Self::Switches => &[Metric::Switches],
            Self::Asleep => &[Metric::AsleepNs],
            Self::Waiting => &[Metric::WaitingNs],
            Self::OffCpu => Metric::OFF_CPU,
            Self::Intervals => &[Metric::Intervals],
            Self::Spent => &[Metric::TotalNs],
            Self::Delay => &[Metric::DelayNs],
        }
    }

    pub fn of(self, values: Values) -> u64 {
        self.metrics().iter().map(|&metric| values[metric]).sum()
    }

    pub fn is_in(self, table: &Table) -> bool {
        self.metrics().iter().all(|&metric| table.measures(metric))
    }

    /// `asked` if the table has it, or else the table's usual measure.
    pub fn for_table(table: &Table, asked: Option<Self>) -> Self {
        let mut candidates = asked.into_iter().chain(Self::BY_PREFERENCE);
        candidates
            .find(|measure| measure.is_in(table))
            .unwrap_or(Self::Samples)
    }

    /// Requires that one of the capture's tables has this measure.
    pub fn require(self, capture: &Capture, what: &str) -> Result<Self, Missing> {
        match self {
            Self::Delay if capture.timed() != Some(Timed::Work) => {
                Err(Missing::new(what, "delays", "record with --mode work"))
            }
            _ if capture.tables.iter().any(|table| self.is_in(table)) => Ok(self),
            Self::Samples => Err(Missing::samples(what)),
            Self::Intervals | Self::Spent => Err(Missing::intervals(what)),
            Self::Calls => Err(Missing::new(
                what,
                "counted calls",
                "record with --mode annotated",
            )),
            _ => Err(Missing::new(
                what,
                "times off the CPU",
                "record with --mode sched",
            )),
        }
    }

    /// Whether it is in nanoseconds, rather than a count.
    pub fn is_time(self) -> bool {
        matches!(
            self,
            Self::Asleep | Self::Waiting | Self::OffCpu | Self::Spent | Self::Delay
        )
    }

    /// What it measures, as in "12 ms asleep" and "3 calls".
    pub fn words(self) -> &'static str {
        match self {
            Self::Samples => "samples",
            Self::Calls => "calls",
            Self::Switches => "switches",
            Self::Asleep => "asleep",
            Self::Waiting => "waiting",
            Self::OffCpu => "off the CPU",
            Self::Intervals => "intervals",
            Self::Spent => "spent",
            Self::Delay => "delayed",
        }
    }

    /// The measure that is a table's count of what happened.
    pub fn count_of(table: &Table) -> Self {
        let counts = [Self::Switches, Self::Intervals];
        Self::for_table(table, counts.into_iter().find(|count| count.is_in(table)))
    }
}
