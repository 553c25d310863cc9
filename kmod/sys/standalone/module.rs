// SPDX-License-Identifier: GPL-2.0

//! A module's life, its parameters, and what `modinfo` says of it.

use core::cell::UnsafeCell;

use crate::bindings::{self, kernel_param};
use crate::error::Result;
use crate::ffi::c_int;

/// The module that is being loaded.
pub struct ThisModule(());

/// A module's state, which is dropped when it is removed.
pub trait Module: Sized + Sync + Send {
    /// Runs when it is loaded. An error keeps it from loading.
    fn init(module: &'static ThisModule) -> Result<Self>;
}

/// Where [`module`](crate::module!) keeps that state.
pub struct ModuleSlot<M>(UnsafeCell<Option<M>>);

// SAFETY: Its users promise not to overlap, and a `Module` may change threads.
unsafe impl<M: Module> Sync for ModuleSlot<M> {}

impl<M: Module> ModuleSlot<M> {
    /// An empty one.
    pub const fn empty() -> Self {
        Self(UnsafeCell::new(None))
    }

    /// Makes the state, and gives the status for the loader.
    ///
    /// # Safety
    ///
    /// Only the module's init function calls this.
    pub unsafe fn fill(&self) -> c_int {
        match M::init(&ThisModule(())) {
            Ok(module) => {
                // SAFETY: The exit function cannot run before the init function has returned.
                unsafe { *self.0.get() = Some(module) };
                0
            }
            Err(error) => error.to_errno(),
        }
    }

    /// Drops the state.
    ///
    /// # Safety
    ///
    /// Only the module's exit function calls this.
    pub unsafe fn clear(&self) {
        // SAFETY: The init function has returned, and the exit function runs once.
        unsafe { *self.0.get() = None };
    }
}

/// A parameter's value. It is not in sysfs, so only the loader writes it, before the module runs.
#[repr(transparent)]
pub struct Parameter<T>(UnsafeCell<T>);

// SAFETY: While the module's code runs, it is only read.
unsafe impl<T: Sync> Sync for Parameter<T> {}

impl<T: Copy> Parameter<T> {
    /// Holds `default`.
    pub const fn new(default: T) -> Self {
        Self(UnsafeCell::new(default))
    }

    /// What the user gave, or the default.
    pub fn value(&self) -> T {
        // SAFETY: Nothing writes it any more.
        unsafe { self.0.get().read() }
    }
}

/// An integer type that the kernel can parse.
///
/// # Safety
///
/// `OPS` read and write a `Self`.
pub unsafe trait Integer {
    const OPS: *const bindings::kernel_param_ops;
}

// SAFETY: It is C's `unsigned int`.
unsafe impl Integer for u32 {
    const OPS: *const bindings::kernel_param_ops = &raw const bindings::param_ops_uint;
}

/// Tells the loader of a [`Parameter`], from the section `__param`.
#[repr(transparent)]
pub struct ParameterEntry(kernel_param);

// SAFETY: It is never written, and Rust does not read it.
unsafe impl Sync for ParameterEntry {}

impl ParameterEntry {
    /// For the parameter `name`, which must end in a NUL.
    pub const fn new<T: Integer>(name: &'static str, value: &'static Parameter<T>) -> Self {
        assert!(matches!(name.as_bytes(), [.., 0]));
        // SAFETY: It has only integers and pointers. A mode of 0 keeps it out of sysfs.
        let mut entry: kernel_param = unsafe { core::mem::zeroed() };
        entry.name = name.as_ptr();
        entry.mod_ = &raw mut bindings::__this_module;
        entry.ops = T::OPS;
        entry.level = -1;
        entry.__bindgen_anon_1.arg = value.0.get().cast();
        Self(entry)
    }
}

/// The bytes of `text` as an array, which a static can hold in a section.
pub const fn bytes_of<const N: usize>(text: &str) -> [u8; N] {
    *text.as_bytes().first_chunk().unwrap()
}

/// Declares the module. `glue.c` has its real entry points, which call the two made here.
#[macro_export]
macro_rules! module {
    (
        type: $type:ty,
        name: $name:literal,
        $(authors: [$($author:literal),*],)?
        description: $description:literal,
        license: $license:literal,
        $(params: {$(
            $parameter:ident: $integer:ident {
                default: $default:expr,
                description: $help:literal,
            },
        )*},)?
    ) => {
        const _: () = {
            const INFO: &str = concat!(
                $($("author=", $author, "\0",)*)?
                "description=", $description, "\0",
                "license=", $license, "\0",
                $($(
                    "parmtype=", stringify!($parameter), ":", stringify!($integer), "\0",
                    "parm=", stringify!($parameter), ":", $help, "\0",
                )*)?
            );

            #[used(compiler)]
            #[link_section = ".modinfo"]
            static MODINFO: [u8; INFO.len()] = $crate::bytes_of(INFO);

            static MODULE: $crate::ModuleSlot<$type> = $crate::ModuleSlot::empty();

            /// # Safety
            ///
            /// Only the module's init function calls this.
            #[no_mangle]
            unsafe extern "C" fn kprof_rust_init() -> $crate::ffi::c_int {
                // SAFETY: By the caller's promise.
                unsafe { MODULE.fill() }
            }

            /// # Safety
            ///
            /// Only the module's exit function calls this.
            #[no_mangle]
            unsafe extern "C" fn kprof_rust_exit() {
                // SAFETY: By the caller's promise.
                unsafe { MODULE.clear() }
            }
        };

        $(
            #[allow(non_upper_case_globals)]
            mod module_parameters {$(
                pub(crate) static $parameter: $crate::Parameter<$integer> =
                    $crate::Parameter::new($default);

                const _: () = {
                    #[used(compiler)]
                    #[link_section = "__param"]
                    static ENTRY: $crate::ParameterEntry = $crate::ParameterEntry::new(
                        concat!(stringify!($parameter), "\0"),
                        &$parameter,
                    );
                };
            )*}
        )?
    };
}
