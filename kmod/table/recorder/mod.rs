// SPDX-License-Identifier: GPL-2.0

//! Turning an interrupt, or a probe's hit, into an entry of a CPU's table.
//!
//! All of this runs in NMIs or with interrupts off: it takes no lock and allocates nothing.

mod walk;

use super::address_map::{in_core, AddressMap};
use super::entries::Table;
use super::entry::Detail;
use super::filter::TaskFilter;
use super::generated::Generated;
use super::glue::GlueCache;
use super::locate::locate;
use super::log::Log;
use super::recent::Recent;
use super::slicer::Slicer;
use super::tasks::Tasks;
use super::viewed::Viewed;
use super::watch::Watch;
use crate::image::frame::{HARDIRQ, SOFTIRQ};
use crate::image::location::Location;
use crate::image::span::Span;
use crate::plan::flags::{Flag, Flags};
use crate::plan::Plan;
use crate::sys::context::IrqsOff;
use crate::sys::hits::{Hit, Place};
use crate::sys::interrupt::Interrupt;
use crate::sys::mem::{boxed, List, NoMemory, Node};
use crate::sys::prelude::*;
use crate::sys::sync::Arc;
use crate::sys::task::Task;
use crate::unwind::trace::Trace;
use crate::unwind::Unwinder;
use crate::util::abi::KPROF_IMAGE_VMLINUX;
use crate::util::math::add;

/// With stacks, each table's cache of unwinding rules gets this fraction of the memory.
pub(super) const CACHE_DIVISOR: usize = 16;
/// Without stacks, the cache of rules is only for stepping out of the tracing glue.
const GLUE_RULES_DIVISOR: usize = 128;
/// With hits, each table's cache of what is glue gets this fraction.
const GLUE_DIVISOR: usize = 256;

/// At the default rate, a slice that is shorter than this has a sample or two.
const SHORT_SLICE_NS: u64 = 3_000_000;

/// The memory of each of a CPU's two logs, on top of the `share` of its tables. Each time that one is
/// emptied, so is its table, which would soon cost more than the log itself if that were often.
pub(crate) fn log_bytes(plan: &Plan, share: usize) -> usize {
    match (
        plan.slicing.is_some() && plan.uses.sampling,
        plan.uses.stacks,
    ) {
        (false, _) => 0,
        (true, false) => share / 2,
        (true, true) => share / 8,
    }
}

/// An image's text, and the location of its first byte.
#[derive(Clone, Copy)]
struct Text(Span, Location);

impl Text {
    const NONE: Self = Self(Span { start: 0, len: 0 }, Location(0));

    #[inline(always)]
    fn locate(&self, address: u64) -> Option<Location> {
        let Self(span, base) = self;
        let offset = address.wrapping_sub(span.start);
        (offset < span.len).then(|| Location(base.0.wrapping_add(offset)))
    }
}

/// One of a CPU's two tables, with all that filling it needs.
#[repr(align(128))]
pub(crate) struct Recorder {
    pub(crate) table: Table,
    /// The kernel's text, for [`Self::try_sample`] in a run without stacks or times; else empty.
    quick: Text,
    /// The same, in a run with times and no stacks.
    quick_with_times: Text,
    /// Unless `quick` is empty, the text of the last module that had a sample.
    quick_module: Text,
    /// Tasks whose samples are kept. With a filter, it has at most that of the last sample.
    recent: KBox<Recent>,
    /// The thread that was last added to those.
    last_tid: u32,
    slicer: Option<Slicer>,
    flags: Flags,
    map: Arc<AddressMap>,
    filter: Arc<TaskFilter>,
    /// In a run that times intervals too.
    watch: Option<Arc<Watch>>,
    unwinder: Unwinder,
    trace: Trace,
    glue: GlueCache,
    /// The first event's recorder holds those of the run's others, so that one swap serves all.
    pub(crate) others: List<KBox<Self>>,
}

