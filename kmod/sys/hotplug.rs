// SPDX-License-Identifier: GPL-2.0

//! Callbacks for CPUs that come online and go offline.
//!
//! The kernel can also run them for the CPUs that are there already, but it wakes a thread on every
//! CPU for that, and waits for each. A real-time task can keep that thread waiting for good. So for
//! those CPUs, the callbacks run in the thread that registers them.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use kernel::error::to_result;
use kernel::prelude::*;
use kernel::sync::Arc;
use kernel::types::Opaque;

use super::bindings;
use super::context::CpuControl;
use super::cpu::{self, CpusReadGuard};
use super::mem::{boxed, List};

/// Work to do for each CPU as it joins and leaves. The two calls alternate.
pub(crate) trait Hotplug: Send + Sync + 'static {
    fn online(&self, cpu: &CpuControl);
    fn offline(&self, cpu: &CpuControl);
}

/// The CPU hotplug lock orders all accesses.
struct Members<T> {
    work: Arc<T>,
    joined: List<AtomicBool>,
    closed: AtomicBool,
}

impl<T: Hotplug> Members<T> {
    fn join(&self, cpu: &CpuControl) {
        if !self.closed.load(Relaxed) && !self.joined[cpu.id() as usize].swap(true, Relaxed) {
            self.work.online(cpu);
        }
    }

    fn leave(&self, cpu: &CpuControl) {
        if self.joined[cpu.id() as usize].swap(false, Relaxed) {
            self.work.offline(cpu);
        }
    }

    fn for_each_online(&self, hotplug_lock: &CpusReadGuard, f: fn(&Self, &CpuControl)) {
        for id in cpu::online_from_here() {
            hotplug_lock.control(id, |cpu| f(self, cpu));
            cpu::cond_resched();
        }
    }
}

#[repr(C)]
struct Instance<T> {
    node: Opaque<bindings::hlist_node>,
    members: Members<T>,
}

/// Has `online` run for every CPU that is or comes online, and `offline` when it leaves or this
/// is dropped.
pub(crate) struct HotplugRegistration<T: Hotplug> {
    state: c_int,
    instance: KBox<Instance<T>>,
}

// SAFETY: Any thread may remove the instance, and `T` is `Send` and `Sync`.
unsafe impl<T: Hotplug> Send for HotplugRegistration<T> {}

impl<T: Hotplug> HotplugRegistration<T> {
    pub(crate) fn new(work: Arc<T>) -> Result<Self> {
        let mut joined = List::with_capacity(cpu::ids() as usize)?;
        (0..cpu::ids()).try_for_each(|_| joined.push(AtomicBool::new(false)))?;
        let instance = boxed(Instance {
            node: Opaque::zeroed(),
            members: Members {
                work,
                joined,
                closed: AtomicBool::new(false),
            },
        })?;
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
        instance
            .members
            .for_each_online(&CpusReadGuard::new(), Members::join);
        Ok(Self { state, instance })
    }

    /// # Safety
    ///
    /// This is a callback for `cpu`, and `node` is a live [`Instance`]'s.
    unsafe fn enter(cpu: c_uint, node: *mut bindings::hlist_node, f: fn(&Members<T>, &CpuControl)) {
        // SAFETY: The node is the instance's first field. Callbacks of the online section may
        // sleep, and the CPU stays online until they return.
        unsafe {
            f(
                &(*node.cast::<Instance<T>>()).members,
                &CpuControl::new(cpu),
            )
        }
    }

    /// # Safety
    ///
    /// As for [`Self::enter`].
    unsafe extern "C" fn online(cpu: c_uint, node: *mut bindings::hlist_node) -> c_int {
        // SAFETY: By the caller's promise.
        unsafe { Self::enter(cpu, node, Members::join) };
        0
    }

    /// # Safety
    ///
    /// As for [`Self::enter`].
    unsafe extern "C" fn offline(cpu: c_uint, node: *mut bindings::hlist_node) -> c_int {
        // SAFETY: By the caller's promise.
        unsafe { Self::enter(cpu, node, Members::leave) };
        0
    }
}

impl<T: Hotplug> Drop for HotplugRegistration<T> {
    fn drop(&mut self) {
        let (members, hotplug_lock) = (&self.instance.members, CpusReadGuard::new());
        members.closed.store(true, Relaxed);
        members.for_each_online(&hotplug_lock, Members::leave);
        // The calls below take the lock themselves, and it does not nest.
        drop(hotplug_lock);
        // SAFETY: `new` set up the state and added this one node.
        unsafe {
            bindings::kprof_c_hotplug_delete(self.state, self.instance.node.get());
            bindings::kprof_c_hotplug_remove(self.state);
        }
    }
}
