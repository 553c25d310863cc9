// SPDX-License-Identifier: GPL-2.0

//! Making a recorder's trace: by kprof's own walk where that can, and else by the kernel's.

use super::Recorder;
use crate::image::frame::Frame;
use crate::image::location::Location;
use crate::plan::flags::Flag;
use crate::sys::context::IrqsOff;
use crate::sys::interrupt::Interrupt;
use crate::sys::task::Task;
use crate::sys::unwind::Walk;
use crate::sys::user_mode;
use crate::table::locate::{beside_core, locate};
use crate::table::rules::{gap_at, look_up};
use crate::unwind::{switch, user};
use crate::util::abi::KPROF_STACK_TOO_DEEP;
use crate::util::math::add;

impl Recorder {
    /// Walks the callers of a sample in user mode, and gives their number in the table.
    #[inline(never)]
    pub(super) fn user_stack(&mut self, irqs_off: &IrqsOff) -> u16 {
        let Some(entry) = user_mode::entry(Task::current(irqs_off)) else {
            return 0;
        };
        let (stacks, trace) = (&mut self.table.stacks, &mut self.trace);
        user::walk(trace, entry, |at| user_mode::read(irqs_off, at));
        stacks.intern(trace.hash(), trace.frames(), trace.end())
    }

    /// Has the trace of kernel code, whose stack pointer is `sp`, go on into the current program.
    #[inline(never)]
    fn add_user_frames(&mut self, irqs_off: &IrqsOff, sp: u64) {
        let current = Task::current(irqs_off);
        let entry = user_mode::entry(current);
        if let Some(entry) = entry.filter(|_| self.unwinder.has_user_registers(current, sp)) {
            user::extend(&mut self.trace, entry, |at| user_mode::read(irqs_off, at));
        }
    }

    /// Puts the callers of a frame of the current task into the trace.
    #[inline(always)]
    pub(super) fn walk_from(&mut self, irqs_off: &IrqsOff, current: Task<'_>, frame: Frame) {
        let map = &*self.map;
        let look_up = move |pc| look_up(map, pc);
        let walked = self.unwinder.fast(frame, current, look_up, &mut self.trace);
        if walked.is_none() || self.flags.contains(Flag::CheckUnwind) {
            self.ask_unwinder(irqs_off, frame, walked.is_some());
        }
        if self.flags.contains(Flag::UserStacks) {
            self.add_user_frames(irqs_off, frame.sp);
        }
    }

    /// Has the kernel's unwinder make the trace, or check it if `is_walked`.
    #[inline(never)]
    fn ask_unwinder(&mut self, irqs_off: &IrqsOff, frame: Frame, is_walked: bool) {
        let mut walk = Walk::of_frame(irqs_off, frame);
        if is_walked {
            self.compare(&mut walk);
        } else {
            add(&mut self.table.tally.unwind_fallbacks, 1);
            self.follow(irqs_off, frame, &mut walk);
        }
    }

    /// Walks the interrupted stack, and gives its number in the table.
    #[inline(never)]
    pub(super) fn stack(
        &mut self,
        interrupt: Interrupt<'_>,
        current: Task<'_>,
        weight: u64,
    ) -> u16 {
        let map = &*self.map;
        let look_up = move |pc| look_up(map, pc);
        let walked = self
            .unwinder
            .fast(interrupt.frame(), current, look_up, &mut self.trace);
        if walked.is_none() {
            add(&mut self.table.tally.unwind_fallbacks, 1);
            self.walk_slowly(interrupt);
        } else if self.flags.contains(Flag::CheckUnwind) {
            self.check(interrupt);
        }
        if self.watch.is_some() || self.flags.contains(Flag::UserStacks) {
            self.after_walk(interrupt, weight);
        }
        self.table
            .stacks
            .intern(self.trace.hash(), self.trace.frames(), self.trace.end())
    }

    /// What only some runs do with a trace. A section with interrupts off gets its user frames as
    /// it ends, so the watch sees the kernel's alone.
    #[inline(never)]
    fn after_walk(&mut self, interrupt: Interrupt<'_>, weight: u64) {
        let (irqs_off, Frame { ip, sp, .. }) = (interrupt.irqs_off(), interrupt.frame());
        if let Some(watch) = &self.watch {
            let location = locate(irqs_off, &self.map, &mut self.table.generated, ip);
            watch.see(interrupt, location, &self.trace, weight);
        }
        if self.flags.contains(Flag::UserStacks) {
            self.add_user_frames(irqs_off, sp);
        }
    }

    #[inline(never)]
    fn walk_slowly(&mut self, interrupt: Interrupt<'_>) {
        let frame = interrupt.frame();
        let mut walk = Walk::of_interrupt(interrupt, gap_at(&self.map, frame.ip));
        self.follow(interrupt.irqs_off(), frame, &mut walk);
    }

    /// Makes the trace from a walk that has just begun at `start`.
    fn follow<'a>(&mut self, irqs_off: &'a IrqsOff, start: Frame, walk: &mut Walk<'a>) {
        let map = &*self.map;
        let mut room = [Location(0); switch::MAX_CALLERS];
        let mut inner: &[Location] = &[];
        if walk.is_broken() {
            if let Some(across) = switch::cross(irqs_off, start, |pc| look_up(map, pc), &mut room) {
                (inner, *walk) = across;
            }
        }
        let locate = |pc| locate(irqs_off, map, &mut self.table.generated, pc);
        self.unwinder
            .finish(inner, walk, |pc| gap_at(map, pc), locate, &mut self.trace);
    }

    #[inline(never)]
    fn check(&mut self, interrupt: Interrupt<'_>) {
        let gap = gap_at(&self.map, interrupt.frame().ip);
        self.compare(&mut Walk::of_interrupt(interrupt, gap));
    }

    /// Compares the trace with what the kernel's unwinder makes of the same stack.
    fn compare(&mut self, walk: &mut Walk<'_>) {
        let map = &*self.map;
        let locate = |pc| match map.find(pc) {
            Some((location, _)) => Some(location),
            None => beside_core(map, pc),
        };
        let mut next = || walk.next(|pc| gap_at(map, pc)).map(locate);
        let same_frames = self
            .trace
            .frames()
            .iter()
            .all(|&frame| next() == Ok(Some(frame)));
        let same_end = next().err().unwrap_or(KPROF_STACK_TOO_DEEP) == u32::from(self.trace.end());
        add(&mut self.table.tally.unwind_checked, 1);
        add(
            &mut self.table.tally.unwind_mismatches,
            (!(same_frames && same_end)).into(),
        );
    }
}
