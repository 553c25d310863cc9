// SPDX-License-Identifier: GPL-2.0

//! A character device, and memory that it can map.
//!
//! The `kernel` crate's `MiscDevice` has no `llseek`, which readprofile needs.

use core::marker::PhantomData;
use core::ptr::{self, NonNull};
use core::slice;

use kernel::error::to_result;
use kernel::prelude::*;
use kernel::types::Opaque;
pub(crate) use kernel::uaccess::{UserSlice, UserSliceWriter};

use super::bindings::{self, file, inode, loff_t};

/// An open file. It is dropped when the last descriptor and the last mapping of it are gone.
pub(crate) trait File: Send + Sync + Sized {
    /// The value stays where it is in the box.
    fn open() -> Result<KBox<Self>>;
    fn size(&self) -> u64;
    /// Gives the number of bytes read.
    fn read(&self, offset: u64, to: UserSliceWriter) -> Result<usize>;
    /// The bytes themselves are not of interest.
    fn write(&self, len: usize) -> Result;
    fn ioctl(&self, command: u32, argument: UserPtr) -> Result;
    /// Runs under the process's mmap lock.
    fn mmap(&self, mapping: Mapping<'_>) -> Result;
}

struct Registration {
    device: Opaque<bindings::miscdevice>,
    operations: bindings::file_operations,
}

/// A node in /dev that only root may open.
pub(crate) struct Device<F> {
    registration: KBox<Registration>,
    files: PhantomData<fn() -> F>,
}

// SAFETY: It offers nothing but its drop, which any thread may run.
unsafe impl<F> Send for Device<F> {}
// SAFETY: Likewise.
unsafe impl<F> Sync for Device<F> {}

fn status(result: Result<usize>) -> isize {
    result.map_or_else(|error| error.to_errno() as isize, |count| count as isize)
}

impl<F: File> Device<F> {
    pub(crate) fn new(name: &'static CStr) -> Result<Self> {
        let operations = bindings::file_operations {
            // Each open file holds the module, and so these operations.
            owner: super::series::this_module(),
            open: Some(Self::open),
            release: Some(Self::release),
            llseek: Some(Self::llseek),
            read: Some(Self::read),
            write: Some(Self::write),
            unlocked_ioctl: Some(Self::ioctl),
            // SAFETY: It has no preconditions.
            compat_ioctl: unsafe { bindings::kprof_c_compat_ioctl() },
            mmap: Some(Self::mmap),
            ..Default::default()
        };
        let registration = KBox::new(
            Registration {
                device: Opaque::zeroed(),
                operations,
            },
            GFP_KERNEL,
        )?;
        let device = registration.device.get();
        // SAFETY: Zeroes are a valid `miscdevice`, and the box keeps both parts in place.
        to_result(unsafe {
            (*device).minor = bindings::MISC_DYNAMIC_MINOR as c_int;
            (*device).name = name.as_char_ptr();
            (*device).mode = 0o600;
            (*device).fops = &registration.operations;
            bindings::misc_register(device)
        })?;
        Ok(Self {
            registration,
            files: PhantomData,
        })
    }

    /// # Safety
    ///
    /// `file` was opened by [`Self::open`], and is not released during `'a`.
    unsafe fn of<'a>(file: *mut file) -> &'a F {
        // SAFETY: By the caller's promise.
        unsafe { &*(*file).private_data.cast() }
    }

    /// # Safety
    ///
    /// Only the VFS calls this, as the operation of its name.
    unsafe extern "C" fn open(_: *mut inode, file: *mut file) -> c_int {
        status(F::open().map(|opened| {
            // SAFETY: The file is not yet shared, and the value stays in its box until `release`.
            unsafe { (*file).private_data = KBox::into_raw(opened).cast() };
            0
        })) as c_int
    }

    /// # Safety
    ///
    /// Only the VFS calls this, as the operation of its name.
    unsafe extern "C" fn release(_: *mut inode, file: *mut file) -> c_int {
        // SAFETY: `open` leaked this box, and this is the file's last use.
        drop(unsafe { KBox::<F>::from_raw((*file).private_data.cast()) });
        0
    }

    /// # Safety
    ///
    /// Only the VFS calls this, as the operation of its name.
    unsafe extern "C" fn llseek(file: *mut file, offset: loff_t, whence: c_int) -> loff_t {
        // SAFETY: The VFS holds the file.
        unsafe {
            bindings::fixed_size_llseek(file, offset, whence, Self::of(file).size() as loff_t)
        }
    }

