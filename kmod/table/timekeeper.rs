// SPDX-License-Identifier: GPL-2.0

//! Turning an interval that has ended into an entry of a CPU's table.
//!
//! All of this runs with interrupts off: it takes no lock and allocates nothing.

use super::address_map::AddressMap;
use super::entry::Detail;
use super::filter::TaskFilter;
use super::locate::locate;
use super::parcel::Parcel;
use super::recorder::CACHE_DIVISOR;
use super::rules::{gap_at, look_up};
use super::slicer::Slicer;
use super::slowest::Bars;
use super::timed::{self, Key, Single, Sums, Timed, TimedTable};
use super::viewed::Viewed;
use crate::image::frame::{Frame, UserEntry};
use crate::image::location::Location;
use crate::plan::flags::Flag;
use crate::plan::Plan;
use crate::sys::bystander::Bystander;
use crate::sys::clock;
use crate::sys::context::IrqsOff;
use crate::sys::mem::{boxed, NoMemory, Node};
use crate::sys::prelude::*;
use crate::sys::sched::NextTask;
use crate::sys::sync::Arc;
use crate::sys::task::Task;
use crate::sys::unwind::Walk;
use crate::sys::user_mode;
use crate::unwind::trace::Trace;
use crate::unwind::{user, Unwinder};
use crate::util::abi::{KPROF_STACK_NONE, KPROF_STACK_ROOT, KPROF_STACK_TOO_DEEP};
use crate::util::math::add;
use crate::util::plain::Plain;
use crate::util::task_key::TaskKey;

