// SPDX-License-Identifier: GPL-2.0

//! Running on a given CPU, and data that belongs to one.

use core::marker::PhantomData;
use core::ptr::{self, NonNull};
use core::sync::atomic::{compiler_fence, Ordering};

use kernel::error::to_result;
use kernel::prelude::*;
use kernel::sync::Arc;
use kernel::types::{NotThreadSafe, Opaque};

use super::{bindings, percpu};

/// One more than the highest id that a CPU can have. There may be holes below it.
pub(crate) fn ids() -> u32 {
    // SAFETY: It has no preconditions.
    unsafe { bindings::kprof_c_cpu_ids() }
}

pub(crate) fn is_online(cpu: u32) -> bool {
    // SAFETY: It takes any number.
    unsafe { bindings::kprof_c_cpu_online(cpu) }
}

/// Proof that the code stays on one CPU, and that this CPU's [`Slot`]s keep their contents.
pub(crate) struct Local(NotThreadSafe);

impl Local {
    /// # Safety
    ///
    /// While the value lives, interrupts are off, or this is the CPU's hotplug thread.
    #[inline(always)]
    pub(super) unsafe fn new() -> Self {
        Self(NotThreadSafe)
    }
}

/// Runs `f` with interrupts off, and without telling lockdep or a tracer.
#[inline(always)]
pub(crate) fn masked<R>(f: impl FnOnce(&Local) -> R) -> R {
    // SAFETY: The flags are restored below, and nothing in between returns early.
    let flags = unsafe { bindings::kprof_c_irq_save() };
    // SAFETY: Interrupts are off until the value is gone.
    let result = f(&unsafe { Local::new() });
    // SAFETY: These are the flags saved above.
    unsafe { bindings::kprof_c_irq_restore(flags) };
    result
}

/// A CPU's hotplug thread, which may sleep, and which alone changes that CPU's [`Slot`]s.
pub(crate) struct HotplugThread {
    pub(crate) cpu: u32,
    local: Local,
}

impl HotplugThread {
    pub(crate) fn local(&self) -> &Local {
        &self.local
    }
}

/// A per-CPU pointer to a `T` that only its own CPU uses, from any context.
pub(crate) struct Slot<T, const N: usize>(PhantomData<fn() -> T>);

impl<T: Send + Sync, const N: usize> Slot<T, N> {
    /// # Safety
    ///
    /// No other slot has this `N`.
    pub(crate) const unsafe fn new() -> Self {
        const { assert!(N < bindings::KPROF_C_SLOTS as usize) };
        Self(PhantomData)
    }

    #[inline(always)]
    pub(crate) fn get<'a>(&self, _: &'a Local) -> Option<&'a T> {
        // SAFETY: The slot is null or holds a box that `replace` leaked. Only this CPU's hotplug
        // thread takes it back, and that neither runs with interrupts off nor, needing a unique
        // borrow, while it has lent its own `Local`.
        unsafe { percpu::slot::<N>().cast::<T>().as_ref() }
    }

    /// Once this returns, no handler has the old value: they all run to their end before the
    /// thread that they interrupt goes on.
    pub(crate) fn replace(&self, _: &mut HotplugThread, new: Option<KBox<T>>) -> Option<KBox<T>> {
        let new = new.map_or(ptr::null_mut(), KBox::into_raw);
        let old = percpu::slot::<N>();
        // The fences order the value's accesses against this CPU's own interrupts.
        compiler_fence(Ordering::SeqCst);
        // SAFETY: `N` is in range.
        unsafe { bindings::kprof_c_set_slot(N, new.cast()) };
        compiler_fence(Ordering::SeqCst);
        // SAFETY: It was leaked by an earlier call, and is now out of reach.
        NonNull::new(old).map(|old| unsafe { KBox::from_raw(old.as_ptr().cast()) })
    }
}

/// Keeps CPUs from coming and going, and hotplug callbacks for them from running.
pub(crate) struct CpusReadGuard(NotThreadSafe);

impl CpusReadGuard {
    pub(crate) fn new() -> Self {
        // SAFETY: The drop unlocks it, on this thread.
        unsafe { bindings::kprof_c_cpus_read_lock() };
        Self(NotThreadSafe)
    }

