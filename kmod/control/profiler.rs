// SPDX-License-Identifier: GPL-2.0

//! Which run there is, who may start and see it, and the events that reach it.
//!
//! One mutex covers all of it. The lock order is that mutex, then the CPU hotplug lock, then the
//! buffers' mutex. ftrace's and the tracepoints' locks nest inside it, and it nests inside the
//! module and reboot chains' locks. The sleep chain's lock nests inside ftrace's, so its callbacks
//! only try the mutex. Nothing touches user memory under it, hotplug callbacks never take it, and
//! neither does `open`, which runs under the lock of all misc devices.

use super::machine::Machine;
use super::run::{idle_status, Request, Run};
use crate::failure::{failure, Outcome};
use crate::source::buffers::DrainScope;
use crate::source::Sources;
use crate::sys::atomic::{AtomicBool, Ordering::Relaxed};
use crate::sys::mem::List;
use crate::sys::module::ModuleRef;
use crate::sys::notifier::{Listener, Notifier};
use crate::sys::prelude::*;
use crate::sys::series::Errno;
use crate::sys::sync::global_lock;
use crate::sys::work::{self, DelayedWork};
use crate::sys::{clock, perf};
use crate::util::abi::{
    kprof_config, kprof_info, kprof_status, kprof_target, KPROF_FLAG_BACKGROUND,
    KPROF_FLAG_REPLACE, KPROF_FLAG_RESUME, KPROF_FLAG_UNTIL_CLOSE, KPROF_SOURCE_DIRECT,
};

/// How often each CPU's counter is checked.
const INSPECTION_MILLIS: u32 = 1000;
/// How long the way into and out of sleep waits for the mutex: longer than the slowest start.
const PATIENCE_MILLIS: u32 = 10_000;

/// Tells one open file from the others.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Client(pub(crate) usize);

impl Client {
    /// Whoever loads the module.
    pub(crate) const LOADER: Self = Self(0);
}

/// At most one of the two runs is running.
pub(crate) struct Profiler {
    machine: Machine,
    idle: KBox<kprof_status>,
    /// The run that everyone sees, and the file whose release stops it.
    ordinary: Option<(KBox<Run>, Option<Client>)>,
    /// A run that only its own file sees.
    background: Option<(KBox<Run>, Client)>,
    inspected_ns: u64,
}

global_lock! {
    // SAFETY: `Registrations::new` initialises it before anything can use it.
    unsafe(uninit) static PROFILER: Mutex<Option<Profiler>> = None;
}

/// Whether the machine is on its way to sleep or to another kernel. It is set under the mutex,
/// and cleared without it.
static GOING_DOWN: AtomicBool = AtomicBool::new(false);

/// Runs `f` under the mutex. Fails only while the module is being loaded or removed.
pub(crate) fn with<R>(f: impl FnOnce(&mut Profiler) -> R) -> Result<R> {
    PROFILER.lock().as_mut().map(f).ok_or(ENODEV)
}

impl Profiler {
    /// Starts a run, and gives its status. Bad input leaves a run that is going alone.
    pub(crate) fn start(
        &mut self,
        client: Client,
        config: &mut kprof_config,
        targets: &[kprof_target],
    ) -> Outcome<&kprof_status> {
        let locked = |_| {
            failure!(Denied, "the kernel is locked down against profiling; boot without lockdown=confidentiality")
        };
        perf::check_lockdown().map_err(locked)?;
        let request = Request::new(&self.machine, config, targets)?;
        let plan = request.plan;
        let background = plan.has(KPROF_FLAG_BACKGROUND);
        let running = self
            .running()
            .map(|run| run.plan.has(KPROF_FLAG_BACKGROUND));
        if running.is_some_and(|yields| background || !(yields || plan.has(KPROF_FLAG_REPLACE))) {
            return Err(failure!(
                Running,
                "a run is going already; end it with `kprof stop` first"
            ));
        }
        if let Some(run) = self.running() {
            run.stop();
        }

        let owner = plan.has(KPROF_FLAG_UNTIL_CLOSE).then_some(client);
        match &mut self.ordinary {
            Some((run, old_owner)) if plan.has(KPROF_FLAG_RESUME) && run.can_resume(&request) => {
                run.start(&self.machine, request, config)?;
                *old_owner = owner;
            }
            _ => {
                let mut run = Run::new(plan, &self.idle)?;
                run.start(&self.machine, request, config)?;
                match background {
                    true => self.background = Some((run, client)),
                    false => self.ordinary = Some((run, owner)),
                }
            }
        }
        if !background {
            self.background.take_if(|(_, owner)| *owner == client);
        }
        if GOING_DOWN.load(Relaxed) {
            self.for_sources(Sources::pause);
        }
        work::run_after(INSPECTION_MILLIS);
        Ok(self.run(client).map_or(&*self.idle, |run| &run.status))
    }

    fn running(&mut self) -> Option<&mut Run> {
        let ordinary = self.ordinary.as_mut().map(|(run, _)| &mut **run);
        let background = self.background.as_mut().map(|(run, _)| &mut **run);
        [ordinary, background]
            .into_iter()
            .flatten()
            .find(|run| run.is_running())
    }

    fn for_sources(&mut self, f: impl FnOnce(&mut Sources)) {
        if let Some(sources) = self.running().and_then(Run::sources) {
            f(sources);
        }
    }

    fn go_down(&mut self) {
        GOING_DOWN.store(true, Relaxed);
        self.for_sources(Sources::pause);
    }

