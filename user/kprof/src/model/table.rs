// SPDX-License-Identifier: MIT OR Apache-2.0
//! The one layout of everything that is counted. A table says which keys and values it has, and
//! views ask it rather than the run's mode.

use super::image::Location;
use super::stack::StackId;
use super::tag::TagId;
use super::task::{Context, TaskId};
use crate::util::Column;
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
    Tag,
}

impl Dimension {
    const COUNT: usize = Self::Tag as usize + 1;
}

/// What a table's rows add up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// In units of the period.
    Samples,
    /// The same, for a run's events after the first. They have a table of their own, so that
    /// nothing takes them for the first's.
    OtherSamples,
    /// How many samples there really were.
    Interrupts,
    Calls,
    /// Times that a task left the CPU and has since come back.
    Switches,
    /// Until the task was woken; 0 when it was preempted.
    AsleepNs,
    /// From then until it ran.
    WaitingNs,
    /// Calls, waits, sections or runs of work that were timed.
    Intervals,
    TotalNs,
    /// The longest interval, or time off the CPU.
    MaxNs,
    /// The intervals whose delay from queueing is known.
    Delayed,
    DelayNs,
    MaxDelayNs,
}

impl Metric {
    pub const ALL: [Self; 13] = [
        Self::Samples,
        Self::OtherSamples,
        Self::Interrupts,
        Self::Calls,
        Self::Switches,
        Self::AsleepNs,
        Self::WaitingNs,
        Self::Intervals,
        Self::TotalNs,
        Self::MaxNs,
        Self::Delayed,
        Self::DelayNs,
        Self::MaxDelayNs,
    ];
    pub const OF_INTERVALS: [Self; 6] = [
        Self::Intervals,
        Self::TotalNs,
        Self::MaxNs,
        Self::Delayed,
        Self::DelayNs,
        Self::MaxDelayNs,
    ];
    /// The parts of a task's time off the CPU.
    pub const OFF_CPU: &[Self] = &[Self::AsleepNs, Self::WaitingNs];

    /// Whether two rows together have the larger of their numbers, rather than the sum.
    #[inline(always)]
    pub fn is_maximum(self) -> bool {
        matches!(self, Self::MaxNs | Self::MaxDelayNs)
    }

    /// Those that add up.
    pub fn sums() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|metric| !metric.is_maximum())
    }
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

impl Values {
    /// In the place of a maximum. Whatever it is added to has none either.
    pub const UNKNOWN: u64 = u64::MAX;

    /// Takes in another row's number for one metric.
    #[inline(always)]
    pub fn add(&mut self, metric: Metric, number: u64) {
        self[metric] = match metric.is_maximum() {
            true => self[metric].max(number),
            false => self[metric] + number,
        };
    }

    /// Mends the maxima of what is left after a subtraction. `has_grown` says that the longest is new.
    ///
    /// Intervals are in buckets, so an older one's length is near enough. Sleeps are not.
    pub(super) fn cap_maxima(&mut self, has_grown: bool) {
        self[Metric::MaxNs] = match self[Metric::Switches] {
            0 => self[Metric::MaxNs].min(self[Metric::TotalNs]),
            1 => self[Metric::AsleepNs].saturating_add(self[Metric::WaitingNs]),
            _ if has_grown => self[Metric::MaxNs],
            _ => Self::UNKNOWN,
        };
        self[Metric::MaxDelayNs] = self[Metric::MaxDelayNs].min(self[Metric::DelayNs]);
    }
}

impl AddAssign for Values {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        for metric in Metric::ALL {
            self.add(metric, other[metric]);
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
    /// Of the run's time axis; 0 if it has none. An interval is in the slice in which it ended.
    pub slice: u32,
    pub tag: TagId,
    pub values: Values,
}

impl Row {
    /// The `cpu` of a row into which those of several CPUs have been folded.
    pub const FOLDED_CPU: u16 = crate::abi::KPROF_FOLDED_CPU as u16;

    /// In the order of [`Dimension`].
    #[inline(always)]
    fn keys(&self) -> [u64; Dimension::COUNT] {
        [
            self.location.0,
            self.caller.0,
            self.stack.0.into(),
            self.task.0.into(),
            self.cpu.into(),
            self.context.0.into(),
            self.event.into(),
            self.slice.into(),
            self.tag.0.into(),
        ]
    }