    /// # Safety
    ///
    /// Only the VFS calls this, as the operation of its name.
    unsafe extern "C" fn read(
        file: *mut file,
        to: *mut c_char,
        len: usize,
        position: *mut loff_t,
    ) -> isize {
        // SAFETY: The VFS holds the file, and lends this call its own copy of the position.
        let (file, position) = unsafe { (Self::of(file), &mut *position) };
        let to = UserSlice::new(UserPtr::from_ptr(to.cast()), len).writer();
        let read = u64::try_from(*position)
            .map_err(|_| EINVAL)
            .and_then(|offset| file.read(offset, to));
        status(read.inspect(|&count| *position += count as loff_t))
    }

    /// # Safety
    ///
    /// Only the VFS calls this, as the operation of its name.
    unsafe extern "C" fn write(
        file: *mut file,
        _: *const c_char,
        len: usize,
        _: *mut loff_t,
    ) -> isize {
        // SAFETY: The VFS holds the file.
        status(unsafe { Self::of(file) }.write(len).map(|()| len))
    }

    /// # Safety
    ///
    /// Only the VFS calls this, as the operation of its name.
    unsafe extern "C" fn ioctl(file: *mut file, command: c_uint, argument: c_ulong) -> c_long {
        // SAFETY: The VFS holds the file.
        let file = unsafe { Self::of(file) };
        status(
            file.ioctl(command, UserPtr::from_addr(argument))
                .map(|()| 0),
        )
    }

    /// # Safety
    ///
    /// Only the VFS calls this, as the operation of its name.
    unsafe extern "C" fn mmap(file: *mut file, area: *mut bindings::vm_area_struct) -> c_int {
        // SAFETY: The VFS holds the file.
        let file = unsafe { Self::of(file) };
        status(file.mmap(Mapping(area, PhantomData)).map(|()| 0)) as c_int
    }
}

impl<F> Drop for Device<F> {
    fn drop(&mut self) {
        // SAFETY: `new` registered it.
        unsafe { bindings::misc_deregister(self.registration.device.get()) };
    }
}

/// A mapping that is being set up.
pub(crate) struct Mapping<'a>(*mut bindings::vm_area_struct, PhantomData<&'a ()>);

impl Mapping<'_> {
    /// Maps `pages` read-only, for good. The mapping holds the pages, whatever becomes of `pages`.
    pub(crate) fn show(self, pages: &Pages) -> Result {
        // SAFETY: The area is this call's to set up, and the memory is from `vmalloc_user`. The
        // last call checks the offset and the length against it.
        unsafe {
            if bindings::kprof_c_vma_writable(self.0) {
                return Err(EACCES);
            }
            bindings::kprof_c_vma_forbid_writes(self.0);
            to_result(bindings::remap_vmalloc_range(
                self.0,
                pages.start.as_ptr().cast(),
                (*self.0).vm_pgoff,
            ))
        }
    }
}

/// Whole pages that user space may be shown, and that never change.
pub(crate) struct Pages {
    start: NonNull<u8>,
}

// SAFETY: Any thread may map or free them.
unsafe impl Send for Pages {}

impl Pages {
    /// Has `fill` write the first `len` bytes. They, and the rest of the last page, start zeroed.
    pub(crate) fn new(len: usize, fill: impl FnOnce(&mut [u8])) -> Result<Self> {
        super::mem::can_spare(len)?;
        // SAFETY: It may sleep, as this may.
        let start = NonNull::new(unsafe { bindings::kprof_c_vmalloc_user(len) })
            .ok_or(ENOMEM)?
            .cast();
        // SAFETY: The memory is this long, zeroed, and ours alone.
        fill(unsafe { slice::from_raw_parts_mut(start.as_ptr(), len) });
        Ok(Self { start })
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: The memory is ours. Mappings have references of their own to its pages.
        unsafe { bindings::vfree(self.start.as_ptr().cast()) };
    }
}

/// /proc/profile, as a symbolic link.
pub(crate) struct ProcProfile(NonNull<bindings::proc_dir_entry>);

// SAFETY: It offers nothing but its drop, which any thread may run.
unsafe impl Send for ProcProfile {}
// SAFETY: Likewise.
unsafe impl Sync for ProcProfile {}

impl ProcProfile {
    /// Fails with `EEXIST` where the kernel has its own.
    pub(crate) fn new(target: &CStr) -> Result<Self> {
        // SAFETY: It only reads a flag.
        if unsafe { bindings::kprof_c_has_proc_profile() } {
            return Err(EEXIST);
        }
        // SAFETY: Both strings are copied.
        let entry = unsafe {
            bindings::proc_symlink(
                c"profile".as_char_ptr(),
                ptr::null_mut(),
                target.as_char_ptr(),
            )
        };
        NonNull::new(entry).map(Self).ok_or(ENOMEM)
    }
}

impl Drop for ProcProfile {
    fn drop(&mut self) {
        // SAFETY: The entry is ours.
        unsafe { bindings::proc_remove(self.0.as_ptr()) };
    }
}
