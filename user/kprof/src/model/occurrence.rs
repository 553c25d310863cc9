// SPDX-License-Identifier: MIT OR Apache-2.0
//! Intervals that are kept singly: the slowest, and those that have not ended.

use super::image::Location;
use super::probe::Probe;
use super::table::{Row, Table};

/// What an occurrence has besides its row.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Moment {
    /// From its run's start; 0 if it began before a reset.
    pub start_ns: u64,
    /// Its time is then its age, and its stack is all of the task's, with no leaf before it.
    pub is_unfinished: bool,
    /// The places and weights of the samples that were taken during it.
    pub inside: Vec<(Location, u64)>,
    /// Whether some of those are missing.
    pub is_partial: bool,
}

/// Each is a row that counts one interval. Those that have ended are also in the run's own table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Occurrences {
    table: Table,
    moments: Vec<Moment>,
}

impl Default for Occurrences {
    fn default() -> Self {
        Self {
            table: Probe::Intervals { stacks: true }.table(),
            moments: Vec::new(),
        }
    }
}

impl Occurrences {
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// By the index of their row.
    pub fn moments(&self) -> &[Moment] {
        &self.moments
    }

    pub fn iter(&self) -> impl Iterator<Item = (Row, &Moment)> {
        self.table.rows().zip(&self.moments)
    }

    pub fn push(&mut self, row: &Row, moment: Moment) {
        self.table.push(row);
        self.moments.push(moment);
    }
}

impl FromIterator<(Row, Moment)> for Occurrences {
    fn from_iter<I: IntoIterator<Item = (Row, Moment)>>(all: I) -> Self {
        let mut list = Self::default();
        all.into_iter()
            .for_each(|(row, moment)| list.push(&row, moment));
        list
    }
}
