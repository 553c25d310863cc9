// SPDX-License-Identifier: GPL-2.0

//! Cgroups of the unified hierarchy. In a kernel without cgroups, every task's has the id 0.

#[cfg(not(CONFIG_CGROUPS))]
pub(crate) use absent::{Cgroup, Subtree};
#[cfg(CONFIG_CGROUPS)]
pub(crate) use present::{Cgroup, Subtree};

pub(crate) const AVAILABLE: bool = cfg!(CONFIG_CGROUPS);

#[cfg(not(CONFIG_CGROUPS))]
mod absent {
    use core::marker::PhantomData;

    use crate::sys::bindings;

    #[derive(Clone, Copy)]
    pub(crate) struct Cgroup<'a>(PhantomData<&'a ()>);

    impl<'a> Cgroup<'a> {
        /// # Safety
        ///
        /// There is nothing to promise, as the task is not read.
        pub(in crate::sys) unsafe fn of(_: *mut bindings::task_struct) -> Self {
            Self(PhantomData)
        }

        pub(crate) fn id(self) -> u64 {
            0
        }

        pub(crate) fn names(self) -> impl Iterator<Item = &'a [u8]> {
            core::iter::empty()
        }
    }

    pub(crate) enum Subtree {}

    impl Subtree {
        pub(crate) fn find(_: u64) -> Option<Self> {
            None
        }

        pub(crate) fn contains(&self, _: Cgroup<'_>) -> bool {
            match *self {}
        }
    }
}

#[cfg(CONFIG_CGROUPS)]
mod present {
    use core::marker::PhantomData;

    use kernel::prelude::*;

    use crate::sys::bindings;

    /// # Invariants
    ///
    /// The cgroup, and so its ancestors and their kernfs nodes, are not freed during `'a`.
    #[derive(Clone, Copy)]
    pub(crate) struct Cgroup<'a>(*mut bindings::cgroup, PhantomData<&'a ()>);

    /// Reads a field by its offset. Every sample does this, so it must not take a call, and the
    /// standalone build has no bindings for the insides of these structures.
    ///
    /// # Safety
    ///
    /// `structure` is live, and has a `T` at `offset`.
    #[inline(always)]
    unsafe fn field<T>(structure: *mut c_void, offset: u32) -> T {
        // SAFETY: By the caller's promise.
        unsafe {
            structure
                .byte_add(offset as usize)
                .cast::<T>()
                .read_volatile()
        }
    }

    impl<'a> Cgroup<'a> {
        /// This is `task_dfl_cgroup()`.
        ///
        /// # Safety
        ///
        /// `task` has run or is about to, and `'a` lies within an RCU read-side section.
        #[inline(always)]
        pub(in crate::sys) unsafe fn of(task: *mut bindings::task_struct) -> Self {
            // SAFETY: Such a task has a `css_set` until it is freed. One that it leaves is freed
            // only after a grace period, as is the cgroup.
            let cgroup = unsafe {
                let set = (&raw const (*task).cgroups).read_volatile();
                field(set.cast(), bindings::KPROF_C_CSS_SET_DFL_CGRP)
            };
            // INVARIANT: By the caller's read-side section.
            Self(cgroup, PhantomData)
        }

        /// This is `cgroup_id()`: the inode number of its folder, which is never reused.
        #[inline(always)]
        pub(crate) fn id(self) -> u64 {
            // SAFETY: By the invariant.
            unsafe {
                let node = field(self.0.cast(), bindings::KPROF_C_CGROUP_KN);
                field(node, bindings::KPROF_C_KERNFS_NODE_ID)
            }
        }

        /// Its ancestor at `level`, or itself. The root is at level 0.
        fn ancestor(self, level: c_int) -> Option<Self> {
            // SAFETY: By the invariant; and the helper takes any level.
            let ancestor = unsafe { bindings::kprof_c_cgroup_ancestor(self.0, level) };
            // INVARIANT: A cgroup holds its ancestors.
            (!ancestor.is_null()).then_some(Self(ancestor, PhantomData))
        }

        /// The components of its path, from the root down. Unlike `cgroup_path()`, this takes no
        /// lock.
        pub(crate) fn names(self) -> impl Iterator<Item = &'a [u8]> {
            (1..c_int::MAX).map_while(move |level| {
                let (cgroup, mut len) = (self.ancestor(level)?.0, 0);
                // SAFETY: By the invariant the node lives, and cgroup2 allows no renaming.
                unsafe {
                    let name = bindings::kprof_c_cgroup_name(cgroup, &mut len);
                    Some(core::slice::from_raw_parts(name, len))
                }
            })
        }
    }

    /// A cgroup and those below it. It holds no reference, so it keeps no removed cgroup alive.
    pub(crate) struct Subtree {
        id: u64,
        level: c_int,
    }

    impl Subtree {
        /// Finds a cgroup that the current task's cgroup namespace can see.
        pub(crate) fn find(id: u64) -> Option<Self> {
            // SAFETY: It takes any number.
            let level = unsafe { bindings::kprof_c_cgroup_level(id) };
            (level >= 0).then_some(Self { id, level })
        }

        pub(crate) fn contains(&self, cgroup: Cgroup<'_>) -> bool {
            cgroup
                .ancestor(self.level)
                .is_some_and(|ancestor| ancestor.id() == self.id)
        }
    }
}
