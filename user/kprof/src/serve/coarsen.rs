// SPDX-License-Identifier: MIT OR Apache-2.0
//! Makes a capture's rows fewer and keeps every sample: the coldest rows give up one detail after
//! another, and those that are then alike become one.

use crate::model::{Capture, Image, Location, Row, Stack, StackEnd, StackId, TaskId, Values};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::collections::BTreeMap;

/// What a row can give up, in the order in which it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Detail {
    /// Its own and its callers' places within their functions.
    Address,
    Cpu,
    Stack,
    Process,
    Symbol,
}

impl Detail {
    pub const ALL: [Self; 5] = [
        Self::Address,
        Self::Cpu,
        Self::Stack,
        Self::Process,
        Self::Symbol,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Address => "address",
            Self::Cpu => "cpu",
            Self::Stack => "stack",
            Self::Process => "process",
            Self::Symbol => "symbol",
        }
    }
}

/// How many samples have given up each detail.
pub(super) type Losses = BTreeMap<Detail, u64>;

/// Leaves each table at most `most` rows, which must be at least twice the number of contexts.
pub(super) fn coarsen(capture: &Capture, most: usize) -> (Cow<'_, Capture>, Losses) {
    let mut losses = Losses::new();
    if capture.tables.iter().all(|table| table.len() <= most) {
        return (Cow::Borrowed(capture), losses);
    }
    let mut coarse = Coarse {
        capture: capture.clone(),
        stacks: FxHashMap::default(),
        folded: None,
    };
    for (index, table) in capture.tables.iter().enumerate() {
        let mut rows = FxHashMap::<Row, Values>::default();
        for row in table.rows() {
            let values = Values::default();
            *rows.entry(Row { values, ..row }).or_default() += row.values;
        }
        for detail in Detail::ALL {
            let count = |values: &Values| values[table.count()];
            let mut coldest = Vec::from_iter(rows.iter().map(|(&row, sum)| (count(sum), row)));
            coldest.sort_unstable();
            // However many cold rows there are, the hottest keep their stacks and names.
            let spared = if detail > Detail::Cpu { most / 2 } else { 0 };
            coldest.truncate(coldest.len().saturating_sub(spared));
            for (_, row) in coldest {
                if rows.len() <= most {
                    break;
                }
                let (values, mut plainer) = (rows.remove(&row).unwrap_or_default(), row);
                // A row that was spared so far may since have been overtaken by merged ones.
                for &detail in Detail::ALL.iter().take_while(|&&other| other <= detail) {
                    let next = coarse.without(detail, plainer);
                    if std::mem::replace(&mut plainer, next) != next {
                        *losses.entry(detail).or_default() += count(&values);
                    }
                }
                *rows.entry(plainer).or_default() += values;
            }
        }
        let rows = rows.into_iter().map(|(row, values)| Row { values, ..row });
        coarse.capture.tables[index] = table.with_rows(rows);
    }
    (Cow::Owned(coarse.capture), losses)
}

/// A capture that gains the stacks and the image that its plainer rows need.
struct Coarse {
    capture: Capture,
    /// Those whose frames are all entry points.
    stacks: FxHashMap<(Vec<Location>, StackEnd), StackId>,
    folded: Option<Location>,
}

impl Coarse {
    fn without(&mut self, detail: Detail, mut row: Row) -> Row {
        match detail {
            Detail::Address => {
                row.location = self.entry_point(row.location);
                row.stack = self.by_function(row.stack);
            }
            Detail::Cpu => row.cpu = Row::FOLDED_CPU,
            Detail::Stack => row.stack = StackId::NONE,
            Detail::Process => row.task = TaskId::NONE,
            Detail::Symbol => {
                let add = || Location::new(self.capture.add_image(Image::folded()), 0);
                row.location = *self.folded.get_or_insert_with(add);
            }
        }
        row
    }

    fn entry_point(&self, at: Location) -> Location {
        let image = self.capture.image(at.image());
        let symbol = image
            .symbol_at(at.offset())
            .map(|index| &image.symbols[index]);
        symbol.map_or(at, |symbol| Location::new(at.image(), symbol.offset))
    }

    fn by_function(&mut self, id: StackId) -> StackId {
        if id == StackId::NONE {
            return id;
        }
        let callers = self.capture.callers(id).iter();
        let callers = Vec::from_iter(callers.map(|&at| self.entry_point(at)));
        let (stack, is_plain) = (*self.capture.stack(id), callers == self.capture.callers(id));
        let Capture { stacks, frames, .. } = &mut self.capture;
        let known = self.stacks.entry((callers, stack.end));
        *known.or_insert_with_key(|(callers, _)| {
            if is_plain {
                return id;
            }
            let first_frame = frames.len() as u32;
            stacks.push(Stack {
                first_frame,
                ..stack
            });
            frames.extend(callers);
            StackId(stacks.len() as u32 - 1)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Builder, Metric, Mode};
    use crate::query::Profile;

    /// One hot row, and a cold one for each of 2 addresses, 4 CPUs, 5 callers, 3 processes and
    /// 150 functions.
    fn busy_machine() -> Capture {
        let mut builder = Builder::new(Mode::Backtrace);
        for pid in 1..=3 {
            builder.task(pid, &format!("process{pid}"));
            for n in 0..2 * 4 * 5 * 150 {
                let (address, caller) = (1 + n % 2, n / 8 % 5);
                let chain = [
                    format!("caller{caller}+{address}"),
                    format!("f{}+9", n / 40),
                ];
                builder.sample(&[&chain[0], &chain[1]], 1).cpu = n / 2 % 4;
            }
        }
        builder.sample(&["hot_caller+5", "hot+7"], 5000);
        builder.finish()
    }

    /// The samples of each function: its own, and those under it.
    fn totals(capture: &Capture) -> BTreeMap<String, [u64; 2]> {
        let (profile, mut totals) = (Profile::new(capture), BTreeMap::<_, [u64; 2]>::new());
        for row in capture.tables[0].rows() {
            let callers = profile.callers(row.stack).map(|id| (id, 1));
            for (id, column) in callers.chain([(profile.leaf(&row), 0)]) {
                let name = profile.function(id).name.clone();
                totals.entry(name).or_default()[column] += row.values[Metric::Samples];
            }
        }
        totals
    }

    #[test]
    fn gives_up_no_more_than_it_must_and_keeps_the_totals() {
        let capture = busy_machine();
        let truth = totals(&capture);
        for (most, details) in [
            (18_001, 0),
            (16_000, 1),
            (3000, 2),
            (1000, 3),
            (350, 4),
            (100, 5),
        ] {
            let (coarse, losses) = coarsen(&capture, most);
            coarse.check().unwrap();
            assert_eq!(coarse.tables[0].len(), most);
            assert_eq!(coarse.samples(), capture.samples());
            assert!(
                losses.keys().eq(&Detail::ALL[..details]),
                "{most}: {losses:?}"
            );

            let totals = totals(&coarse);
            assert_eq!(
                (totals["hot"], totals["hot_caller"]),
                ([5000, 0], [0, 5000])
            );
            let lost = |detail| losses.get(&detail).copied().unwrap_or(0);
            let missing = |column: usize| {
                let kept = |name| totals.get(name).map_or(0, |sums| sums[column]);
                truth
                    .iter()
                    .map(|(name, sums)| sums[column] - kept(name))
                    .sum::<u64>()
            };
            assert_eq!(missing(0), lost(Detail::Symbol), "{most}");
            assert_eq!(missing(1), lost(Detail::Stack), "{most}");
        }
    }
}
