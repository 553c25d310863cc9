// SPDX-License-Identifier: GPL-2.0

//! Walking a stack by ORC rules, with a cache of them.
//!
//! This follows only the common rules, and only within stacks whose bounds it is given. At
//! anything else it gives up, and the caller asks the kernel's unwinder instead.

use core::ops::Range;

use super::trace::{Frames, Trace};
use crate::image::frame::{Frame, Stack, REGS_BP, REGS_CS, REGS_IP, REGS_SP};
use crate::image::location::Location;
use crate::image::rule::{Base, Rule};
use crate::sys::block::Block;
use crate::sys::mem::{NoMemory, Node};
use crate::util::abi::{KPROF_STACK_ROOT, KPROF_STACK_TOO_DEEP};
use crate::util::hash::mix;
use crate::util::plain::Plain;

const UNKNOWN: u32 = 0;
const CALL_SP: u32 = 1;
const CALL_BP: u32 = 2;
const CALL_INDIRECT: u32 = 3;
const REGISTERS: u32 = 4;
const REGISTERS_EXACT: u32 = 5;
const END: u32 = 6;
const REALIGNED: u32 = 7;

/// A [`Rule`] and a location, laid out for the walk's inner loop.
#[derive(Clone, Copy)]
#[repr(C)]
struct Step {
    /// 1 more than the address that it is for, as a return address is.
    after: u64,
    location: Location,
    offset: i64,
    /// 0 if the frame pointer is unchanged.
    saved_bp: i32,
    kind: u32,
}

// SAFETY: Integers that fill 32 bytes.
unsafe impl Plain for Step {}

impl Step {
    fn new(pc: u64, found: Option<(Location, Rule)>) -> Self {
        let Some((location, rule)) = found else {
            return Self::ZERO;
        };
        let (kind, offset, saved_bp) = match rule {
            Rule::Call {
                base: Base::Sp,
                offset: ..8,
                ..
            }
            | Rule::Call {
                saved_bp: Some(0..),
                ..
            }
            | Rule::Missing => (UNKNOWN, 0, None),
            Rule::Call {
                base: Base::Sp,
                offset,
                saved_bp,
            } => (CALL_SP, offset, saved_bp),
            Rule::Call {
                base: Base::Bp,
                offset,
                saved_bp,
            } => (CALL_BP, offset, saved_bp),
            Rule::Call {
                base: Base::SpIndirect,
                offset,
                saved_bp,
            } => (CALL_INDIRECT, offset, saved_bp),
            Rule::Registers {
                offset,
                exact: false,
            } => (REGISTERS, offset, None),
            Rule::Registers {
                offset,
                exact: true,
            } => (REGISTERS_EXACT, offset, None),
            Rule::Realigned { offset } => (REALIGNED, offset, None),
            Rule::End => (END, 0, None),
        };
        Self {
            after: pc.wrapping_add(1),
            location,
            offset: offset.into(),
            saved_bp: saved_bp.unwrap_or(0).into(),
            kind,
        }
    }
}

pub(crate) struct Cache(Block<Step>);

impl Cache {
    pub(crate) fn within(bytes: usize, node: Node) -> Result<Self, NoMemory> {
        Block::within(bytes, node).map(Self)
    }

    /// Forgets everything, as is due whenever a module has come or gone.
    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    pub(crate) fn memory(&self) -> Range<usize> {
        self.0.memory()
    }

    #[inline(always)]
    fn step(&mut self, pc: u64, look_up: &impl Fn(u64) -> Option<(Location, Rule)>) -> &Step {
        let after = pc.wrapping_add(1);
        let (_, step) = self.0.home(mix(0, after));
        if step.after != after {
            Self::fill(step, pc, look_up);
        }
        step
    }

    #[cold]
    #[inline(never)]
    fn fill(step: &mut Step, pc: u64, look_up: &impl Fn(u64) -> Option<(Location, Rule)>) {
        *step = Step::new(pc, look_up(pc));
    }

    /// Puts the callers of `start` into `trace`, or gives `None` where it cannot be sure of them.
    ///
    /// `stacks` are those that the walk may touch. `look_up` finds the location and rule of an
    /// address, which must stay the same until the cache is cleared.
    #[inline(always)]
    pub(crate) fn walk<S: Stack>(
        &mut self,
        start: Frame,
        stacks: &[S],
        look_up: impl Fn(u64) -> Option<(Location, Rule)>,
        trace: &mut Trace,
    ) -> Option<()> {
        self.walk_from(start, false, stacks, look_up, trace)
    }

