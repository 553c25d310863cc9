// SPDX-License-Identifier: GPL-2.0

//! Callbacks for CPUs that come online and go offline.

use kernel::error::to_result;
use kernel::prelude::*;
use kernel::sync::Arc;
use kernel::types::Opaque;

use super::bindings;
use super::context::HotplugThread;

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
        unsafe { (&(*node.cast::<Instance<T>>()).work, HotplugThread::new(cpu)) }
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
