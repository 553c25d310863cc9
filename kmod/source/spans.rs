// SPDX-License-Identifier: GPL-2.0

//! Timing what lies between two tracepoints: waits for locks, and interrupts and deferred work.

use super::environment::Environment;
use super::functions::{add_item, hook_returns, refused};
use super::hook::HookCpu;
use super::hook_cost;
use super::intervals::{pay, Intervals, ThisCpu};
use super::pending::{Open, Slot};
use super::probe::{Probe, ProbeKind};
use super::timing::{self, Hooks};
use crate::failure::{failure, Cause, Outcome};
use crate::plan::Uses;
use crate::sys::clock::{self, Stopwatch};
use crate::sys::context::IrqsOff;
use crate::sys::cpu_local::PerCpuBox;
use crate::sys::events::{Event, Events, Group, Listener, Step};
use crate::sys::ftrace::FtraceOps;
use crate::sys::mem::{shared, NoMemory};
use crate::sys::prelude::*;
use crate::sys::returns::{Call, Callee, Note, Returns, MAX_FUNCTIONS};
use crate::sys::sync::Arc;
use crate::sys::task::{Task, TaskMark};
use crate::table::timekeeper::{Origin, Timekeeper};
use crate::util::abi::{
    KPROF_KIND_RTMUTEX, KPROF_KIND_RWLOCK_READ, KPROF_KIND_RWLOCK_WRITE, KPROF_KIND_RWSEM_READ,
    KPROF_KIND_RWSEM_WRITE, KPROF_KIND_SOFTIRQ, KPROF_KIND_SPINLOCK, KPROF_KIND_TASKLET,
};
use crate::util::hash::mix;

pub(super) const LOCKS: ProbeKind = ProbeKind {
    uses: Uses {
        intervals: true,
        stacks: true,
        ..Uses::NOTHING
    },
    prepare: |_| prepare(Group::Locks),
};
pub(super) const WORK: ProbeKind = ProbeKind {
    uses: Uses {
        intervals: true,
        ..Uses::NOTHING
    },
    prepare: |_| prepare(Group::Work),
};

/// What the handlers need.
struct Spans {
    intervals: Arc<Intervals>,
    group: Group,
    /// Whether most ends need only be added to sums that are there already.
    ends_quickly: bool,
}

/// Besides a beginning and an end, work is queued, and a wait for a mutex begins again after its
/// spinning. All else is charged the same.
const HOOKS_PASSED: u64 = 3;

/// How far into an rwlock lies the spinlock on which its waiters queue.
const RWLOCK_QUEUE: u64 = 4;
/// The same for the rtmutex in a real-time kernel's rwlocks and rwsems, which both count as rwsems.
const RWSEM_QUEUE: u64 = 8;

/// The key of what the current task does with `object`. That of queued work is the object itself.
///
/// Some sleeping locks begin with a spinlock, which is taken during the wait for them.
fn key_of(object: u64, kind: u32) -> u64 {
    let task = TaskMark::current();
    let object = object.wrapping_add((kind == KPROF_KIND_SPINLOCK).into());
    mix(mix(task.tid.into(), task.address), object) | 1
}

impl Spans {
    /// A softirq can be raised many times before it runs. Anything else was cancelled in between.
    fn queue(&self, event: &Event) {
        let pending = &self.intervals.pending;
        if event.kind != KPROF_KIND_SOFTIRQ {
            pending.take(event.object);
        } else if pending.find(event.object).is_some() {
            return;
        }
        let queued = Open {
            began: self.intervals.stopwatch.now(),
            ..Open::default()
        };
        pending.open(event.object, &queued);
    }

    /// True if it is being timed. A mutex begins several times for one end, and the first counts.
    fn begin(&self, irqs_off: &IrqsOff, event: &Event) -> bool {
        let (intervals, key) = (&*self.intervals, key_of(event.object, event.kind));
        let mut open = Open {
            kind: event.kind,
            function: event.function,
            note: event.object,
            peer: event.peer,
            ..intervals.begun_now()
        };
        if self.group == Group::Work {
            let since_queued = || {
                let queued = intervals.pending.take(event.object)?;
                Some(intervals.stopwatch.ns_between(queued.began, open.began))
            };
            open.note = event
                .delay_ns
                .or_else(since_queued)
                .map_or(0, |ns| ns.wrapping_add(1));
        } else if intervals.pending.find(key).is_some() || self.is_queueing(event) {
            return false;
        }
        let cpu = ThisCpu::get(irqs_off).filter(|cpu| cpu.wants_current(irqs_off));
        cpu.is_some_and(|cpu| intervals.open(irqs_off, cpu, key, &open).is_some())
    }

    /// Whether it is the part of a wait that is spent on another lock, inside the one that is wanted.
    fn is_queueing(&self, event: &Event) -> bool {
        let (offset, kinds) = match event.kind {
            KPROF_KIND_SPINLOCK => (
                RWLOCK_QUEUE,
                KPROF_KIND_RWLOCK_READ..=KPROF_KIND_RWLOCK_WRITE,
            ),
            KPROF_KIND_RTMUTEX => (RWSEM_QUEUE, KPROF_KIND_RWSEM_READ..=KPROF_KIND_RWSEM_WRITE),
            _ => return false,
        };
        let key = key_of(event.object.wrapping_sub(offset), 0);
        let outer = self.intervals.pending.find(key).and_then(Slot::read);
        outer.is_some_and(|(_, outer)| kinds.contains(&outer.kind))
    }

