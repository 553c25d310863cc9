// SPDX-License-Identifier: GPL-2.0

//! The processes that one CPU's table has seen.

use super::table::{Detail, Load};
use crate::abi::kprof_task;
use crate::plain::{mix, slot, Block, Plain};
use crate::sys::mem::NoMemory;

#[derive(Clone, Copy)]
#[repr(C)]
struct Slot {
    task: kprof_task,
    used: u64,
}

// SAFETY: Two plain fields that fill 32 bytes.
unsafe impl Plain for Slot {}

pub(crate) struct Tasks {
    slots: Block<Slot>,
    load: Load,
}

impl Tasks {
    pub(crate) fn within(bytes: usize) -> Result<Self, NoMemory> {
        let slots = Block::<Slot>::within(bytes.min(Detail::MAX_TASKS / 2 * size_of::<Slot>()))?;
        Ok(Self {
            load: Load::empty(slots.len()),
            slots,
        })
    }

    /// A number for `task` that is not 0, or 0 if there is no room.
    pub(crate) fn intern(&mut self, task: &kprof_task) -> u16 {
        let mut index = slot(mix(0, task.pid.into()));
        loop {
            index = self.slots.wrap(index);
            let number = index.wrapping_add(1);
            let slot = self.slots.at(index);
            if slot.used == 0 {
                if !self.load.take(1, 14) {
                    return 0;
                }
                *slot = Slot {
                    task: *task,
                    used: 1,
                };
            }
            if slot.task.pid == task.pid && slot.task.name == task.name {
                return number as u16;
            }
            index = number;
        }
    }

    pub(crate) fn get(&self, number: u16) -> Option<&kprof_task> {
        Some(&self.slots.get(usize::from(number).checked_sub(1)?)?.task)
    }

    pub(crate) fn is_crowded(&self) -> bool {
        self.load.is_half()
    }

    pub(crate) fn clear(&mut self) {
        if self.load.used() != 0 {
            self.slots.clear();
            self.load.clear();
        }
    }

    pub(crate) fn memory(&self) -> &[u8] {
        self.slots.memory()
    }
}