impl Recorder {
    /// `share` is as for [`Table::new`].
    #[inline(never)]
    pub(crate) fn new(
        plan: &Plan,
        stacks: bool,
        share: usize,
        node: Node,
        map: Arc<AddressMap>,
        filter: Arc<TaskFilter>,
        watch: Option<Arc<Watch>>,
    ) -> Result<KBox<Self>, NoMemory> {
        let quick_if = |applies: bool| {
            Some(Text(map.core, Location::new(KPROF_IMAGE_VMLINUX, 0)))
                .filter(|_| applies && !stacks)
                .unwrap_or(Text::NONE)
        };
        let for_hits = |divisor| if plan.uses.hits { share / divisor } else { 0 };
        let rule_bytes = if stacks {
            share / CACHE_DIVISOR
        } else {
            for_hits(GLUE_RULES_DIVISOR)
        };
        let mut recorder = boxed(Self {
            table: Table::new(share, stacks, plan.has(Flag::Threads), node)?,
            quick: quick_if(plan.slicing.is_none()),
            quick_with_times: quick_if(plan.slicing.is_some()),
            quick_module: Text::NONE,
            recent: Recent::new()?,
            last_tid: 0,
            slicer: plan.slicing.map(Slicer::new),
            flags: plan.flags,
            map,
            filter,
            watch,
            unwinder: Unwinder::within(rule_bytes, node)?,
            trace: Trace::new(node)?,
            glue: GlueCache::within(for_hits(GLUE_DIVISOR), node)?,
            others: List::new(),
        })?;
        let short_slices = plan
            .slicing
            .is_some_and(|slicing| slicing.slice_ns < SHORT_SLICE_NS);
        recorder.table.log = Log::within(log_bytes(plan, share), short_slices, node)?;
        recorder.table.has_user_stacks = plan.has(Flag::UserStacks);
        Ok(recorder)
    }

    /// The recorder of the run's event with this index.
    #[inline(always)]
    pub(crate) fn of_event(&mut self, index: u8) -> Option<&mut Self> {
        match usize::from(index).checked_sub(1) {
            None => Some(self),
            Some(other) => self.others.get_mut(other).map(|other| &mut **other),
        }
    }

    /// Calls `f` with each event's recorder.
    pub(crate) fn each(&mut self, mut f: impl FnMut(&mut Self)) {
        f(self);
        self.others.iter_mut().for_each(|other| f(other));
    }

    /// Makes an empty table fit to become the active one, in a run that began at `epoch_ns`.
    pub(crate) fn prepare(&mut self, map: &Arc<AddressMap>, epoch_ns: u64) {
        self.recent.clear();
        if let Some(slicer) = &mut self.slicer {
            slicer.restart(epoch_ns);
        }
        if !Arc::ptr_eq(&self.map, map) {
            self.map = map.clone();
            self.quick_module = Text::NONE;
            self.unwinder.cache.clear();
            self.glue.clear();
        }
    }

    /// The memory that it takes.
    pub(crate) fn bytes(&self) -> usize {
        self.table
            .memory()
            .iter()
            .map(|block| block.len())
            .sum::<usize>()
            + self.unwinder.cache.memory().len()
            + self.trace.memory().len()
            + self.glue.memory().len()
            + size_of::<Recent>()
            + size_of::<Tasks>()
            + size_of::<Generated>()
            + size_of::<Self>()
    }

    /// Counts the commonest kind of sample, with no call: one without a stack, of a recent task, in
    /// the kernel's own text or the last module's. For any other it changes nothing, and gives false.
    #[inline(always)]
    pub(crate) fn try_sample(&mut self, interrupt: Interrupt<'_>, weight: u64) -> bool {
        let counted = self.try_to_count(interrupt, weight).is_some();
        if counted {
            self.table.tally.take(weight);
        }
        counted
    }

    #[inline(always)]
    fn try_to_count(&mut self, interrupt: Interrupt<'_>, weight: u64) -> Option<()> {
        let ip = interrupt.frame().ip;
        let location = if let Some(location) = self.quick.locate(ip) {
            location
        } else if let Some(location) = self.quick_with_times.locate(ip) {
            let slice = self.slicer.as_ref()?.known()?;
            let detail = self.usual_detail(interrupt)?;
            return self.table.try_sample_in(slice, location, detail, weight);
        } else {
            self.quick_module.locate(ip)?
        };
        let detail = self.usual_detail(interrupt)?;
        self.table.try_sample(location, detail, weight).map(drop)
    }

    /// The detail of a sample of a recent task, in the kernel.
    #[inline(always)]
    fn usual_detail(&self, interrupt: Interrupt<'_>) -> Option<Detail> {
        // No user-mode code can be fetched from the kernel's text, but an NMI can find it trying.
        let task = Task::current(interrupt.irqs_off());
        let seen = self.recent.at(task.tid());
        (!interrupt.in_user_mode() && task.has_key(&seen.key) && !task.runs_guest())
            .then(|| seen.detail.in_context(interrupt.context()))
    }

