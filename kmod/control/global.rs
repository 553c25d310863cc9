// SPDX-License-Identifier: GPL-2.0

//! The one profiler, its mutex, and the kernel's notifications that reach it.
//!
//! The lock order is that mutex, then the CPU hotplug lock, then a probe's own mutexes,
//! then that of the address map. ftrace's and the tracepoints' locks nest inside it, and it nests
//! inside the module and reboot chains' locks. The sleep chain's lock nests inside ftrace's, so its
//! callbacks only try the mutex. Nothing touches user memory under it, hotplug callbacks never take
//! it, and neither does `open`, which runs under the lock of all misc devices.

use super::machine::Machine;
use super::profiler::{Profiler, Works, GOING_DOWN};
use super::run::Run;
use crate::source::probes::Probes;
use crate::sys::atomic::Ordering::Relaxed;
use crate::sys::clock;
use crate::sys::mem::List;
use crate::sys::module::ModuleRef;
use crate::sys::notifier::{Listener, Notifier};
use crate::sys::prelude::*;
use crate::sys::sync::{global_lock, SetOnce};
use crate::sys::work::{DelayedWork, Work};

/// How long the way into and out of sleep waits for the mutex: longer than the slowest start.
const LOCK_TIMEOUT_MILLIS: u32 = 10_000;

global_lock! {
    // SAFETY: `Registrations::new` initialises it before it sets `INITIALISED` or registers
    // anything.
    unsafe(uninit) static PROFILER: Mutex<Option<Profiler>> = None;
}

static INITIALISED: SetOnce<()> = SetOnce::new();

/// Runs `f` under the mutex. Fails only while the module is being loaded or removed.
pub(crate) fn with_profiler<R>(f: impl FnOnce(&mut Profiler) -> R) -> Result<R> {
    INITIALISED.copy().ok_or(ENODEV)?;
    PROFILER.lock().as_mut().map(f).ok_or(ENODEV)
}

/// Runs `f` under the mutex, if there is a profiler. Without one, nothing needs to hear of
/// anything.
fn notify(f: impl FnOnce(&mut Profiler)) {
    let _ = with_profiler(f);
}

fn notify_run(f: impl FnOnce(&mut Run, &Machine)) {
    notify(|profiler| profiler.with_running(f));
}

/// As [`notify`], but gives up, with false, if the mutex stays taken.
fn try_notify(f: impl FnOnce(&mut Profiler)) -> bool {
    for _ in 0..LOCK_TIMEOUT_MILLIS {
        if let Some(mut profiler) = PROFILER.try_lock() {
            if let Some(profiler) = &mut *profiler {
                f(profiler);
            }
            return true;
        }
        clock::sleep_micros(1000);
    }
    false
}

/// The profiler's existence, and its ties to the rest of the kernel.
pub(crate) struct Registrations {
    _notifiers: List<Notifier>,
    /// These are the last references, so that work is cancelled outside the mutex that it takes.
    _works: Works,
}

impl Registrations {
    /// # Safety
    ///
    /// This is called once.
    pub(crate) unsafe fn new(machine: Machine) -> Result<Self> {
        // SAFETY: By the caller's promise.
        unsafe { PROFILER.init() };
        INITIALISED.populate(());
        let mut notifiers = List::new();
        notifiers.push(Notifier::modules::<Events>()?)?;
        notifiers.push(Notifier::reboot::<Events>()?)?;
        #[cfg(CONFIG_PM_SLEEP)]
        notifiers.push(Notifier::sleep::<Events>()?)?;
        let works = Works {
            spill: DelayedWork::new::<Spill>()?,
            inspection: DelayedWork::new::<Inspection>()?,
        };
        // SAFETY: The modules' notifier is registered, and the drop removes the profiler first. A
        // module that is live under the mutex has yet to get past its notification, which takes it.
        let profiler = unsafe { Profiler::new(machine, works.clone()) }?;
        *PROFILER.lock() = Some(profiler);
        Ok(Self {
            _notifiers: notifiers,
            _works: works,
        })
    }
}

impl Drop for Registrations {
    fn drop(&mut self) {
        // Any run ends under the mutex, and while the notifiers still tell it of modules going.
        *PROFILER.lock() = None;
    }
}

struct Events;

impl Listener for Events {
    fn module_coming(module: ModuleRef<'_>) {
        notify_run(|run, machine| run.module_coming(machine, module));
    }

    fn module_live(module: ModuleRef<'_>) {
        notify_run(|run, machine| run.module_live(machine, module));
    }

    fn module_going(module: ModuleRef<'_>) {
        notify_run(|run, machine| run.module_going(machine, module));
    }

    fn rebooting() {
        notify(Profiler::go_down);
    }

    fn may_sleep() -> bool {
        let stopped = try_notify(Profiler::go_down);
        if !stopped {
            pr_warn!("too busy to stop the counters, so the machine stays awake; try again\n");
        }
        stopped
    }

    fn awake() {
        GOING_DOWN.store(false, Relaxed);
        // If this gives up, the next inspection finds the probes paused, and resumes them.
        try_notify(|profiler| profiler.with_probes(Probes::resume));
    }
}

struct Spill;

impl Work for Spill {
    fn run() {
        notify(Profiler::spill);
    }
}

struct Inspection;

impl Work for Inspection {
    fn run() {
        notify(Profiler::inspect);
    }
}