    /// Runs `f` on `cpu` with interrupts off, and waits for it. False if that CPU is offline.
    pub(crate) fn call<F: FnMut(&Local) + Send>(&self, cpu: u32, mut f: F) -> bool {
        /// # Safety
        ///
        /// `f` is an `F` that nothing else is using, and interrupts are off.
        unsafe extern "C" fn trampoline<F: FnMut(&Local)>(f: *mut c_void) {
            // SAFETY: This is the closure below, whose owner waits. Interrupts are off.
            unsafe { (*f.cast::<F>())(&Local::new()) }
        }
        let (cpu, f) = (cpu as c_int, ptr::from_mut(&mut f).cast());
        // SAFETY: The call waits, so the closure outlives its use.
        unsafe {
            bindings::smp_call_function_single(
                cpu,
                Some(trampoline::<F>),
                f,
                super::series::c_true(),
            ) == 0
        }
    }
}

impl Drop for CpusReadGuard {
    fn drop(&mut self) {
        // SAFETY: `new` locked it, on this thread.
        unsafe { bindings::kprof_c_cpus_read_unlock() };
    }
}

/// Work to do on each CPU as it joins and leaves.
pub(crate) trait Hotplug: Send + Sync + 'static {
    /// A failure keeps the CPU offline, or undoes [`HotplugRegistration::new`].
    fn online(&self, thread: &mut HotplugThread) -> Result;
    fn offline(&self, thread: &mut HotplugThread);
}

#[repr(C)]
struct Instance<T> {
    node: Opaque<bindings::hlist_node>,
    work: Arc<T>,
}

/// Has `online` run on every CPU that is or comes online, and `offline` when it leaves or this
/// is dropped.
pub(crate) struct HotplugRegistration<T: Hotplug> {
    state: c_int,
    instance: KBox<Instance<T>>,
}

// SAFETY: Any thread may remove the instance, and `T` is `Send` and `Sync`.
unsafe impl<T: Hotplug> Send for HotplugRegistration<T> {}

impl<T: Hotplug> HotplugRegistration<T> {
    pub(crate) fn new(work: Arc<T>) -> Result<Self> {
        let instance = KBox::new(
            Instance {
                node: Opaque::zeroed(),
                work,
            },
            GFP_KERNEL,
        )?;
        let name = c"kprof:online".as_char_ptr();
        // SAFETY: The name is static, and the callbacks get only the node added below.
        let state = unsafe {
            bindings::kprof_c_hotplug_setup(name, Some(Self::online), Some(Self::offline))
        };
        to_result(state)?;
        // SAFETY: The state is ours, and the box keeps the node in place until it is deleted.
        let added = unsafe { bindings::kprof_c_hotplug_add(state, instance.node.get()) };
        if let Err(error) = to_result(added) {
            // SAFETY: The state is ours, and has no instance.
            unsafe { bindings::kprof_c_hotplug_remove(state) };
            return Err(error);
        }
        Ok(Self { state, instance })
    }

    /// # Safety
    ///
    /// This is the hotplug thread of `cpu`, and `node` is a live [`Instance`]'s.
    unsafe fn enter<'a>(cpu: c_uint, node: *mut bindings::hlist_node) -> (&'a T, HotplugThread) {
        // SAFETY: By the caller's promise; the node is the instance's first field.
        unsafe {
            (
                &(*node.cast::<Instance<T>>()).work,
                HotplugThread {
                    cpu,
                    local: Local::new(),
                },
            )
        }
    }

    /// # Safety
    ///
    /// As for [`Self::enter`].
    unsafe extern "C" fn online(cpu: c_uint, node: *mut bindings::hlist_node) -> c_int {
        // SAFETY: Callbacks of the online section run in the CPU's hotplug thread.
        let (work, mut thread) = unsafe { Self::enter(cpu, node) };
        work.online(&mut thread)
            .map_or_else(Error::to_errno, |()| 0)
    }

    /// # Safety
    ///
    /// As for [`Self::enter`].
    unsafe extern "C" fn offline(cpu: c_uint, node: *mut bindings::hlist_node) -> c_int {
        // SAFETY: Callbacks of the online section run in the CPU's hotplug thread.
        let (work, mut thread) = unsafe { Self::enter(cpu, node) };
        work.offline(&mut thread);
        0
    }
}

impl<T: Hotplug> Drop for HotplugRegistration<T> {
    fn drop(&mut self) {
        // SAFETY: `new` set up the state and added this one node.
        unsafe {
            bindings::kprof_c_hotplug_delete(self.state, self.instance.node.get());
            bindings::kprof_c_hotplug_remove(self.state);
        }
    }
}
