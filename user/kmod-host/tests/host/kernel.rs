// SPDX-License-Identifier: MIT OR Apache-2.0
// The types and signatures that the files in `misuses.rs` take from the kernel and from `sys`.

pub mod prelude {
    pub use core::ffi::{c_int, c_void};
    #[allow(non_camel_case_types)]
    pub type c_ulong = usize;
    pub use std::boxed::Box as KBox;
    pub type Result<T = (), E = ()> = core::result::Result<T, E>;
    pub const ENODEV: () = ();
}

pub mod types {
    pub type NotThreadSafe = core::marker::PhantomData<*mut ()>;
    pub const NotThreadSafe: NotThreadSafe = core::marker::PhantomData;

    pub struct Opaque<T>(*mut T);

    impl<T> Opaque<T> {
        pub fn uninit() -> Self {
            unimplemented!()
        }

        pub fn zeroed() -> Self {
            unimplemented!()
        }

        pub fn get(&self) -> *mut T {
            self.0
        }
    }
}

pub mod sync {
    pub use std::sync::Arc;

    pub mod rcu {
        pub fn read_lock() {}
    }
}

pub mod mem {
    #[derive(Debug)]
    pub struct NoMemory;
    pub type List<T> = Vec<T>;

    pub fn boxed<T>(value: T) -> Result<Box<T>, NoMemory> {
        Ok(value.into())
    }

    pub fn shared<T>(value: T) -> Result<std::sync::Arc<T>, NoMemory> {
        Ok(value.into())
    }
}

pub mod module {
    pub struct ModuleRef<'a>(&'a ());
}

pub mod percpu {
    pub fn current() -> *mut crate::bindings::task_struct {
        unimplemented!()
    }
}

pub mod series {
    pub fn c_true() -> bool {
        true
    }
}

pub mod bindings {
    use core::ffi::c_void;

    pub enum irq_work {}
    pub enum kprof_c_work {}
    pub enum pid {}

    pub struct task_struct {
        pub flags: u32,
        pub pid: i32,
        pub tgid: i32,
        pub comm: [u8; 16],
        pub stack: *mut c_void,
        pub thread_pid: *mut pid,
        pub group_leader: *mut task_struct,
        pub real_parent: *mut task_struct,
    }

    pub const KPROF_C_PF_VCPU: u32 = 1;
    pub type pid_type = u32;
    pub const pid_type_PIDTYPE_PID: u32 = 0;
    pub const pid_type_PIDTYPE_TGID: u32 = 1;

    type Callback<T> = Option<unsafe extern "C" fn(*mut T)>;

    extern "C" {
        pub fn __task_pid_nr_ns(_: *mut task_struct, _: u32, _: *mut c_void) -> i32;
        pub fn find_vpid(_: i32) -> *mut pid;
        pub fn get_task_pid(_: *mut task_struct, _: u32) -> *mut pid;
        pub fn irq_work_queue(_: *mut irq_work);
        pub fn irq_work_sync(_: *mut irq_work);
        pub fn kprof_c_cond_resched();
        pub fn kprof_c_cpu_ids() -> u32;
        pub fn kprof_c_cpu_isolated(_: u32) -> bool;
        pub fn kprof_c_cpu_online(_: u32) -> bool;
        pub fn kprof_c_cpus_read_lock();
        pub fn kprof_c_cpus_read_unlock();
        pub fn kprof_c_get_cpu() -> u32;
        pub fn kprof_c_hooked();
        pub fn kprof_c_init_irq_work(_: *mut irq_work, _: Callback<irq_work>);
        pub fn kprof_c_irq_restore(_: usize);
        pub fn kprof_c_irq_save() -> usize;
        pub fn kprof_c_ns_of_pid(_: *mut pid) -> *mut c_void;
        pub fn kprof_c_put_cpu();
        pub fn kprof_c_task_tgid(_: *mut task_struct) -> *mut pid;
        pub fn kprof_c_task_leader(_: *mut task_struct) -> *mut task_struct;
        pub fn kprof_c_this_cpu() -> u32;
        pub fn kprof_c_work_free(_: *mut kprof_c_work);
        pub fn kprof_c_work_hasten(_: *mut kprof_c_work, _: bool);
        pub fn kprof_c_work_new(_: Option<unsafe extern "C" fn()>) -> *mut kprof_c_work;
        pub fn kprof_c_work_schedule(_: *mut kprof_c_work, _: u32, _: u32);
        pub fn pid_task(_: *mut pid, _: u32) -> *mut task_struct;
        pub fn put_pid(_: *mut pid);
        pub fn smp_call_function_single(_: i32, _: Callback<c_void>, _: *mut c_void, _: bool) -> i32;
    }
}
