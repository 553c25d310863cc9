// SPDX-License-Identifier: MIT OR Apache-2.0
//! The one layout of everything that is counted. A table says which keys and values it has, and
//! views ask it rather than the run's mode.

use super::column::Column;
use super::image::Location;
use super::stack::StackId;
use super::task::{Context, TaskId};
use std::ops::{AddAssign, Index, IndexMut};

/// What a table's rows can differ by. Each is a field of [`Row`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dimension {
    Location,
    Caller,
    Stack,
    Task,
    Cpu,
    Context,
    Event,
    Slice,
}

/// What a table's rows add up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// In units of the period.
    Samples,
    /// How many samples there really were.
    Interrupts,
    Calls,
    /// Times that a task left the CPU and has since come back.
    Switches,
    /// Until the task was woken; 0 when it was preempted.
    AsleepNs,
    /// From then until it ran.
    WaitingNs,
}

impl Metric {
    pub const ALL: [Self; 6] = [
        Self::Samples,
        Self::Interrupts,
        Self::Calls,
        Self::Switches,
        Self::AsleepNs,
        Self::WaitingNs,
    ];
    /// The parts of a task's time off the CPU.
    pub const OFF_CPU: &[Self] = &[Self::AsleepNs, Self::WaitingNs];
}

/// A number for each metric.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Values([u64; Metric::ALL.len()]);

impl<const N: usize> From<[(Metric, u64); N]> for Values {
    fn from(pairs: [(Metric, u64); N]) -> Self {
        let mut values = Self::default();
        for (metric, number) in pairs {
            values[metric] = number;
        }
        values
    }
}

impl Index<Metric> for Values {
    type Output = u64;

    fn index(&self, metric: Metric) -> &u64 {
        &self.0[metric as usize]
    }
}

impl IndexMut<Metric> for Values {
    fn index_mut(&mut self, metric: Metric) -> &mut u64 {
        &mut self.0[metric as usize]
    }
}

impl AddAssign for Values {
    fn add_assign(&mut self, other: Self) {
        for (sum, number) in self.0.iter_mut().zip(other.0) {
            *sum += number;
        }
    }
}

impl std::iter::Sum for Values {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|values| sum += values);
        sum
    }
}

/// A row of any table. What its table does not have is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Row {
    /// The sampled instruction, a place in the called function, or where a task left the CPU.
    pub location: Location,
    /// Inside the instruction that made a counted call.
    pub caller: Location,
    pub stack: StackId,
    pub task: TaskId,
    pub cpu: u16,
    pub context: Context,
    /// An index into the settings' events.
    pub event: u8,
    /// Of time; 0 is the whole run.
    pub slice: u32,
    pub values: Values,
}

impl Row {
    fn key(&self, dimension: Dimension) -> u64 {
        match dimension {
            Dimension::Location => self.location.0,
            Dimension::Caller => self.caller.0,
            Dimension::Stack => self.stack.0.into(),
            Dimension::Task => self.task.0.into(),
            Dimension::Cpu => self.cpu.into(),
            Dimension::Context => self.context.0.into(),
            Dimension::Event => self.event.into(),
            Dimension::Slice => self.slice.into(),
        }
    }

    /// `key` came from [`Row::key`], so it fits.
    fn set_key(&mut self, dimension: Dimension, key: u64) {
        match dimension {
            Dimension::Location => self.location.0 = key,
            Dimension::Caller => self.caller.0 = key,
            Dimension::Stack => self.stack.0 = key as u32,
            Dimension::Task => self.task.0 = key as u32,
            Dimension::Cpu => self.cpu = key as u16,
            Dimension::Context => self.context.0 = key as u8,
            Dimension::Event => self.event = key as u8,
            Dimension::Slice => self.slice = key as u32,
        }
    }
}

/// What one probe counted, by column.
///
/// ```
/// use kprof::model::{Dimension, Metric, Row, Table};
///
/// let mut table = Table::new(&[Dimension::Cpu], &[Metric::Samples]);
/// let values = [(Metric::Samples, 7)].into();
/// table.push(&Row { cpu: 3, slice: 9, values, ..Row::default() });
/// assert_eq!((table.row(0).cpu, table.row(0).slice), (3, 0));
/// assert_eq!(table.sum(Metric::Samples), 7);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    len: usize,
    keys: Vec<(Dimension, Column)>,
    values: Vec<(Metric, Column)>,
}

impl Table {
    /// The first of `metrics` is the one that counts what happened.
    pub fn new(dimensions: &[Dimension], metrics: &[Metric]) -> Self {
        Self {
            len: 0,
            keys: dimensions.iter().map(|&d| (d, Column::default())).collect(),
            values: metrics.iter().map(|&m| (m, Column::default())).collect(),
        }
    }

    /// A table with the same columns and other rows.
    pub fn with_rows(&self, rows: impl IntoIterator<Item = Row>) -> Self {
        let dimensions = Vec::from_iter(self.keys.iter().map(|&(dimension, _)| dimension));
        let mut table = Self::new(&dimensions, &Vec::from_iter(self.metrics()));
        rows.into_iter().for_each(|row| table.push(&row));
        table
    }

    pub fn has(&self, dimension: Dimension) -> bool {
        self.keys.iter().any(|&(other, _)| other == dimension)
    }

    pub fn metrics(&self) -> impl Iterator<Item = Metric> {
        self.values.iter().map(|&(metric, _)| metric)
    }

    pub fn measures(&self, metric: Metric) -> bool {
        self.metrics().any(|other| other == metric)
    }

    /// The metric that counts what happened: samples, calls or switches.
    pub fn count(&self) -> Metric {
        self.values[0].0
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Adds a row, without whatever this table has no column for.
    pub fn push(&mut self, row: &Row) {
        self.len += 1;
        for (dimension, column) in &mut self.keys {
            column.push(row.key(*dimension));
        }
        for (metric, column) in &mut self.values {
            column.push(row.values[*metric]);
        }
    }

    #[inline]
    pub fn row(&self, index: usize) -> Row {
        let mut row = Row::default();
        for (dimension, column) in &self.keys {
            row.set_key(*dimension, column.get(index));
        }
        for (metric, column) in &self.values {
            row.values[*metric] = column.get(index);
        }
        row
    }

    pub fn rows(&self) -> impl Iterator<Item = Row> + Clone {
        (0..self.len).map(|index| self.row(index))
    }

    /// Changes each row, which is given with its index.
    pub fn update(&mut self, mut change: impl FnMut(usize, &mut Row)) {
        *self = self.with_rows(self.rows().enumerate().map(|(index, mut row)| {
            change(index, &mut row);
            row
        }));
    }

    /// One column's numbers; none if the table does not have it.
    pub(super) fn keys(&self, dimension: Dimension) -> impl Iterator<Item = u64> {
        let found = self.keys.iter().find(|&&(other, _)| other == dimension);
        found.into_iter().flat_map(|(_, column)| column.iter())
    }

    /// Likewise.
    pub(super) fn values(&self, metric: Metric) -> impl Iterator<Item = u64> {
        let found = self.values.iter().find(|&&(other, _)| other == metric);
        found.into_iter().flat_map(|(_, column)| column.iter())
    }

    pub fn sum(&self, metric: Metric) -> u64 {
        self.values(metric).sum()
    }

    /// The sums of all rows.
    pub fn totals(&self) -> Values {
        Metric::ALL.map(|metric| (metric, self.sum(metric))).into()
    }
}
