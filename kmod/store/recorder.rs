// SPDX-License-Identifier: GPL-2.0

//! Turning an interrupt or a context switch into an entry of a CPU's table.
//!
//! All of this runs in NMIs or with interrupts off: it takes no lock and allocates nothing.

use kernel::prelude::*;
use kernel::sync::Arc;

use super::directory::{in_core, Directory, Span};
use super::generated::{Function, Generated};
use super::location::Location;
use super::table::{add, Detail, Entry, Table};
use crate::abi::*;
use crate::config::Plan;
use crate::failure::{failure, Outcome};
use crate::source::sleepers::Absence;
use crate::sys::cpu::Local;
use crate::sys::image::{SymbolText, MODULES_START};
use crate::sys::interrupt::Interrupt;
use crate::sys::mem::{boxed, NoMemory};
use crate::sys::task::{Pid, Tag, Task};
use crate::sys::unwind::{is_ftrace_trampoline, Walk};
use crate::unwind::trace::Trace;
use crate::unwind::Unwinder;

/// Each ftrace trampoline has a page to itself.
const TRAMPOLINE_SIZE: u32 = 4096;

/// Which processes a run keeps, and whose view of PIDs it reports.
pub(crate) struct Focus {
    starter: Pid,
    process: Option<Pid>,
    descendants: bool,
}

impl Focus {
    /// Looks `pid` up in the current PID namespace. 0 keeps every process.
    pub(crate) fn new(pid: u32, plan: &Plan) -> Outcome<Self> {
        let gone = || {
            failure!(
                NoProcess,
                "there is no process {pid}; give the PID of a running one"
            )
        };
        Ok(Self {
            starter: Pid::of_current().ok_or_else(gone)?,
            process: (pid != 0)
                .then(|| Pid::find(pid).ok_or_else(gone))
                .transpose()?,
            descendants: plan.has(KPROF_FLAG_DESCENDANTS),
        })
    }

    #[inline(always)]
    pub(crate) fn keeps_current(&self, local: &Local) -> bool {
        self.process
            .as_ref()
            .is_none_or(|process| self.includes(process, Task::current(local)))
    }

    #[inline(never)]
    fn includes(&self, process: &Pid, task: Task<'_>) -> bool {
        if self.descendants {
            task.descends_from(process)
        } else {
            task.belongs_to(process)
        }
    }
}

/// One of a CPU's two tables, with all that filling it needs.
///
/// # Invariants
///
/// While samples are recorded, the modules that have rules in `directory` are loaded.
#[repr(align(128))]
pub(crate) struct Recorder {
    pub(crate) table: Table,
    /// Where [`Self::try_sample`] applies: the kernel's text, or with stacks nowhere.
    quick: Span,
    /// The task of the last sample that was kept, and its part of a detail.
    last_tag: Tag,
    last_detail: Detail,
    plan: Plan,
    /// Whether the plan has stacks.
    stacks: bool,
    directory: Arc<Directory>,
    focus: Arc<Focus>,
    unwinder: Unwinder,
    trace: Trace,
}

impl Recorder {
    /// `share` is as for [`Table::new`].
    #[inline(never)]
    pub(crate) fn new(
        plan: &Plan,
        share: usize,
        directory: Arc<Directory>,
        focus: Arc<Focus>,
    ) -> Result<KBox<Self>, NoMemory> {
        let stacks = plan.has_stacks();
        boxed(Self {
            table: Table::new(share, stacks)?,
            quick: if stacks {
                Span::default()
            } else {
                directory.core
            },
            last_tag: Tag::NONE,
            last_detail: Detail::NONE,
            plan: *plan,
            stacks,
            directory,
            focus,
            unwinder: Unwinder::within(if stacks { share / 16 } else { 0 })?,
            trace: Trace::new()?,
        })
    }

