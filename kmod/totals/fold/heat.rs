// SPDX-License-Identifier: GPL-2.0

//! Picking the hottest of many things, in two passes and without sorting them.

use crate::sys::mem::{List, NoMemory};

/// Values are told apart by their highest bit and this many more.
const FINE_BITS: u32 = 3;
const GRADES: usize = (u64::BITS as usize) << FINE_BITS;

/// How much something has counted.
#[derive(Clone, Copy, Default)]
pub(super) struct Heat {
    pub(super) ever: u64,
    /// The part that is new since the last fold, and half as much for each fold further back.
    pub(super) lately: u64,
}

impl Heat {
    pub(super) fn add(&mut self, other: Self) {
        self.ever = self.ever.saturating_add(other.ever);
        self.lately = self.lately.saturating_add(other.lately);
    }

    pub(super) fn times(self, other: Self) -> Self {
        Self {
            ever: self.ever.saturating_mul(other.ever),
            lately: self.lately.saturating_mul(other.lately),
        }
    }
}

/// A number that rises with the logarithm of `value`; `None` for 0, which is never picked.
fn grade(value: u64) -> Option<usize> {
    let highest = value.checked_ilog2()?;
    let fine = (value << value.leading_zeros() << 1) >> (u64::BITS - FINE_BITS);
    Some(((highest as usize) << FINE_BITS) | fine as usize)
}

/// The room that the things of each grade take.
pub(super) struct Ranking(List<usize>);

impl Ranking {
    pub(super) fn new() -> Result<Self, NoMemory> {
        List::filled(GRADES, 0).map(Self)
    }

    pub(super) fn add(&mut self, value: u64, size: usize) {
        if let Some(grade) = grade(value) {
            self.0[grade] += size;
        }
    }

    /// Ends the first pass, and leaves the ranking empty.
    pub(super) fn cut(&mut self, mut room: usize) -> Cut {
        let mut grade = GRADES - 1;
        while grade > 0 && self.0[grade] <= room {
            room -= self.0[grade];
            grade -= 1;
        }
        self.0.fill(0);
        Cut { grade, room }
    }
}

/// Admits all that is above a grade, and of that grade as much as there is room left for.
pub(super) struct Cut {
    grade: usize,
    room: usize,
}

impl Cut {
    pub(super) fn admits(&mut self, value: u64, size: usize) -> bool {
        match grade(value) {
            Some(grade) if grade == self.grade && size <= self.room => {
                self.room -= size;
                true
            }
            grade => grade > Some(self.grade),
        }
    }
}

/// Ranks things by both kinds of heat, so that neither an old hot spot nor a new one can crowd
/// the other out.
pub(super) struct HeatRanking {
    ever: Ranking,
    lately: Ranking,
}

impl HeatRanking {
    pub(super) fn new() -> Result<Self, NoMemory> {
        Ok(Self {
            ever: Ranking::new()?,
            lately: Ranking::new()?,
        })
    }

    pub(super) fn add(&mut self, heat: Heat) {
        self.ever.add(heat.ever, 1);
        self.lately.add(heat.lately, 1);
    }

    /// Picks `count` things by each kind.
    pub(super) fn cut(&mut self, count: usize) -> Hottest {
        Hottest {
            ever: self.ever.cut(count),
            lately: self.lately.cut(count),
        }
    }
}

pub(super) struct Hottest {
    ever: Cut,
    lately: Cut,
}

impl Hottest {
    pub(super) fn admits(&mut self, heat: Heat) -> bool {
        self.ever.admits(heat.ever, 1) | self.lately.admits(heat.lately, 1)
    }
}