    /// Counts any sample. True if the table should now be emptied.
    #[inline(always)]
    pub(crate) fn sample(&mut self, interrupt: Interrupt<'_>, weight: u64) -> bool {
        let task = Task::current(interrupt.irqs_off());
        let Some(of_task) = self.take(task, weight) else {
            return false;
        };
        let ip = interrupt.frame().ip;
        if interrupt.in_user_mode() {
            return self.sample_user(interrupt.irqs_off(), ip, of_task, weight);
        }
        let context = interrupt.context();
        // An interrupt ends a guest's run, and then finds only KVM's way out of it.
        if task.runs_guest() && context & (HARDIRQ | SOFTIRQ) == 0 {
            add(&mut self.table.tally.filtered, weight);
            add(&mut self.table.tally.guest, weight);
            return self.table.tasks.is_crowded();
        }
        let mut detail = of_task.in_context(context);
        if self.table.has_stacks {
            detail = detail.with_stack(self.stack(interrupt, task, weight));
        }
        let location = in_core(&self.map.core, ip)
            .unwrap_or_else(|| self.locate_outside_core(interrupt.irqs_off(), ip));
        self.count(location, detail, weight)
    }

    /// If it is in a module, the next samples there can take the quick way.
    #[inline(never)]
    fn locate_outside_core(&mut self, irqs_off: &IrqsOff, ip: u64) -> Location {
        match self.map.in_module(ip).filter(|(_, range)| range.watched) {
            Some((location, range)) => {
                if self.quick.0.len != 0 {
                    self.quick_module = Text(range.span, range.base);
                }
                location
            }
            None => locate(irqs_off, &self.map, &mut self.table.generated, ip),
        }
    }

    /// Counts a probe's hit as a sample. True if the table should now be emptied.
    #[inline(always)]
    pub(crate) fn hit(&mut self, irqs_off: &IrqsOff, hit: &Hit) -> bool {
        let (task, frame) = (Task::current(irqs_off), hit.frame());
        let Some(of_task) = self.take(task, 1) else {
            return false;
        };
        if hit.place() == Place::UserMode {
            return self.sample_user(irqs_off, frame.ip, of_task, 1);
        }
        let mut location = in_core(&self.map.core, frame.ip)
            .unwrap_or_else(|| locate(irqs_off, &self.map, &mut self.table.generated, frame.ip));
        let mut is_glue = hit.place() == Place::Call && self.glue.contains(&self.map, location);
        let mut detail = of_task.in_context(hit.context());
        if self.table.has_stacks || is_glue {
            self.walk_from(irqs_off, task, frame);
            let mut callers = self.trace.frames();
            while let (true, [caller, outer @ ..]) = (is_glue, callers) {
                (location, callers) = (*caller, outer);
                is_glue = self.glue.contains(&self.map, location);
            }
            if self.table.has_stacks {
                let (stacks, trace) = (&mut self.table.stacks, &self.trace);
                detail = detail.with_stack(stacks.intern(trace.hash(), callers, trace.end()));
            }
        }
        self.count(location, detail, 1)
    }

    /// Books a sample of `task` as taken. If it is kept, gives the task's part of its detail.
    #[inline(always)]
    fn take(&mut self, task: Task<'_>, weight: u64) -> Option<Detail> {
        self.table.tally.take(weight);
        let seen = self.recent.at(task.tid());
        if task.has_key(&seen.key) {
            return Some(seen.detail);
        }
        self.meet(task, weight)
    }

    #[inline(always)]
    fn count(&mut self, location: Location, detail: Detail, weight: u64) -> bool {
        match &mut self.slicer {
            Some(slicer) => self.table.sample_in(slicer.now(), location, detail, weight),
            None => self.table.sample(location, detail, weight),
        }
    }

    /// The rest of [`Self::take`], for a task that is not recent.
    #[inline(never)]
    fn meet(&mut self, task: Task<'_>, weight: u64) -> Option<Detail> {
        if !self.filter.keeps_all() {
            // A kept task may since have lost its parent, or its ids to one that is not kept.
            self.recent.forget(self.last_tid);
            if !self.filter.keeps(task) {
                add(&mut self.table.tally.filtered, weight);
                return None;
            }
        }
        let viewed = Viewed {
            task: task.into(),
            viewer: &self.filter.starter,
        };
        let key = task.key();
        let detail = Detail::of_task(self.table.tasks.intern(key, &viewed));
        self.recent.note(key, detail);
        self.last_tid = key.tid;
        Some(detail)
    }

    /// Even a kernel-only counter's interrupt can arrive just after the return to user mode.
    #[inline(never)]
    fn sample_user(
        &mut self,
        irqs_off: &IrqsOff,
        ip: u64,
        mut detail: Detail,
        weight: u64,
    ) -> bool {
        if !self.flags.contains(Flag::User) {
            add(&mut self.table.tally.filtered, weight);
            return self.table.tasks.is_crowded();
        }
        let location = Location::user(if self.flags.contains(Flag::UserAddresses) {
            ip
        } else {
            0
        });
        if self.flags.contains(Flag::UserStacks) {
            detail = detail.with_stack(self.user_stack(irqs_off));
        }
        self.count(location, detail, weight)
    }
}