    /// Makes an empty table fit to become the active one.
    pub(crate) fn prepare(&mut self, directory: &Arc<Directory>) {
        self.last_tag = Tag::NONE;
        if !Arc::ptr_eq(&self.directory, directory) {
            self.directory = directory.clone();
            self.unwinder.cache.clear();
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
            + size_of::<Self>()
    }

    /// Counts the commonest kind of sample, with no call: one without a stack, in the kernel's own
    /// text, of the same task as the last. For any other it changes nothing, and gives false.
    #[inline(always)]
    pub(crate) fn try_sample(&mut self, interrupt: &Interrupt<'_>, weight: u64) -> bool {
        // No user-mode code can be fetched from there, but an NMI can find it trying.
        let Some(location) =
            in_core(&self.quick, interrupt.frame().ip).filter(|_| !interrupt.in_user_mode())
        else {
            return false;
        };
        let counted = Task::current(interrupt.local()).tag() == self.last_tag
            && self.table.try_sample(
                location,
                self.last_detail.in_context(interrupt.context()),
                weight,
            );
        if counted {
            add(&mut self.table.tally.interrupts, 1);
            add(&mut self.table.tally.taken, weight);
        }
        counted
    }

    /// Counts any sample. True if the table should now be emptied.
    #[inline(always)]
    pub(crate) fn sample(&mut self, interrupt: &Interrupt<'_>, weight: u64) -> bool {
        add(&mut self.table.tally.interrupts, 1);
        add(&mut self.table.tally.taken, weight);
        let task = Task::current(interrupt.local());
        if task.tag() != self.last_tag {
            if !self.focus.keeps_current(interrupt.local()) {
                add(&mut self.table.tally.filtered, weight);
                return false;
            }
            (self.last_tag, self.last_detail) = (task.tag(), self.detail_of(task));
        }
        let ip = interrupt.frame().ip;
        if interrupt.in_user_mode() {
            return self.sample_user(ip, self.last_detail, weight);
        }
        let mut detail = self.last_detail.in_context(interrupt.context());
        if self.stacks {
            detail = detail.with_stack(self.stack(interrupt, task));
        }
        let location = in_core(&self.directory.core, ip).unwrap_or_else(|| {
            locate(
                interrupt.local(),
                &self.directory,
                &mut self.table.generated,
                ip,
            )
        });
        self.table.sample(location, detail, weight)
    }

    #[inline(never)]
    fn detail_of(&mut self, task: Task<'_>) -> Detail {
        let (pid, name) = task.tag().key();
        Detail::of_task(
            self.table
                .tasks
                .intern(pid, name, || task.process(&self.focus.starter)),
        )
    }

    /// Even a kernel-only counter's interrupt can arrive just after the return to user mode.
    #[inline(never)]
    fn sample_user(&mut self, ip: u64, detail: Detail, weight: u64) -> bool {
        if !self.plan.has(KPROF_FLAG_USER) {
            add(&mut self.table.tally.filtered, weight);
            return false;
        }
        let location = Location::user(if self.plan.has(KPROF_FLAG_USER_ADDRESSES) {
            ip
        } else {
            0
        });
        self.table.sample(location, detail, weight)
    }

    /// Walks the interrupted stack, and gives its number in the table.
    #[inline(never)]
    fn stack(&mut self, interrupt: &Interrupt<'_>, current: Task<'_>) -> u16 {
        // SAFETY: By the invariant.
        let walked = unsafe {
            self.unwinder
                .fast(interrupt, current, &self.directory, &mut self.trace)
        };
        if walked.is_none() {
            add(&mut self.table.tally.unwind_fallbacks, 1);
            self.walk_slowly(interrupt);
        } else if self.plan.has(KPROF_FLAG_CHECK_UNWIND) {
            self.check(interrupt);
        }
        self.table
            .stacks
            .intern(self.trace.hash(), self.trace.frames(), self.trace.end())
    }

    #[inline(never)]
    fn walk_slowly(&mut self, interrupt: &Interrupt<'_>) {
        self.follow(interrupt.local(), Walk::of_interrupt(interrupt));
    }

    fn follow(&mut self, local: &Local, walk: Walk<'_>) {
        let locate = |pc| locate(local, &self.directory, &mut self.table.generated, pc);
        self.unwinder.finish(walk, locate, &mut self.trace);
    }

    /// Compares the trace with what the kernel's unwinder makes of the same stack.
    #[inline(never)]
    fn check(&mut self, interrupt: &Interrupt<'_>) {
        let mut walk = Walk::of_interrupt(interrupt);
        let mut next = || {
            walk.next()
                .map(|pc| self.directory.find(pc).map(|(location, _)| location))
        };
        let same_frames = self
            .trace
            .frames()
            .iter()
            .all(|&frame| next() == Ok(Some(frame)));
        let same_end = next().err().unwrap_or(KPROF_STACK_TOO_DEEP) == u32::from(self.trace.end());
        add(&mut self.table.tally.unwind_checked, 1);
        add(
            &mut self.table.tally.unwind_mismatches,
            (!(same_frames && same_end)).into(),
        );
    }

    /// Counts the absence of a task that is about to run. True if the table should now be emptied.
    ///
    /// Its stack is still as it was when it left, so nothing of that had to be kept meanwhile.
    pub(crate) fn sleep(&mut self, local: &Local, task: Task<'_>, absence: &Absence) -> bool {
        add(&mut self.table.tally.taken, 1);
        add(&mut self.table.tally.interrupts, 1);
        let mut walk = Walk::of_waiting(task);
        let location = locate(
            local,
            &self.directory,
            &mut self.table.generated,
            walk.next().unwrap_or(0),
        );
        self.follow(local, walk);
        let stack =
            self.table
                .stacks
                .intern(self.trace.hash(), self.trace.frames(), self.trace.end());
        let detail = self.detail_of(task).with_stack(stack);
        let sums = [absence.asleep_ns, absence.waiting_ns];
        self.table.count(
            Entry {
                location,
                detail,
                sleeps: 1,
                sums,
            },
            1,
        )
    }

    /// Counts a task's leaving whose absence will not be recorded.
    pub(crate) fn skip(&mut self, filtered: bool) {
        let tally = &mut self.table.tally;
        add(&mut tally.taken, 1);
        add(&mut tally.interrupts, 1);
        add(
            if filtered {
                &mut tally.filtered
            } else {
                &mut tally.lost
            },
            1,
        );
    }
}

/// The location of code that is running, or is to be returned to.
#[inline(never)]
fn locate(
    local: &Local,
    directory: &Directory,
    generated: &mut Generated,
    address: u64,
) -> Location {
    match directory.find(address) {
        Some((location, _)) => location,
        None => {
            ask_kernel(local, directory, generated, address).unwrap_or(Location::unknown(address))
        }
    }
}

/// Names code that may have come or gone without notice.
#[cold]
#[inline(never)]
fn ask_kernel(
    local: &Local,
    directory: &Directory,
    generated: &mut Generated,
    address: u64,
) -> Option<Location> {
    if address < MODULES_START {
        return None;
    }
    match SymbolText::new().describe(address) {
        Some(symbol) if symbol.in_module => {
            directory.in_module(address).map(|(location, _)| location)
        }
        Some(symbol) => Some(generated.locate(
            Function {
                image: KPROF_IMAGE_BPF,
                name: symbol.name,
                size: symbol.size,
            },
            symbol.offset,
        )),
        None => is_ftrace_trampoline(local, address).then(|| {
            let function = Function {
                image: KPROF_IMAGE_FTRACE,
                name: b"ftrace_trampoline",
                size: TRAMPOLINE_SIZE,
            };
            generated.locate(function, address as u32 % TRAMPOLINE_SIZE)
        }),
    }
}
