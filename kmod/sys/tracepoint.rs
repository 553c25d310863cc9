// SPDX-License-Identifier: GPL-2.0

//! Attaching to the kernel's own tracepoints, few of which are exported.

use core::ptr::{self, NonNull};

use kernel::prelude::*;

use super::bindings::{self, tracepoint};
use super::mem::List;

fn find(name: &CStr) -> Option<NonNull<tracepoint>> {
    struct Search<'a>(&'a CStr, *mut tracepoint);

    #[cfg(CONFIG_TRACEPOINTS)]
    /// # Safety
    ///
    /// `point` is a tracepoint, and `search` a `Search` that nothing else is using.
    unsafe extern "C" fn visit(point: *mut tracepoint, search: *mut c_void) {
        // SAFETY: These are a static tracepoint with a name, and the argument given below.
        let (name, search) = unsafe {
            (
                CStr::from_char_ptr((*point).name),
                &mut *search.cast::<Search<'_>>(),
            )
        };
        if name == search.0 {
            search.1 = point;
        }
    }
    let mut search = Search(name, ptr::null_mut());
    #[cfg(CONFIG_TRACEPOINTS)]
    // SAFETY: The search outlives the call.
    unsafe {
        bindings::for_each_kernel_tracepoint(Some(visit), ptr::from_mut(&mut search).cast())
    };
    NonNull::new(search.1)
}

pub(super) fn exists(name: &CStr) -> bool {
    find(name).is_some()
}

/// Probes that share one argument. Dropping this removes them, the last first, and waits for them.
pub(super) struct Attached {
    data: *mut c_void,
    probes: List<(NonNull<tracepoint>, *mut c_void)>,
}

// SAFETY: Any thread may remove the probes, and `data` is only handed to them.
unsafe impl Send for Attached {}

impl Attached {
    pub(super) fn new(data: *const c_void) -> Self {
        Self {
            data: data.cast_mut(),
            probes: List::new(),
        }
    }

    /// # Safety
    ///
    /// `probe` has the tracepoint's signature, and may be called with the data until this is dropped.
    pub(super) unsafe fn add(&mut self, name: &CStr, probe: *mut c_void) -> Result {
        let point = find(name).ok_or(ENODEV)?;
        self.probes.push((point, probe))?;
        #[cfg(CONFIG_TRACEPOINTS)]
        // SAFETY: By the caller's promise.
        kernel::error::to_result(unsafe {
            bindings::tracepoint_probe_register(point.as_ptr(), probe, self.data)
        })
        .inspect_err(|_| self.probes.truncate(self.probes.len() - 1))?;
        Ok(())
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        #[cfg(CONFIG_TRACEPOINTS)]
        for &(point, probe) in self.probes.iter().rev() {
            // SAFETY: `add` registered just this.
            unsafe { bindings::tracepoint_probe_unregister(point.as_ptr(), probe, self.data) };
        }
        // SAFETY: It may sleep, as this may. After it, no probe uses the data.
        unsafe { bindings::kprof_c_tracepoints_synchronize() };
    }
}
