// SPDX-License-Identifier: GPL-2.0

//! Reading the kernel's modules.

use core::marker::PhantomData;
use core::mem::offset_of;
use core::slice;

use kernel::prelude::*;
use kernel::sync::rcu;

use super::bindings;
use super::mem::{List, NoMemory};
use super::orc::OrcTable;
use super::vmlinux::MODULES_START;
use crate::image::span::Span;
use crate::util::text::until_nul;

/// A formed module whose memory, init parts included, is not freed during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct ModuleRef<'a>(*const bindings::module, PhantomData<&'a ()>);

/// Reads a field of a module, which its loader may be writing.
macro_rules! field {
    ($module:expr, $($field:tt)*) => {
        // SAFETY: A `ModuleRef` points to a module that is not freed during its lifetime.
        unsafe { (&raw const (*$module.0).$($field)*).read_volatile() }
    };
}

/// # Safety
///
/// `start` is null or points to `len` aligned items that stay as they are during `'a`.
unsafe fn items<'a, T>(start: *const T, len: u32) -> &'a [T] {
    if start.is_null() {
        return &[];
    }
    // SAFETY: By the caller's promise.
    unsafe { slice::from_raw_parts(start, len as usize) }
}

/// Runs a search of a whole mapped region, in which KASAN has poisoned the gaps between objects.
fn across_redzones<R>(search: impl FnOnce() -> R) -> R {
    #[cfg(CONFIG_KASAN_GENERIC)]
    // SAFETY: It has no preconditions.
    unsafe {
        bindings::kasan_disable_current()
    };
    let found = search();
    #[cfg(CONFIG_KASAN_GENERIC)]
    // SAFETY: It undoes the call above.
    unsafe {
        bindings::kasan_enable_current()
    };
    found
}

impl<'a> ModuleRef<'a> {
    /// # Safety
    ///
    /// `module` is the subject of a notification that lasts for `'a`.
    pub(super) unsafe fn notified(module: *const bindings::module) -> Self {
        Self(module, PhantomData)
    }

    /// All formed modules. The list's head is not exported, so this goes round from kprof.
    pub(crate) fn all(_: &'a rcu::Guard) -> impl Iterator<Item = Self> {
        let ours = super::series::this_module().cast_const();
        let next = move |module: &Self| {
            let node = field!(module, list.next);
            let next = node
                .wrapping_byte_sub(offset_of!(bindings::module, list))
                .cast::<bindings::module>();
            (next.cast_const() != ours).then_some(Self(next, PhantomData))
        };
        // The head is the one node in the kernel's own image. Only its `list` may be read.
        core::iter::successors(Some(Self(ours, PhantomData)), next)
            .filter(|module| module.0 as u64 >= MODULES_START)
            .filter(|module| module.state() != bindings::module_state_MODULE_STATE_UNFORMED)
    }

    pub(crate) fn key(self) -> usize {
        self.0 as usize
    }

    fn state(self) -> bindings::module_state {
        field!(self, state)
    }

    /// Whether it is past its init function, and its going has yet to be announced.
    pub(crate) fn is_live(self) -> bool {
        self.state() == bindings::module_state_MODULE_STATE_LIVE
    }

    /// Whether it is kprof, which outlasts every run, even one that its init function starts.
    pub(crate) fn is_ours(self) -> bool {
        self.0 == super::series::this_module().cast_const()
    }