    /// The same, with `start` itself before its callers if `keeps_start`.
    #[inline(always)]
    pub(crate) fn walk_from<S: Stack>(
        &mut self,
        start: Frame,
        keeps_start: bool,
        stacks: &[S],
        look_up: impl Fn(u64) -> Option<(Location, Rule)>,
        trace: &mut Trace,
    ) -> Option<()> {
        let stack_at = |sp: u64| {
            stacks
                .iter()
                .copied()
                .find(|stack| stack.read(sp).is_some())
        };
        let Frame { ip, mut sp, mut bp } = start;
        let mut step = self.step(ip, &look_up);
        let mut frames = trace.begin()?;
        if keeps_start {
            frames.push(step.location);
        }
        let Some(mut stack) = stack_at(sp) else {
            // At the edges of a system call, the stack pointer is user mode's or holds other things.
            return (step.kind == END).then(|| frames.end(KPROF_STACK_ROOT));
        };
        loop {
            // Nearly every frame is of this kind, so its loop holds as little as it can: the place
            // of the return address, and 8 less than that of the last saved frame pointer.
            let (mut slot, mut bp_slot) = (sp.wrapping_sub(8), 0);
            while step.kind == CALL_SP {
                slot = slot.wrapping_add_signed(step.offset);
                if step.saved_bp != 0 {
                    bp_slot = slot.wrapping_add_signed(step.saved_bp.into());
                }
                step = self.step(stack.read(slot)?.wrapping_sub(1), &look_up);
                if !frames.push(step.location) {
                    return Self::too_deep(frames, step);
                }
            }
            sp = slot.wrapping_add(8);
            if bp_slot != 0 {
                bp = stack.read(bp_slot.wrapping_add(8))?;
            }
            let pc = match step.kind {
                CALL_BP => {
                    sp = Some(bp.wrapping_add_signed(step.offset)).filter(|&caller| caller > sp)?;
                    Self::returns(step, &stack, sp, &mut bp)?
                }
                CALL_INDIRECT => {
                    let outer = stack.read(sp)?;
                    stack = stack_at(outer)?;
                    sp = outer.wrapping_add_signed(step.offset);
                    Self::returns(step, &stack, sp, &mut bp)?
                }
                REALIGNED => {
                    let caller = stack.read(bp.wrapping_add_signed(step.offset));
                    (sp, bp) = (caller.filter(|&caller| caller > sp)?, stack.read(bp)?);
                    Self::returns(step, &stack, sp, &mut bp)?
                }
                REGISTERS | REGISTERS_EXACT => {
                    let regs = sp.wrapping_add_signed(step.offset);
                    let register = |offset: u64| stack.read(regs.wrapping_add(offset));
                    if register(REGS_CS)? & 3 != 0 {
                        break;
                    }
                    let ip = register(REGS_IP)?;
                    (sp, bp) = (register(REGS_SP)?, register(REGS_BP)?);
                    stack = stack_at(sp)?;
                    ip.wrapping_sub((step.kind == REGISTERS).into())
                }
                END => break,
                _ => return None,
            };
            step = self.step(pc, &look_up);
            if !frames.push(step.location) {
                return Self::too_deep(frames, step);
            }
        }
        frames.end(KPROF_STACK_ROOT);
        Some(())
    }

    /// Ends a walk that has no room for the frame of `step`.
    #[inline(always)]
    fn too_deep(frames: Frames<'_>, step: &Step) -> Option<()> {
        frames.end(KPROF_STACK_TOO_DEEP);
        (step.kind != UNKNOWN).then_some(())
    }

    /// Finishes a call frame, given the caller's `sp`. Gives an address inside the call.
    #[inline(always)]
    fn returns(step: &Step, stack: &impl Stack, sp: u64, bp: &mut u64) -> Option<u64> {
        if step.saved_bp != 0 {
            *bp = stack.read(sp.wrapping_add_signed(step.saved_bp.into()))?;
        }
        Some(stack.read(sp.wrapping_sub(8))?.wrapping_sub(1))
    }
}
