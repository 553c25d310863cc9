// SPDX-License-Identifier: GPL-2.0

//! Every CPU's tables, and emptying them into the totals.
//!
//! Spilling, reading, resetting and a module's coming or going are all [`Buffers::drain`].

use crate::plan::Plan;
use crate::sys::atomic::{AtomicBool, AtomicU64, Ordering};
use crate::sys::clock;
use crate::sys::cpu::{self, CpusReadGuard, HotplugThread, Local};
use crate::sys::interrupt::Interrupt;
use crate::sys::mem::{shared, List, NoMemory};
use crate::sys::prelude::*;
use crate::sys::sync::{new_mutex, Arc, Mutex};
use crate::sys::work::IrqWork;
use crate::table::address_map::AddressMap;
use crate::table::arcs::Arcs;
use crate::table::double_buffer::DoubleBuffer;
use crate::table::filter::TaskFilter;
use crate::table::recorder::Recorder;
use crate::totals::Totals;
use crate::util::abi::KPROF_MODE_ANNOTATED;
use crate::util::math::add;
use crate::util::math::scale;

/// A count that only one CPU adds to, from one context, and so without a locked instruction.
#[derive(Default)]
pub(crate) struct Meter(AtomicU64);

impl Meter {
    #[inline(always)]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    /// Gives the new count.
    #[inline(always)]
    pub(crate) fn add(&self, amount: u64) -> u64 {
        let count = self.get().wrapping_add(amount);
        self.0.store(count, Ordering::Relaxed);
        count
    }
}

/// What a source reports beside its samples. These only ever rise.
#[derive(Default)]
pub(crate) struct Meters {
    /// TSC ticks spent in handlers. For samples, this is an estimate from those that were timed.
    pub(crate) ticks: Meter,
    /// Interrupts that were not samples.
    pub(crate) idle_interrupts: Meter,
    pub(crate) disturbed: Meter,
    pub(crate) throttled: Meter,
}

impl Meters {
    fn read(&self) -> [u64; 4] {
        [
            &self.ticks,
            &self.idle_interrupts,
            &self.disturbed,
            &self.throttled,
        ]
        .map(Meter::get)
    }
}

/// What is not measured each time, in TSC ticks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Costs {
    /// An interrupt's entry and exit.
    pub(crate) interrupt: u64,
    pub(crate) call: u64,
}

/// One CPU's tables. It exists only inside an [`Arc`], on that CPU's node.
#[repr(align(128))]
pub(crate) struct CpuBuffer {
    samples: DoubleBuffer<KBox<Recorder>>,
    calls: DoubleBuffer<Arcs>,
    pub(crate) meters: Meters,
    pub(crate) filter: Arc<TaskFilter>,
    crowded: AtomicBool,
    doorbell: IrqWork,
}

impl CpuBuffer {
    /// Runs `f` on the active table of samples. It returns true to have the table emptied.
    ///
    /// # Safety
    ///
    /// This is the buffer's CPU, with interrupts off, and no other call is under way on it.
    #[inline(always)]
    pub(crate) unsafe fn record(&self, f: impl FnOnce(&mut Recorder) -> bool) {
        // SAFETY: By the caller's promise; and a swap is an IPI, or for a CPU that is offline.
        if unsafe { self.samples.write(|recorder| f(recorder)) } {
            self.ask_for_drain();
        }
    }

    /// Tries [`Recorder::try_sample`] on the active table.
    ///
    /// # Safety
    ///
    /// As for [`Self::record`].
    #[inline(always)]
    pub(crate) unsafe fn try_sample(&self, interrupt: &Interrupt<'_>, weight: u64) -> bool {
        // SAFETY: As in `record`.
        unsafe {
            self.samples.write(
                #[inline(always)]
                |recorder| recorder.try_sample(interrupt, weight),
            )
        }
    }

    /// Counts a call.
    ///
    /// # Safety
    ///
    /// This is the buffer's CPU, with interrupts off, and not in an NMI.
    #[inline(always)]
    pub(crate) unsafe fn count_call(&self, local: &Local, return_address: u64, callee: u64) {
        let kept = self.filter.keeps_current(local);
        let count = |arcs: &mut Arcs| {
            if !kept {
                add(&mut arcs.filtered, 1);
            }
            kept && arcs.count(return_address, callee)
        };
        // SAFETY: Nothing that counts calls can interrupt this, and `count` calls no hooked
        // function. Ringing the doorbell does, but by then the write has ended.
        if unsafe { self.calls.write(count) } {
            self.ask_for_drain();
        }
    }

    #[cold]
    fn ask_for_drain(&self) {
        if !self.crowded.swap(true, Ordering::Relaxed) {
            // SAFETY: The buffer is in an `Arc`.
            unsafe { self.doorbell.ring() };
        }
    }
}

struct Attached {
    buffer: Arc<CpuBuffer>,
    /// The meters at the last drain.
    metered: [u64; 4],
}

struct State {
    /// By id. A CPU gets its tables when it first takes part, and keeps them while offline.
    cpus: List<Option<Attached>>,
    map: Arc<AddressMap>,
    bytes_each: usize,
}

pub(crate) struct Buffers {
    plan: Plan,
    filter: Arc<TaskFilter>,
    /// Taken inside the CPU hotplug lock. Holding it makes one the tables' reader.
    state: Mutex<State>,
}

/// Which CPUs a drain is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DrainScope {
    All,
    Crowded,
}

