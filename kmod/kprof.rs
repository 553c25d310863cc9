// SPDX-License-Identifier: GPL-2.0

//! kprof, a kernel profiler that samples by NMI into per-CPU tables.
//!
//! A sample goes from a `source` into its CPU's `table`, from there into the `totals`, and through
//! the `device` to user space. `control` says what is going on, and `sys` wraps the kernel for all
//! of them.

// A kernel that lacks one of these leaves the code that serves it unused.
#![cfg_attr(
    not(all(
        CONFIG_DYNAMIC_FTRACE,
        CONFIG_PM_SLEEP,
        CONFIG_TRACEPOINTS,
        CONFIG_UNWINDER_ORC
    )),
    allow(dead_code, unused_mut)
)]

mod control;
mod device;
mod failure;
mod image;
mod plan;
mod pmu;
mod source;
mod sys;
mod table;
mod totals;
mod unwind;
mod util;

/// Generated from `include/kprof.h`. The other parts reach it through [`util::abi`].
#[allow(clippy::all, dead_code, non_camel_case_types, unreachable_pub)]
mod uapi {
    include!(concat!(env!("KPROF_GENERATED"), "/uapi_generated.rs"));
}

use crate::control::global::{with_profiler, Registrations};
use crate::control::machine::Machine;
use crate::control::profiler::Client;
use crate::device::histogram::Layout;
use crate::device::OpenFile;
use crate::failure::{failure, valid_prefix, Cause, Failure, Outcome};
use crate::plan::event::check_period;
use crate::plan::flags::Source;
use crate::plan::time::parse_duration;
use crate::sys::device::{Device, ProcProfile};
use crate::sys::parameters::Parameters;
use crate::sys::prelude::*;
use crate::sys::series::parameter;
use crate::util::abi::{kprof_config, KPROF_EVENT_RAW, KPROF_FLAG_FOLD, KPROF_SOURCE_AUTO};

module! {
    type: Kprof,
    name: "kprof",
    authors: ["The kprof developers"],
    description: "Kernel profiler on the x86 PMU, with a /proc/profile-compatible device",
    license: "GPL",
    params: {
        step: u32 {
            default: 4,
            description: "Bytes of kernel text in each bin that read() gives",
        },
        procfs: u32 {
            default: 0,
            description: "1 makes /proc/profile a link to /dev/kprof",
        },
    },
}

// The fields are in the order of their removal.
struct Kprof {
    _device: Device<OpenFile>,
    _link: Option<ProcProfile>,
    _registrations: Registrations,
}

impl Module for Kprof {
    fn init(_: &'static ThisModule) -> Result<Self> {
        let mut config = sys::mem::zeroed::<kprof_config>()?;
        let starts = configure(&mut config).map_err(refuse)?;
        let machine = Machine::probe(parameter(module_parameters::step.value())).map_err(refuse)?;
        device::LAYOUT.populate(Layout::new(machine.step, machine.text.len).map_err(refuse)?);
        // SAFETY: A module is initialised once.
        let registrations = unsafe { Registrations::new(machine) }?;
        let link = link(parameter(module_parameters::procfs.value())).map_err(refuse)?;
        if starts {
            with_profiler(|profiler| profiler.start(Client::LOADER, &mut config, &[]).map(drop))?
                .map_err(refuse)?;
        }
        // Last, since nothing may fail once a file can be open.
        Ok(Self {
            _device: Device::new(c"kprof")?,
            _link: link,
            _registrations: registrations,
        })
    }
}

#[inline(never)]
fn refuse(failure: Failure) -> Error {
    pr_err!("{}\n", failure.text.as_str());
    match failure.cause {
        Cause::Held => EBUSY,
        cause => device::errno(cause),
    }
}

/// Puts the parameters into `config`. True if they ask for sampling to start.
fn configure(config: &mut kprof_config) -> Outcome<bool> {
    let Parameters {
        source,
        slice,
        last,
        event,
        period,
    } = Parameters::given();
    let known = Source::ALL
        .into_iter()
        .find(|known| known.name().as_bytes() == source);
    let unknown = || {
        failure!(
            Invalid,
            "there is no source '{:.32}'; use auto, direct, shared or timer",
            valid_prefix(source)
        )
    };
    config.source = if source == b"auto" {
        KPROF_SOURCE_AUTO
    } else {
        known.ok_or_else(unknown)? as u32
    };

    if let Some(event) = event {
        (config.events[0].kind, config.events[0].select) = (KPROF_EVENT_RAW, event);
        if pmu::event::code_of(event) == pmu::event::P6_CYCLES {
            pr_info!("event 0x79 is the P6's cycles event; using this CPU's\n");
        }
    }
    if let Some(period) = period {
        check_period(period)?;
        config.events[0].period = period;
    }
    config.slice_ns = parse_duration("slice", slice)?;
    config.last_ns = parse_duration("last", last)?;
    config.flags = KPROF_FLAG_FOLD;
    Ok(event.is_some() || period.is_some() || config.slice_ns != 0 || config.last_ns != 0)
}

fn link(procfs: u32) -> Outcome<Option<ProcProfile>> {
    match procfs {
        0 => Ok(None),
        1 => ProcProfile::new(c"/dev/kprof").map(Some).map_err(|error| match error {
            EEXIST => failure!(Invalid, "the kernel has its own /proc/profile; leave procfs=1 out, or boot without profile="),
            _ => sys::mem::NoMemory.into(),
        }),
        _ => Err(failure!(Invalid, "procfs={procfs} is not possible; use 0 or 1")),
    }
}