    /// The run that `client` sees.
    fn run(&self, client: Client) -> Option<&Run> {
        let own = self
            .background
            .as_ref()
            .filter(|(_, owner)| *owner == client)
            .map(|(run, _)| &**run);
        own.or(self.ordinary.as_ref().map(|(run, _)| &**run))
    }

    /// Does `f` to the run that `client` sees, if there is one. An `id` other than 0 must be its.
    pub(crate) fn change(&mut self, client: Client, id: u64, f: impl FnOnce(&mut Run)) -> Result {
        let own = self
            .background
            .as_mut()
            .filter(|(_, owner)| *owner == client)
            .map(|(run, _)| run);
        match own.or(self.ordinary.as_mut().map(|(run, _)| run)) {
            Some(run) if id == 0 || id == run.status.run_id => f(run),
            None if id == 0 => {}
            _ => return Err(Errno::Stale.into()),
        }
        Ok(())
    }

    /// What `client` sees, up to date.
    pub(crate) fn view(&mut self, client: Client) -> Result<(&kprof_status, Option<&Run>)> {
        self.change(client, 0, Run::gather)?;
        Ok(self
            .run(client)
            .map_or((&self.idle, None), |run| (&run.status, Some(run))))
    }

    pub(crate) fn info(&mut self) -> kprof_info {
        let direct = self
            .running()
            .is_some_and(|run| run.status.config.source == KPROF_SOURCE_DIRECT);
        self.machine.info(direct)
    }

    /// Ends what lasts only as long as `client` does.
    #[inline(never)]
    pub(crate) fn release(&mut self, client: Client) {
        self.background.take_if(|(_, owner)| *owner == client);
        if let Some((run, owner)) = self
            .ordinary
            .as_mut()
            .filter(|(_, owner)| *owner == Some(client))
        {
            run.stop();
            *owner = None;
        }
    }
}

/// The profiler's existence, and its ties to the rest of the kernel.
pub(crate) struct Registrations {
    notifiers: List<Notifier>,
    _chore: DelayedWork,
}

impl Registrations {
    /// # Safety
    ///
    /// This is called once, and before [`with`].
    pub(crate) unsafe fn new(machine: Machine) -> Result<Self> {
        // SAFETY: By the caller's promise; and only a run uses the chore.
        let chore = unsafe {
            PROFILER.init();
            DelayedWork::new::<Self>()
        };
        let idle = idle_status(&machine)?;
        let mut service = Self {
            notifiers: List::new(),
            _chore: chore,
        };
        *PROFILER.lock() = Some(Profiler {
            machine,
            idle,
            ordinary: None,
            background: None,
            inspected_ns: 0,
        });
        service.notifiers.push(Notifier::modules::<Self>()?)?;
        service.notifiers.push(Notifier::reboot::<Self>()?)?;
        #[cfg(CONFIG_PM_SLEEP)]
        service.notifiers.push(Notifier::sleep::<Self>()?)?;
        Ok(service)
    }
}

impl Drop for Registrations {
    fn drop(&mut self) {
        // Any run ends under the mutex, and while the notifiers still tell it of modules going.
        *PROFILER.lock() = None;
    }
}

/// Runs `f` on the run that is running, if any.
fn if_running(f: impl FnOnce(&mut Run, &Machine)) {
    if let Some(profiler) = &mut *PROFILER.lock() {
        let machine = profiler.machine;
        if let Some(run) = profiler.running() {
            f(run, &machine);
        }
    }
}

/// As [`with`], but gives up, with false, if the mutex stays taken.
fn patiently(f: impl FnOnce(&mut Profiler)) -> bool {
    for _ in 0..PATIENCE_MILLIS {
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

impl Listener for Registrations {
    fn module_coming(module: ModuleRef<'_>) {
        if_running(|run, machine| run.module_coming(machine, module));
    }

    fn module_live(module: ModuleRef<'_>) {
        if_running(|run, machine| run.module_live(machine, module));
    }

    fn module_going(module: ModuleRef<'_>) {
        if_running(|run, machine| run.module_going(machine, module));
    }

    fn rebooting() {
        // With no profiler there is nothing to stop.
        let _ = with(Profiler::go_down);
    }

    fn may_sleep() -> bool {
        let stopped = patiently(Profiler::go_down);
        if !stopped {
            pr_warn!("too busy to stop the counters, so the machine stays awake; try again\n");
        }
        stopped
    }

    fn awake() {
        GOING_DOWN.store(false, Relaxed);
        // If this gives up, the next inspection finds the sources paused, and resumes them.
        patiently(|profiler| profiler.for_sources(Sources::resume));
    }
}

impl work::Task for Registrations {
    fn run() {
        let mut guard = PROFILER.lock();
        let Some(profiler) = &mut *guard else { return };
        let machine = profiler.machine;
        let Some(run) = profiler.running() else {
            return;
        };
        run.drain(DrainScope::Crowded);
        run.relist_modules(&machine);
        let now_ns = clock::monotonic_ns();
        let due =
            now_ns.saturating_sub(profiler.inspected_ns) >= u64::from(INSPECTION_MILLIS) * 900_000;
        if due && !GOING_DOWN.load(Relaxed) {
            profiler.inspected_ns = now_ns;
            profiler.for_sources(|sources| {
                if sources.is_paused() {
                    sources.resume()
                } else {
                    sources.inspect()
                }
            });
        }
        work::run_after(INSPECTION_MILLIS);
    }
}