/// Where an interval's stack comes from.
#[derive(Clone, Copy)]
pub(crate) enum Origin<'a> {
    /// The callers of a frame of the current task.
    Frame(Frame),
    /// Where a task left the CPU. Its stack is still as it was then, but its program's memory is
    /// out of reach, so any frames of that were packed as it left.
    Waiting(NextTask<'a>, Option<&'a Parcel>),
    Parcel(&'a Parcel),
    /// One that the current program's frames do not belong under.
    OthersParcel(&'a Parcel),
    /// Return addresses, innermost first.
    Saved(&'a [usize]),
}

/// What is known of an interval, besides its task.
pub(crate) struct Interval<'a> {
    /// An address in the function that was timed. With 0, its innermost frame stands for it.
    pub(crate) function: u64,
    pub(crate) origin: Origin<'a>,
    pub(crate) ns: u64,
    pub(crate) delay_ns: Option<u64>,
    /// An `enum kprof_kind`.
    pub(crate) kind: u32,
    /// As in a [`Key`].
    pub(crate) lock: u64,
    pub(crate) peer: [u64; 2],
    pub(crate) waker: Option<&'a Parcel>,
}

impl<'a> Interval<'a> {
    pub(crate) fn new(origin: Origin<'a>, ns: u64) -> Self {
        Self {
            function: 0,
            origin,
            ns,
            delay_ns: None,
            kind: 0,
            lock: 0,
            peer: [0; 2],
            waker: None,
        }
    }
}

/// What has been worked out of a timed function's address.
#[derive(Clone, Copy)]
struct Known {
    function: u64,
    location: Location,
    kind: u16,
    class: u8,
}

impl Known {
    const NONE: [Self; 16] = [Self {
        function: 0,
        location: Location(0),
        kind: 0,
        class: 0,
    }; 16];

    /// Functions are aligned to 16 bytes.
    #[inline(always)]
    fn place(all: &mut [Self; 16], function: u64) -> &mut Self {
        &mut all[(function >> 4) as usize % 16]
    }
}

/// One of a CPU's two tables of intervals, with all that filling it needs.
#[repr(align(128))]
pub(crate) struct Timekeeper {
    pub(crate) table: TimedTable,
    /// The task of the last interval, and its part of a detail.
    last_task: TaskKey,
    last_detail: Detail,
    functions: [Known; 16],
    slower_ns: u64,
    slicer: Option<Slicer>,
    has_buckets: bool,
    has_user_stacks: bool,
    /// The samples inside a slow interval must be looked up before they are overwritten.
    hurries: bool,
    pub(crate) bars: Arc<Bars>,
    map: Arc<AddressMap>,
    filter: Arc<TaskFilter>,
    unwinder: Unwinder,
    trace: Trace,
}

impl Timekeeper {
    #[inline(never)]
    pub(crate) fn new(
        plan: &Plan,
        share: usize,
        node: Node,
        map: Arc<AddressMap>,
        filter: Arc<TaskFilter>,
        bars: Arc<Bars>,
    ) -> Result<KBox<Self>, NoMemory> {
        boxed(Self {
            table: TimedTable::new(share, plan.uses.stacks, plan.has(Flag::Threads), node)?,
            last_task: TaskKey::NONE,
            last_detail: Detail::NONE,
            functions: Known::NONE,
            slower_ns: plan.slower_ns,
            slicer: plan.slicing.map(Slicer::new),
            has_buckets: !plan.uses.sleeps,
            has_user_stacks: plan.has(Flag::UserStacks),
            hurries: plan.uses.sampling,
            bars,
            map,
            filter,
            unwinder: Unwinder::within(share / CACHE_DIVISOR, node)?,
            trace: Trace::new(node)?,
        })
    }

    /// Makes an empty table fit to become the active one, in a run that began at `epoch_ns`.
    pub(crate) fn prepare(&mut self, map: &Arc<AddressMap>, epoch_ns: u64) {
        self.last_task = TaskKey::NONE;
        if let Some(slicer) = &mut self.slicer {
            slicer.restart(epoch_ns);
        }
        if !Arc::ptr_eq(&self.map, map) {
            self.map = map.clone();
            self.unwinder.cache.clear();
            self.functions = Known::NONE;
        }
    }

    /// The memory that it takes.
    pub(crate) fn bytes(&self) -> usize {
        self.table.bytes()
            + self.unwinder.cache.memory().len()
            + self.trace.memory().len()
            + size_of::<Self>()
    }

    /// Whether a run keeps no stacks or times, and filters no lengths.
    pub(crate) fn is_plain(plan: &Plan) -> bool {
        !plan.uses.stacks && plan.slower_ns == 0 && plan.slicing.is_none()
    }

    /// The sums for the commonest call or piece of work: one that is not slow, and is like an earlier
    /// one of the same task. It is only for runs that [`Self::is_plain`] accepts.
    #[inline(always)]
    pub(crate) fn usual_sums(
        &mut self,
        irqs_off: &IrqsOff,
        function: u64,
        kind: u16,
        ns: u64,
    ) -> Option<&mut Sums> {
        let known = Known::place(&mut self.functions, function);
        let is_usual = (known.function, known.kind) == (function, kind)
            && ns <= self.bars.of(known.class)
            && Task::current(irqs_off).has_key(&self.last_task);
        is_usual.then_some(())?;
        self.table
            .sums_at_home(known.location, self.last_detail, kind, ns)
    }

    /// Counts any interval of `task`. True if the table should now be emptied.
    #[inline(never)]
    pub(crate) fn record(
        &mut self,
        irqs_off: &IrqsOff,
        task: Task<'_>,
        interval: &Interval<'_>,
    ) -> bool {
        let &Interval { ns, delay_ns, .. } = interval;
        if ns < self.slower_ns {
            add(&mut self.table.tally.filtered, 1);
            return false;
        }
        // A walk is no part of it.
        let end_ns = self.table.has_stacks.then(clock::monotonic_ns);
        let slice = self.slicer.as_mut().map_or(0, Slicer::now);
        let mut key = self.key_of(irqs_off, task.into(), interval, self.table.has_stacks);
        self.table.count(Key { slice, ..key }, ns, delay_ns);
        let is_slow = ns > self.bars.of(key.class());
        if is_slow {
            let start_ns = end_ns
                .unwrap_or_else(clock::monotonic_ns)
                .saturating_sub(ns);
            if !self.table.has_stacks {
                key = self.key_of(irqs_off, task.into(), interval, true);
            }
            self.keep(key, interval, start_ns, task.address());
        }
        self.table.is_crowded() || is_slow && self.hurries
    }

    /// Keeps an interval singly, and does not count it.
    pub(crate) fn note(
        &mut self,
        irqs_off: &IrqsOff,
        task: Bystander<'_>,
        address: u64,
        interval: &Interval<'_>,
        start_ns: u64,
    ) {
        let key = self.key_of(irqs_off, task, interval, true);
        self.keep(key, interval, start_ns, address);
    }

    fn keep(&mut self, key: Key, interval: &Interval<'_>, start_ns: u64, task: u64) {
        let sums = Sums::of_one(interval.ns, interval.delay_ns);
        let single = Single {
            timed: Timed { key, sums },
            start_ns,
            task,
        };
        self.table.keep(&single, &self.bars);
    }

    /// Walks the callers of a frame of the current task, for another handler to count.
    pub(crate) fn pack(&mut self, irqs_off: &IrqsOff, frame: Frame, parcel: &Parcel) {
        self.walk(irqs_off, Origin::Frame(frame));
        parcel.pack(None, &self.trace);
    }

    /// Walks the frames of the current program, for another handler to count.
    pub(crate) fn pack_user_frames(&mut self, irqs_off: &IrqsOff, entry: UserEntry, to: &Parcel) {
        if let Some(frames) = self.trace.begin() {
            frames.end(KPROF_STACK_ROOT);
        }
        user::extend(&mut self.trace, entry, |at| user_mode::read(irqs_off, at));
        to.pack(None, &self.trace);
    }

    /// Has the trace go on into the program of the interval's task.
    #[inline(never)]
    fn add_user_frames(&mut self, irqs_off: &IrqsOff, origin: Origin<'_>) {
        let (task, is_current) = match origin {
            Origin::Frame(_) | Origin::Parcel(_) => (Task::current(irqs_off), true),
            Origin::Waiting(_, Some(packed)) => return packed.append(&mut self.trace),
            Origin::Waiting(next, None) => (next.task(), false),
            Origin::OthersParcel(_) | Origin::Saved(_) => return,
        };
        if let Some(entry) = user_mode::entry(task) {
            let read = |at| is_current.then(|| user_mode::read(irqs_off, at))?;
            user::extend(&mut self.trace, entry, read);
        }
    }

    #[inline(never)]
    fn key_of(
        &mut self,
        irqs_off: &IrqsOff,
        task: Bystander<'_>,
        interval: &Interval<'_>,
        with_stack: bool,
    ) -> Key {
        let task_key = task.key();
        if task_key != self.last_task {
            let viewer = &self.filter.starter;
            let number = self
                .table
                .referents
                .tasks
                .intern(task_key, &Viewed { task, viewer });
            (self.last_task, self.last_detail) = (task_key, Detail::of_task(number));
        }
        let mut key = Key {
            detail: self.last_detail,
            bucket: if self.has_buckets {
                timed::bucket(interval.ns)
            } else {
                0
            },
            kind: interval.kind as u16,
            lock: interval.lock,
            peer: interval.peer,
            ..Key::ZERO
        };
        if let Some(waker) = interval.waker {
            waker.unpack(&mut self.trace);
            key.waker_stack = self.intern(0).into();
        }
        if with_stack {
            self.walk(irqs_off, interval.origin);
            if self.has_user_stacks {
                self.add_user_frames(irqs_off, interval.origin);
            }
            // What is unfinished has all of its task's stack, since that is where it is stuck.
            let is_in_stack =
                interval.function == 0 && !matches!(interval.origin, Origin::Saved(_));
            key.location = self
                .trace
                .frames()
                .first()
                .copied()
                .unwrap_or(Location::ZERO);
            key.detail = key.detail.with_stack(self.intern(is_in_stack.into()));
        }
        match (interval.function, self.map.find(interval.function)) {
            (0, _) => {}
            (function, Some((location, _))) => {
                key.location = location;
                *Known::place(&mut self.functions, function) = Known {
                    function,
                    location,
                    kind: key.kind,
                    class: key.class(),
                };
            }
            (function, None) => {
                key.location = locate(
                    irqs_off,
                    &self.map,
                    &mut self.table.referents.generated,
                    function,
                )
            }
        }
        key
    }

    /// The number of the trace, without its `skipped` innermost frames.
    fn intern(&mut self, skipped: usize) -> u16 {
        let (trace, stacks) = (&self.trace, &mut self.table.referents.stacks);
        match u32::from(trace.end()) {
            KPROF_STACK_NONE => 0,
            _ => stacks.intern(
                trace.hash(),
                trace.frames().get(skipped..).unwrap_or(&[]),
                trace.end(),
            ),
        }
    }

    #[inline(never)]
    fn walk(&mut self, irqs_off: &IrqsOff, origin: Origin<'_>) {
        let (map, trace) = (&*self.map, &mut self.trace);
        let mut locate = |pc| locate(irqs_off, map, &mut self.table.referents.generated, pc);
        let mut walk = match origin {
            Origin::Frame(frame) => {
                let current = Task::current(irqs_off);
                if self
                    .unwinder
                    .fast(frame, current, |pc| look_up(map, pc), trace)
                    .is_some()
                {
                    return;
                }
                Walk::of_frame(irqs_off, frame)
            }
            Origin::Waiting(next, _) => {
                match self
                    .unwinder
                    .fast_waiting(next, |pc| look_up(map, pc), trace)
                {
                    Some(()) => return,
                    None => Walk::of_waiting(next),
                }
            }
            Origin::Parcel(parcel) | Origin::OthersParcel(parcel) => return parcel.unpack(trace),
            Origin::Saved(addresses) => {
                let Some(mut frames) = trace.begin() else {
                    return;
                };
                let fits = addresses
                    .iter()
                    .all(|&to| frames.push(locate((to as u64).wrapping_sub(1))));
                return frames.end(match addresses {
                    [] => KPROF_STACK_NONE,
                    _ if fits => KPROF_STACK_ROOT,
                    _ => KPROF_STACK_TOO_DEEP,
                });
            }
        };
        self.unwinder
            .finish(&[], &mut walk, |pc| gap_at(map, pc), locate, trace);
    }
}
