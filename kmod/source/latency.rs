// SPDX-License-Identifier: GPL-2.0

//! Timing calls, from a function's entry to its return.

use super::environment::Environment;
use super::functions::{add_item, hook_returns, module_in, refused, Functions};
use super::hook_cost::time_call;
use super::intervals::{Intervals, ThisCpu};
use super::pending::Open;
use super::probe::{Probe, ProbeKind};
use super::timing::{self, Hooks};
use crate::failure::{failure, Cause, Outcome};
use crate::image::span::Span;
use crate::plan::Uses;
use crate::sys::clock::{self, Stopwatch};
use crate::sys::context::IrqsOff;
use crate::sys::cpu_local::PerCpuBox;
use crate::sys::ftrace::{hooked_address, FtraceOps};
use crate::sys::mem::{shared, List};
use crate::sys::module::{self, ModuleRef};
use crate::sys::prelude::*;
use crate::sys::returns::{Call, Callee, Note, Returns, MAX_FUNCTIONS};
use crate::sys::sync::Arc;
use crate::sys::task::Task;
use crate::sys::vmlinux::MODULES_START;
use crate::table::timekeeper::{Interval, Origin, Timekeeper};
use crate::util::abi::kprof_config;

pub(super) const CALLS: ProbeKind = ProbeKind {
    uses: Uses {
        functions: true,
        intervals: true,
        ..Uses::NOTHING
    },
    prepare,
};

/// What the handlers need.
struct Calls {
    intervals: Arc<Intervals>,
    /// Whether the stopwatch is the TSC, and every call is wanted, whatever its CPU and its task.
    enters_quickly: bool,
    /// Whether the stopwatch is the TSC, and every length is wanted, without its stack or its time.
    leaves_quickly: bool,
}

#[inline(always)]
fn open_of(call: &Call, began: u64) -> Open {
    Open {
        function: call.entry().ip,
        ..Intervals::begun_at(began)
    }
}

impl Calls {
    /// Frees a call's slot, unless someone else has. Its note has the slot's index, and its time.
    #[inline(always)]
    fn end(&self, call: &Call) -> bool {
        let [index, began] = call.note();
        let slot = self.intervals.pending.slots().get(index as usize);
        slot.is_some_and(|slot| slot.end(began))
    }

    /// Counts the commonest kind of call, with no call of its own. For any other it changes nothing.
    #[inline(always)]
    fn try_leave(&self, irqs_off: &IrqsOff, call: &Call, ns: u64) -> Option<()> {
        ThisCpu::get(irqs_off)?.lane.write(
            irqs_off,
            #[inline(always)]
            |keeper| {
                let sums = keeper.usual_sums(irqs_off, call.entry().ip, 0, ns)?;
                if self.end(call) {
                    sums.count(ns, None);
                }
                Some(())
            },
        )?
    }

    #[inline(never)]
    fn leave_slowly(&self, irqs_off: &IrqsOff, call: &Call, ns: Option<u64>) {
        let (stopwatch, entry) = (self.intervals.stopwatch, call.entry());
        let ns = ns.unwrap_or_else(|| stopwatch.ns_between(call.note()[1], stopwatch.now()));
        let cpu = self.intervals.cpu_for_end(irqs_off, || self.end(call));
        if let Some(cpu) = cpu.filter(|_| self.end(call)) {
            let interval = Interval {
                function: entry.ip,
                ..Interval::new(Origin::Frame(entry), ns)
            };
            cpu.record(irqs_off, Task::current(irqs_off), &interval);
        }
    }
}

// SAFETY: They only use atomics and this CPU's table, and queue an irq_work.
unsafe impl Callee for Calls {
    #[inline(always)]
    fn try_enter(&self, call: &Call) -> Option<Note> {
        self.enters_quickly.then_some(())?;
        let open = || open_of(call, clock::ticks());
        let (index, began) = self.intervals.pending.try_open(call.id(), open)?;
        Some([index as u64, began])
    }

    fn enter(&self, irqs_off: &IrqsOff, call: &Call, _: u64) -> Option<Note> {
        let cpu = ThisCpu::get(irqs_off)?;
        if !cpu.wants_current(irqs_off) {
            cpu.count_filtered(irqs_off);
            return None;
        }
        let open = open_of(call, self.intervals.stopwatch.now());
        Some([
            self.intervals.open(irqs_off, cpu, call.id(), &open)? as u64,
            open.began,
        ])
    }

    #[inline(always)]
    fn leave(&self, irqs_off: &IrqsOff, call: &Call) {
        if !self.leaves_quickly {
            return self.leave_slowly(irqs_off, call, None);
        }
        let ns = self
            .intervals
            .stopwatch
            .ns_between(call.note()[1], clock::ticks());
        if self.try_leave(irqs_off, call, ns).is_none() {
            self.leave_slowly(irqs_off, call, Some(ns));
        }
    }
}

/// The hooks of the kernel or of one module, so that each module's can go with it.
struct Hooked {
    /// A module's key, or 0.
    owner: usize,
    functions: usize,
    returns: Returns<Calls>,
}