    pub(crate) fn name(self) -> &'a [u8] {
        // SAFETY: The name does not change.
        until_nul(unsafe { &(*self.0).name })
    }

    fn regions(self) -> bindings::kprof_c_regions {
        // SAFETY: It reads fields of a module that is not freed during the call.
        unsafe { bindings::kprof_c_module_regions(self.0) }
    }

    /// Its text and its init text.
    pub(crate) fn code(self) -> [Span; 2] {
        let regions = self.regions();
        [regions.text, regions.init_text].map(|bindings::kprof_c_region { start, size }| Span {
            start: start as u64,
            len: if start.is_null() { 0 } else { size.into() },
        })
    }

    /// The addresses, sizes, ELF infos and names of the symbols in its code.
    pub(crate) fn symbols(self) -> impl Iterator<Item = (u64, u32, u8, &'a [u8])> {
        let table = field!(self, kallsyms);
        // SAFETY: Both tables that this may point to last as long as the module's memory.
        let table = unsafe { &*table };
        // SAFETY: Likewise.
        let symbols = unsafe { items(table.symtab, table.num_symtab) };
        let code = self.code();
        let in_code = move |symbol: &&bindings::Elf64_Sym| {
            code.iter()
                .any(|span| span.offset_of(symbol.st_value).is_some())
        };
        let described = symbols
            .iter()
            .filter(|symbol| symbol.st_shndx != 0)
            .filter(in_code)
            .map(|symbol| {
                // SAFETY: The loader has checked that each name is a string within the table.
                let name =
                    unsafe { CStr::from_char_ptr(table.strtab.add(symbol.st_name as usize)) };
                (
                    symbol.st_value,
                    symbol.st_size as u32,
                    symbol.st_info,
                    name.to_bytes(),
                )
            });
        described.filter(|(.., name)| !name.is_empty() && !name.starts_with(b".L"))
    }

    /// Whether its init function has yet to return.
    pub(crate) fn is_starting(self) -> bool {
        self.state() == bindings::module_state_MODULE_STATE_COMING
    }

    /// Runs `search` on its read-only data, gaps included.
    pub(crate) fn search_rodata<R>(self, search: impl FnOnce(&[u8]) -> R) -> R {
        let rodata = self.regions().rodata;
        // SAFETY: A formed module's read-only data is mapped, and no longer written.
        let rodata = unsafe { items(rodata.start.cast::<u8>(), rodata.size) };
        across_redzones(|| search(rodata))
    }

    /// # Safety
    ///
    /// Neither the table nor a copy of it is used once the module has been freed.
    pub(crate) unsafe fn rules(self) -> Option<OrcTable> {
        let arch = field!(self, arch);
        // SAFETY: By the caller's promise.
        unsafe { OrcTable::of_module(&arch) }
    }

    /// The entry hooks in its lasting text.
    #[cfg(CONFIG_DYNAMIC_FTRACE)]
    pub(super) fn hooks(self) -> impl Iterator<Item = usize> + 'a {
        let (start, len) = (
            field!(self, ftrace_callsites),
            field!(self, num_ftrace_callsites),
        );
        let [text, _] = self.code();
        // The list is not aligned.
        // SAFETY: It is in the module's memory, and was sorted before the module formed.
        let hooks = unsafe { items(start.cast::<[u8; 8]>(), len) };
        hooks
            .iter()
            .map(|&hook| usize::from_ne_bytes(hook))
            .filter(move |&hook| text.offset_of(hook as u64).is_some())
    }

    /// Whether it has a parameter of type `bool` called `name`, and that is set.
    pub(crate) fn has_flag(self, name: &CStr) -> bool {
        let (start, len) = (field!(self, kp), field!(self, num_kp));
        // SAFETY: The parameters are in the module's memory.
        unsafe { items(start, len) }.iter().any(|parameter| {
            // SAFETY: A parameter's name is a string, and a `bool` one's argument points to it.
            unsafe {
                parameter.ops == &raw const bindings::param_ops_bool
                    && CStr::from_char_ptr(parameter.name) == name
                    && parameter.__bindgen_anon_1.arg.cast::<u8>().read_volatile() != 0
            }
        })
    }
}

/// The keys of all formed modules.
pub(crate) fn keys() -> Result<List<usize>, NoMemory> {
    collect(|rcu, push| ModuleRef::all(rcu).for_each(|module| push(module.key())))
}

/// Runs `f` under RCU on the module with this key, if it is still there.
pub(crate) fn with<R>(key: usize, f: impl FnOnce(ModuleRef<'_>) -> R) -> Option<R> {
    ModuleRef::all(&rcu::read_lock())
        .find(|module| module.key() == key)
        .map(f)
}

/// Gathers what `walk` pushes under RCU, where nothing can be allocated.
pub(super) fn collect(
    walk: impl Fn(&rcu::Guard, &mut dyn FnMut(usize)),
) -> Result<List<usize>, NoMemory> {
    let mut list = List::new();
    loop {
        let mut needed = 0;
        walk(&rcu::read_lock(), &mut |item| {
            needed += 1;
            if list.len() < list.capacity() {
                // Within its capacity, a list does not fail.
                let _ = list.push(item);
            }
        });
        if needed == list.len() {
            return Ok(list);
        }
        list = List::with_capacity(needed + 8)?;
    }
}