    /// Frees the slot of what has ended. A tracepoint does not say which kind of lock that is.
    fn take(&self, event: &Event) -> Option<Open> {
        let take = |kind| self.intervals.pending.take(key_of(event.object, kind));
        let inner = (self.group == Group::Locks).then(|| take(KPROF_KIND_SPINLOCK));
        inner
            .flatten()
            .or_else(|| (event.kind == 0).then(|| take(0))?)
    }

    /// Counts the commonest piece of work. For any other it changes nothing.
    #[inline(always)]
    fn try_to_count(
        &self,
        irqs_off: &IrqsOff,
        cpu: &HookCpu<Timekeeper>,
        open: &Open,
        now: u64,
    ) -> Option<()> {
        self.ends_quickly.then_some(())?;
        let ns = self.intervals.stopwatch.ns_between(open.began, now);
        cpu.lane.write(irqs_off, |keeper| {
            let sums = keeper.usual_sums(irqs_off, open.function, open.kind as u16, ns)?;
            sums.count(ns, open.delay_ns());
            Some(())
        })?
    }

    fn end(&self, irqs_off: &IrqsOff, event: &Event) {
        let intervals = &*self.intervals;
        let now = intervals.stopwatch.now();
        let Some(cpu) = intervals.cpu_for_end(irqs_off, || self.take(event).is_some()) else {
            return;
        };
        if let Some(open) = self.take(event) {
            if self.try_to_count(irqs_off, cpu, &open, now).is_none() {
                let interval = intervals.describe(&open, now, Origin::Frame(event.frame));
                cpu.record(irqs_off, Task::current(irqs_off), &interval);
            }
        } else if !cpu.keeps_current(irqs_off) {
            cpu.count_filtered(irqs_off);
        }
    }

    /// Does what the event asks for, and books the time that this takes.
    fn step(&self, irqs_off: &IrqsOff, event: &Event) -> bool {
        let (began, mut has_begun) = (clock::ticks(), false);
        match event.step {
            Step::Queue => self.queue(event),
            Step::Begin => has_begun = self.begin(irqs_off, event),
            Step::End => self.end(irqs_off, event),
        }
        pay(irqs_off, began);
        has_begun
    }
}

// SAFETY: It only uses atomics and this CPU's table, and queues an irq_work.
unsafe impl Listener for Spans {
    fn hear(&self, irqs_off: &IrqsOff, event: &Event) {
        self.step(irqs_off, event);
    }
}

/// The functions that say what no tracepoint does, each with the object as its first argument.
///
/// A spinlock's tracepoint is passed only by a second waiter, and in some guests by none. Nor does
/// any tell when a tasklet is queued.
fn functions_of(group: Group) -> &'static [&'static [u8]] {
    match group {
        Group::Locks => &[
            b"queued_spin_lock_slowpath",
            b"native_queued_spin_lock_slowpath",
            b"__pv_queued_spin_lock_slowpath",
        ],
        _ => &[b"__tasklet_schedule", b"__tasklet_hi_schedule"],
    }
}

fn event_at(call: &Call, step: Step, kind: u32, object: u64) -> Event {
    Event {
        step,
        kind,
        object,
        function: 0,
        delay_ns: None,
        peer: [0; 2],
        frame: call.entry(),
    }
}

// SAFETY: As above.
unsafe impl Callee for Spans {
    /// The note has the lock.
    fn enter(&self, irqs_off: &IrqsOff, call: &Call, object: u64) -> Option<Note> {
        let (step, kind) = match self.group {
            Group::Locks => (Step::Begin, KPROF_KIND_SPINLOCK),
            _ => (Step::Queue, KPROF_KIND_TASKLET),
        };
        self.step(irqs_off, &event_at(call, step, kind, object))
            .then_some([object, 0])
    }

    /// If the tracepoint has ended the wait already, this finds nothing.
    fn leave(&self, irqs_off: &IrqsOff, call: &Call) {
        self.step(
            irqs_off,
            &event_at(call, Step::End, KPROF_KIND_SPINLOCK, call.note()[0]),
        );
    }
}

struct SpanHooks {
    group: Group,
    returns: Option<Returns<Spans>>,
    events: Option<Events<Spans>>,
}

fn prepare(group: Group) -> Outcome<KBox<dyn Probe>> {
    if !group.is_available() {
        return Err(failure!(Missing, "this kernel lacks the tracepoints for this mode (CONFIG_TRACEPOINTS); use the backtrace mode instead"));
    }
    timing::probe(SpanHooks {
        group,
        returns: None,
        events: None,
    })
}

impl Hooks for SpanHooks {
    fn stopwatch() -> Stopwatch {
        Stopwatch::quickest()
    }

    fn attach(&mut self, run: &Environment, intervals: &Arc<Intervals>) -> Outcome<u64> {
        let (intervals, group) = (intervals.clone(), self.group);
        let ticks = hook_cost::of_tracepoint().saturating_mul(HOOKS_PASSED);
        let spans = shared(Spans {
            intervals,
            group,
            ends_quickly: group == Group::Work && Timekeeper::is_plain(&run.plan),
        })?;
        self.events = Some(Events::new(group, spans.clone()).map_err(|_| NoMemory)?);
        if MAX_FUNCTIONS == 0 {
            return Ok(ticks);
        }
        let mut set = FtraceOps::unarmed().map_err(refused)?;
        for name in functions_of(group) {
            match add_item(&mut set, name) {
                Err(failure) if failure.cause == Cause::Invalid => {}
                added => added?,
            }
        }
        let mut addresses = set.addresses().map_err(refused)?;
        if !addresses.is_empty() {
            self.returns = Some(hook_returns(&mut addresses, spans)?);
        }
        Ok(ticks)
    }
}