impl Buffers {
    pub(crate) fn new(
        plan: Plan,
        filter: TaskFilter,
        map: Arc<AddressMap>,
    ) -> Result<Arc<Self>, NoMemory> {
        let mut cpus = List::with_capacity(cpu::ids() as usize)?;
        (0..cpu::ids()).try_for_each(|_| cpus.push(None))?;
        let (filter, state) = (
            shared(filter)?,
            State {
                cpus,
                map,
                bytes_each: 0,
            },
        );
        let state = new_mutex!(state)?;
        shared(Self {
            plan,
            filter,
            state,
        })
    }

    /// This CPU's buffer. Its memory is local, since this thread allocates it.
    #[inline(never)]
    pub(crate) fn attach(&self, thread: &HotplugThread) -> Result<Arc<CpuBuffer>, NoMemory> {
        let mut state = self.state.lock();
        if let Some(attached) = &state.cpus[thread.cpu as usize] {
            return Ok(attached.buffer.clone());
        }
        let plan = &self.plan;
        let call_bytes = if plan.counts_calls() {
            plan.table_bytes / 4
        } else {
            0
        };
        let share = match plan.mode {
            KPROF_MODE_ANNOTATED => plan.table_bytes / 2,
            _ if plan.counts_calls() => 0,
            _ => plan.table_bytes,
        };
        let recorder = || Recorder::new(plan, share, state.map.clone(), self.filter.clone());
        let (first, arcs) = (recorder()?, Arcs::within(call_bytes)?);
        let bytes = size_of::<CpuBuffer>() + 2 * (first.bytes() + arcs.memory().len());
        let buffer = shared(CpuBuffer {
            samples: DoubleBuffer::new(first, recorder()?),
            calls: DoubleBuffer::new(arcs, Arcs::within(call_bytes)?),
            meters: Meters::default(),
            filter: self.filter.clone(),
            crowded: AtomicBool::new(false),
            doorbell: IrqWork::new(),
        })?;
        state.bytes_each = bytes;
        state.cpus[thread.cpu as usize] = Some(Attached {
            buffer: buffer.clone(),
            metered: [0; 4],
        });
        Ok(buffer)
    }

    /// How many CPUs have tables, and the memory of each.
    pub(crate) fn size(&self) -> (usize, usize) {
        let state = self.state.lock();
        (state.cpus.iter().flatten().count(), state.bytes_each)
    }

    /// Sets the map that each CPU gets at its next drain.
    pub(crate) fn publish(&self, map: Arc<AddressMap>) {
        self.state.lock().map = map;
    }

    /// Swaps the CPUs' tables, and empties the old ones into `totals`, or with `None` into nothing.
    pub(crate) fn drain(&self, which: DrainScope, costs: Costs, mut totals: Option<&mut Totals>) {
        let hotplug_lock = CpusReadGuard::new();
        let mut state = self.state.lock();
        let State { cpus, map, .. } = &mut *state;
        for (cpu, attached) in (0..).zip(cpus.iter_mut()) {
            let Some(attached) = attached else { continue };
            if which == DrainScope::Crowded && !attached.buffer.crowded.load(Ordering::Relaxed) {
                continue;
            }
            let began_ns = clock::monotonic_ns();
            attached.drain(&hotplug_lock, cpu, map, costs, totals.as_deref_mut());
            // A spill is part of what the run costs. Reading it is the reader's.
            if let Some(totals) = totals
                .as_deref_mut()
                .filter(|_| which == DrainScope::Crowded)
            {
                let cost_ns = &mut totals.books[cpu as usize].cost_ns;
                *cost_ns = cost_ns.saturating_add(clock::monotonic_ns().saturating_sub(began_ns));
            }
        }
    }
}

impl Attached {
    fn drain(
        &mut self,
        hotplug_lock: &CpusReadGuard,
        cpu: u32,
        map: &Arc<AddressMap>,
        costs: Costs,
        totals: Option<&mut Totals>,
    ) {
        let buffer = &*self.buffer;
        let prepare = |spare: &mut KBox<Recorder>| {
            spare.prepare(map);
            if totals.is_none() {
                spare.table.discard();
            }
        };
        // SAFETY: Having `&mut self` makes this the only reader, and the only one who swaps.
        unsafe { buffer.samples.read(prepare) };
        let swap = || {
            // SAFETY: This is an IPI on the buffer's CPU, which interrupts no writer, and which
            // the reader waits for; or else that CPU is offline, and stays so.
            unsafe {
                buffer.samples.swap();
                buffer.calls.swap();
            }
            buffer.crowded.store(false, Ordering::Relaxed);
        };
        if !hotplug_lock.call(cpu, |_| swap()) {
            swap();
        }

        let before = core::mem::replace(&mut self.metered, buffer.meters.read());
        let [ticks, idle_interrupts, disturbed, throttled] =
            core::array::from_fn(|i| self.metered[i].wrapping_sub(before[i]));
        let empty = |recorder: &mut Recorder, arcs: &mut Arcs| {
            if let Some(totals) = totals {
                let calls_before = totals.books[cpu as usize].calls;
                let interrupts = recorder.table.tally.interrupts + idle_interrupts;
                totals.add_table(cpu, &mut recorder.table);
                totals.add_arcs(cpu, arcs, map);
                let books = &mut totals.books[cpu as usize];
                let ticks = ticks
                    .saturating_add(interrupts.saturating_mul(costs.interrupt))
                    .saturating_add((books.calls - calls_before).saturating_mul(costs.call));
                let ns = scale(ticks, 1_000_000, clock::tsc_khz().into());
                books.cost_ns = books.cost_ns.saturating_add(ns);
                books.disturbed += disturbed;
                books.throttled += throttled;
            } else {
                recorder.table.discard();
            }
            arcs.clear();
        };
        // SAFETY: As for the first read.
        unsafe {
            buffer
                .samples
                .read(|recorder| buffer.calls.read(|arcs| empty(recorder, arcs)))
        };
    }
}