struct Latency {
    list: Functions,
    /// What the list matched when it was checked.
    addresses: List<usize>,
    calls: Option<Arc<Calls>>,
    hooked: List<Hooked>,
    /// What hooks that have gone had dropped.
    dropped: u64,
}

/// The entry hooks that `items` match. If one matches none, and is not `optional`, that fails.
fn addresses_of<'a>(
    items: impl Iterator<Item = &'a [u8]>,
    optional: impl Fn(&[u8]) -> bool,
) -> Outcome<List<usize>> {
    let mut set = FtraceOps::unarmed().map_err(refused)?;
    for item in items {
        match add_item(&mut set, item) {
            Err(failure) if failure.cause == Cause::Invalid && optional(item) => {}
            added => added?,
        }
    }
    set.addresses().map_err(refused)
}

// The limit is 0 on a kernel without return hooks.
#[allow(clippy::absurd_extreme_comparisons)]
fn check_number(functions: usize) -> Outcome {
    if functions <= MAX_FUNCTIONS {
        return Ok(());
    }
    Err(failure!(Invalid, "the list matches {functions} functions, and on this kernel a run times at most {MAX_FUNCTIONS}; narrow it, or find the slow ones with samples first"))
}

fn prepare(config: &kprof_config) -> Outcome<KBox<dyn Probe>> {
    if MAX_FUNCTIONS == 0 {
        return Err(failure!(Missing, "this kernel has no return hooks (CONFIG_FPROBE, or CONFIG_KRETPROBES with ftrace); use the backtrace mode instead"));
    }
    let list = Functions::new(&config.functions)?;
    if list.items().next().is_none() {
        return Err(failure!(
            Invalid,
            "the latency mode needs the functions to time; name them with --functions"
        ));
    }
    // A module may be loaded later, so that its first calls are timed too.
    let addresses = addresses_of(list.items(), |item| module_in(item).is_some())?;
    check_number(addresses.len())?;
    timing::probe(Latency {
        list,
        addresses,
        calls: None,
        hooked: List::new(),
        dropped: 0,
    })
}

impl Latency {
    /// Hooks those of `addresses` that lie in `text`, and then `more`.
    fn hook(&mut self, owner: usize, text: Span, more: Option<usize>) -> Outcome {
        let mut chosen = List::new();
        let inside = self
            .addresses
            .iter()
            .filter(|&&at| text.offset_of(at as u64).is_some());
        inside.chain(&more).try_for_each(|&at| chosen.push(at))?;
        if let Some(calls) = self.calls.as_ref().filter(|_| !chosen.is_empty()) {
            let functions = chosen.len() - more.iter().len();
            check_number(functions + self.hooked.iter().map(|set| set.functions).sum::<usize>())?;
            let returns = hook_returns(&mut chosen, calls.clone())?;
            self.hooked.push(Hooked {
                owner,
                functions,
                returns,
            })?;
        }
        Ok(())
    }
}

impl Hooks for Latency {
    fn stopwatch() -> Stopwatch {
        Stopwatch::quickest()
    }

    fn attach(&mut self, run: &Environment, intervals: &Arc<Intervals>) -> Outcome<u64> {
        let is_tsc = intervals.stopwatch.is_tsc();
        self.calls = Some(shared(Calls {
            intervals: intervals.clone(),
            enters_quickly: is_tsc && run.filter.keeps_all() && !run.is_confined(),
            leaves_quickly: is_tsc && Timekeeper::is_plain(&run.plan),
        })?);
        let unhooked = time_call();
        self.hook(0, run.map().core, Some(hooked_address()))?;
        if self.addresses.iter().any(|&at| at as u64 >= MODULES_START) {
            for &key in module::keys()?.iter() {
                // The going of one that is live waits for the run's mutex.
                let lasting = |module: ModuleRef<'_>| {
                    (module.is_live() && !module.is_ours()).then(|| module.code()[0])
                };
                if let Some(text) = module::with(key, lasting).flatten() {
                    self.hook(key, text, None)?;
                }
            }
        }
        Ok(time_call().saturating_sub(unhooked))
    }

    fn dropped(&self) -> u64 {
        self.dropped
            + self
                .hooked
                .iter()
                .map(|set| set.returns.dropped())
                .sum::<u64>()
    }

    fn module_coming(&mut self, module: ModuleRef<'_>) {
        if self.hooked.iter().any(|set| set.owner == module.key()) {
            return;
        }
        let hooked = addresses_of(self.list.items_for(module), |_| true).and_then(|addresses| {
            self.addresses = addresses;
            self.hook(module.key(), module.code()[0], None)
        });
        if let Err(failure) = hooked {
            pr_warn!(
                "a new module's calls are not timed: {}\n",
                failure.text.as_str()
            );
        }
    }

    fn module_going(&mut self, module: ModuleRef<'_>) {
        if let Some(index) = self.hooked.iter().position(|set| set.owner == module.key()) {
            self.dropped += self.hooked[index].returns.dropped();
            self.hooked.discard(index);
        }
    }
}
