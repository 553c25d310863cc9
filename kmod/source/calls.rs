// SPDX-License-Identifier: GPL-2.0

//! The probe that counts calls exactly, through ftrace's entry hooks.

use super::cpus::EachCpu;
use super::environment::Environment;
use super::hook::{Hook, HookCpu};
use super::probe::{Probe, ProbeKind, Started};
use super::tables::TableKind;
use crate::failure::{failure, valid_prefix, Cause, Failure, Outcome};
use crate::plan::Uses;
use crate::sys::atomic::AtomicU64;
use crate::sys::clock;
use crate::sys::context::IrqsOff;
use crate::sys::cpu_local::PerCpuBox;
use crate::sys::ftrace::{self, FtraceOps, FunctionEntry};
use crate::sys::mem::{boxed, shared, List, NoMemory, Node};
use crate::sys::module::ModuleRef;
use crate::sys::percpu::per_cpu_box;
use crate::sys::prelude::*;
use crate::sys::sync::Arc;
use crate::table::address_map::AddressMap;
use crate::table::arcs::Arcs;
use crate::totals::Totals;
use crate::util::abi::kprof_config;
use crate::util::math::add;
use crate::util::text::until_nul;

const USES: Uses = Uses {
    functions: true,
    ..Uses::NOTHING
};

pub(super) const FLAT: ProbeKind = ProbeKind {
    uses: USES,
    prepare: prepare::<false>,
};
pub(super) const WITH_CALLERS: ProbeKind = ProbeKind {
    uses: USES,
    prepare: prepare::<true>,
};

/// Each of the two tables takes this fraction of a CPU's memory. Arcs are small, and few.
const TABLE_DIVISOR: usize = 4;

per_cpu_box! {
    struct ThisCpu(HookCpu<Arcs>);
}

struct Counting<const CALLERS: bool>;

// SAFETY: It only writes this CPU's table, and queues an irq_work.
unsafe impl<const CALLERS: bool> FunctionEntry for Counting<CALLERS> {
    #[inline(always)]
    fn try_enter(irqs_off: &IrqsOff, callee: u64, return_address: u64) -> bool {
        let caller = if CALLERS { return_address } else { 0 };
        ThisCpu::get(irqs_off).is_none_or(|cpu| {
            cpu.keeps_all
                && cpu
                    .lane
                    .write(irqs_off, |arcs| arcs.count_again(caller, callee))
                    != Some(false)
        })
    }

    #[inline(always)]
    fn enter(irqs_off: &IrqsOff, callee: u64, return_address: u64) {
        let Some(cpu) = ThisCpu::get(irqs_off) else {
            return;
        };
        if !cpu.keeps_current(irqs_off) {
            cpu.lane.write(irqs_off, |arcs| add(&mut arcs.filtered, 1));
            return;
        }
        let caller = if CALLERS { return_address } else { 0 };
        // Asking for a drain calls hooked functions, so it must wait until the write has ended.
        if cpu.lane.write(irqs_off, |arcs| arcs.count(caller, callee)) == Some(true) {
            cpu.lane.request_drain();
        }
    }
}

struct ArcTables;

impl TableKind for ArcTables {
    type Table = Arcs;

    fn create(&self, run: &Environment, node: Node) -> Result<(KBox<Arcs>, usize), NoMemory> {
        let arcs = Arcs::within(run.plan.table_bytes / TABLE_DIVISOR, node)?;
        let bytes = size_of::<Arcs>() + arcs.memory().len();
        Ok((boxed(arcs)?, bytes))
    }

    fn add(arcs: &mut Arcs, cpu: u32, map: &AddressMap, totals: &mut Totals) -> u64 {
        let calls = totals.add_arcs(cpu, arcs, map);
        arcs.clear();
        calls
    }

    fn discard(arcs: &mut Arcs) {
        arcs.clear();
    }
}

/// The functions that a run counts.
struct Calls {
    hooks: FtraceOps,
    /// Comma-separated; empty for all functions.
    list: List<u8>,
}

fn prepare<const CALLERS: bool>(config: &kprof_config) -> Outcome<KBox<dyn Probe>> {
    if !ftrace::AVAILABLE {
        return Err(failure!(Missing, "this kernel has no ftrace entry hooks (CONFIG_DYNAMIC_FTRACE); use the backtrace mode instead"));
    }
    let mut hooks = FtraceOps::new::<Counting<CALLERS>>().map_err(|_| NoMemory)?;
    let mut list = List::new();
    list.extend(until_nul(&config.functions))?;
    items(&list).try_for_each(|item| add_item(&mut hooks, item))?;
    let probe = boxed(Calls { hooks, list })?;
    Ok(probe)
}

impl Probe for Calls {
    fn start(&mut self, run: &Arc<Environment>) -> Outcome<Started> {
        let cpus = EachCpu::start(Hook::<ThisCpu>::COVERED_CPUS, ArcTables, run)?;
        let unhooked = time_call();
        self.hooks.enable().map_err(refused)?;
        Ok(Started {
            cpus,
            event_ticks: shared(AtomicU64::new(time_call().saturating_sub(unhooked)))?,
            sampling: None,
        })
    }

    /// Adds what the list matches in a module that is being loaded. ftrace keeps only addresses.
    fn module_coming(&mut self, module: ModuleRef<'_>) {
        let may_match = |item: &&[u8]| {
            item.strip_prefix(b"mod:")
                .is_none_or(|wanted| is_module(wanted, module.name()))
        };
        for item in items(&self.list).filter(may_match) {
            match add_item(&mut self.hooks, item) {
                Err(failure) if failure.cause != Cause::Invalid => {
                    pr_warn!(
                        "a new module's calls are not counted: {}\n",
                        failure.text.as_str()
                    );
                }
                _ => {}
            }
        }
    }

    fn module_going(&mut self, module: ModuleRef<'_>) {
        self.hooks.remove_module(module);
    }
}

fn items(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|&byte| byte == b',')
        .filter(|_| !list.is_empty())
        .map(<[u8]>::trim_ascii)
}

/// The loader turns the dashes of a file's name into underscores.
fn is_module(wanted: &[u8], name: &[u8]) -> bool {
    let as_loaded = |&byte| if byte == b'-' { b'_' } else { byte };
    wanted.iter().map(as_loaded).eq(name.iter().copied())
}

fn add_item(hooks: &mut FtraceOps, item: &[u8]) -> Outcome {
    let (added, lack) = match item.strip_prefix(b"mod:") {
        Some(wanted) => {
            let added = hooks.add_module(|name| is_module(wanted, name));
            (added, "is not a loaded module with entry hooks; load it first. Rust modules have none")
        }
        None => (hooks.add_glob(item), "matches no function with an entry hook; /sys/kernel/tracing/available_filter_functions lists them"),
    };
    added.map_err(|error| match error {
        EINVAL => failure!(Invalid, "'{:.64}' {lack}", valid_prefix(item)),
        _ => refused(error),
    })
}

/// The quickest of a few batches, since an interrupt spoils one.
fn time_call() -> u64 {
    const BATCHES: u32 = 8;
    const CALLS: u64 = 16;
    let batch = |_| {
        let began = clock::ticks();
        (0..CALLS).for_each(|_| ftrace::call_hooked());
        clock::ticks().wrapping_sub(began) / CALLS
    };
    (0..BATCHES).map(batch).min().unwrap_or(0)
}

fn refused(error: Error) -> Failure {
    match error {
        ENOMEM => NoMemory.into(),
        _ => failure!(Missing, "ftrace refused with error {}; see that kernel.ftrace_enabled is 1, and the kernel's log", -error.to_errno()),
    }
}