    /// The numbers that `key` gives came from [`Row::keys`], so they fit.
    #[inline(always)]
    fn from_keys(key: impl Fn(Dimension) -> u64, values: Values) -> Self {
        Self {
            location: Location(key(Dimension::Location)),
            caller: Location(key(Dimension::Caller)),
            stack: StackId(key(Dimension::Stack) as u32),
            task: TaskId(key(Dimension::Task) as u32),
            cpu: key(Dimension::Cpu) as u16,
            context: Context(key(Dimension::Context) as u8),
            event: key(Dimension::Event) as u8,
            slice: key(Dimension::Slice) as u32,
            tag: TagId(key(Dimension::Tag) as u32),
            values,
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
    /// By [`Dimension`]; `None` for those that it does not have.
    keys: [Option<Column>; Dimension::COUNT],
    /// By [`Metric`], likewise.
    values: [Option<Column>; Metric::ALL.len()],
    count: Metric,
}

impl Table {
    /// The first of `metrics` is the one that counts what happened.
    pub fn new(dimensions: &[Dimension], metrics: &[Metric]) -> Self {
        let has = |index| {
            dimensions
                .iter()
                .any(|&dimension| dimension as usize == index)
        };
        Self {
            len: 0,
            keys: std::array::from_fn(|index| has(index).then(Column::default)),
            values: Metric::ALL.map(|metric| metrics.contains(&metric).then(Column::default)),
            count: metrics[0],
        }
    }

    /// A table with the same columns and other rows.
    pub fn with_rows(&self, rows: impl IntoIterator<Item = Row>) -> Self {
        let emptied = |column: &Option<Column>| column.as_ref().map(|_| Column::default());
        let mut table = Self {
            len: 0,
            keys: self.keys.each_ref().map(emptied),
            values: self.values.each_ref().map(emptied),
            count: self.count,
        };
        rows.into_iter().for_each(|row| table.push(&row));
        table
    }

    pub fn has(&self, dimension: Dimension) -> bool {
        self.keys[dimension as usize].is_some()
    }

    pub fn measures(&self, metric: Metric) -> bool {
        self.values[metric as usize].is_some()
    }

    pub fn metrics(&self) -> impl Iterator<Item = Metric> {
        Metric::ALL
            .into_iter()
            .filter(|&metric| self.measures(metric))
    }

    /// The metric that counts what happened: samples, calls, switches or intervals.
    pub fn count(&self) -> Metric {
        self.count
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Adds a row, without whatever this table has no column for.
    #[inline]
    pub fn push(&mut self, row: &Row) {
        self.len += 1;
        for (column, key) in self.keys.iter_mut().zip(row.keys()) {
            column.iter_mut().for_each(|column| column.push(key));
        }
        for (column, value) in self.values.iter_mut().zip(row.values.0) {
            column.iter_mut().for_each(|column| column.push(value));
        }
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> Row {
        assert!(index < self.len, "no such row");
        let mut values = Values::default();
        for (value, column) in values.0.iter_mut().zip(&self.values) {
            *value = number(column, index);
        }
        Row {
            values,
            ..self.keys_at(index)
        }
    }

    /// A row without its values. A loop over millions of these reads only the keys that it uses.
    #[inline(always)]
    pub fn keys_at(&self, index: usize) -> Row {
        Row::from_keys(
            #[inline(always)]
            |dimension| number(&self.keys[dimension as usize], index),
            Values::default(),
        )
    }

    #[inline(always)]
    pub fn value_at(&self, index: usize, metric: Metric) -> u64 {
        number(&self.values[metric as usize], index)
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
        self.keys[dimension as usize].iter().flat_map(Column::iter)
    }

    /// The largest of them; 0 if there is none.
    pub(crate) fn largest(&self, dimension: Dimension) -> u64 {
        self.keys[dimension as usize]
            .as_ref()
            .map_or(0, |column| column.fold(0, u64::max))
    }

    /// In 128 bits, which cannot overflow.
    pub(super) fn wide_sum(&self, metric: Metric) -> u128 {
        let add = |sum, number| sum + u128::from(number);
        self.values[metric as usize]
            .as_ref()
            .map_or(0, |column| column.fold(0, add))
    }

    /// Of a maximum, the largest.
    pub fn sum(&self, metric: Metric) -> u64 {
        match &self.values[metric as usize] {
            Some(column) if metric.is_maximum() => column.fold(0, u64::max),
            Some(column) => column.fold(0, u64::wrapping_add),
            None => 0,
        }
    }

    /// The sums of all rows.
    pub fn totals(&self) -> Values {
        Values(Metric::ALL.map(|metric| self.sum(metric)))
    }
}

#[inline(always)]
fn number(column: &Option<Column>, index: usize) -> u64 {
    match column {
        Some(column) => column.get_or_zero(index),
        None => 0,
    }
}
