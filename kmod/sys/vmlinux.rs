// SPDX-License-Identifier: GPL-2.0

//! The kernel's own image, whose bounds are not exported, and its symbols.

use kernel::prelude::*;

use super::bindings;
use crate::image::kallsyms::SymbolInfo;
use crate::image::span::Span;
use crate::util::text::until_nul;

/// Modules and generated code lie from here on; the kernel's image lies below.
pub(crate) const MODULES_START: u64 = bindings::KPROF_C_MODULES_START as u64;

/// Whether `address` is in the kernel's image or a module's, rather than in allocated memory.
pub(crate) fn is_in_an_image(address: u64) -> bool {
    address >= bindings::KPROF_C_KERNEL_START as u64
}

/// Whether the kernel takes `address` for code: its own, a module's, or generated.
pub(super) fn is_code(address: u64) -> bool {
    let mut state = bindings::unwind_state {
        ip: address as c_ulong,
        ..Default::default()
    };
    state.stack_info.type_ = bindings::STACK_TYPE_TASK;
    // SAFETY: Given a walk that has not ended, it only checks the address and hands it back.
    unsafe { bindings::unwind_get_return_address(&mut state) != 0 }
}

/// `_stext` to `_etext`, found by searching outwards from a function of the kernel's.
///
/// The iomem tree has the same range, but its lock is not exported.
pub(crate) fn text() -> Span {
    Span::around(bindings::sprint_symbol as *const () as u64, is_code)
}

/// Whether `address`, which is outside the kernel's text, is in its init text.
///
/// That has been freed, but CPU 0's idle task was called from there, and kallsyms and the ORC
/// tables still cover it.
pub(crate) fn is_init_text(address: u64) -> bool {
    address < MODULES_START && is_code(address)
}

/// The address of a cache-aligned variable that is not exported. It needs `CONFIG_KALLSYMS_ALL`.
///
/// Those have a small section to themselves, so this steps from `jiffies` in both directions.
#[inline(never)]
pub(super) fn find_cache_aligned(name: &[u8]) -> Option<u64> {
    const MAX_STEPS: usize = 512;
    let mut scratch = SymbolBuffer::new();
    [false, true].into_iter().find_map(|upwards| {
        // SAFETY: It has no preconditions.
        let mut at = unsafe { bindings::kprof_c_jiffies_address() };
        for _ in 0..MAX_STEPS {
            let symbol = scratch.describe(at)?;
            let start = at - u64::from(symbol.offset);
            if symbol.name == name {
                return Some(start);
            }
            at = if upwards {
                start + u64::from(symbol.size)
            } else {
                start - 1
            };
        }
        None
    })
}

/// Room for what kallsyms says of one address.
pub(crate) struct SymbolBuffer([u8; bindings::KPROF_C_SYMBOL_LEN as usize]);

impl SymbolBuffer {
    #[inline(always)]
    pub(crate) const fn new() -> Self {
        Self([0; bindings::KPROF_C_SYMBOL_LEN as usize])
    }

    /// Asks kallsyms about any address. That takes no lock, and an oops does it from NMIs too.
    pub(crate) fn describe(&mut self, address: u64) -> Option<SymbolInfo<'_>> {
        SymbolInfo::parse(self.print(address))
    }

    /// The same, in kallsyms' own words.
    pub(crate) fn print(&mut self, address: u64) -> &[u8] {
        // SAFETY: The buffer has the length that the function asks for.
        unsafe { bindings::sprint_symbol(self.0.as_mut_ptr(), address as c_ulong) };
        until_nul(&self.0)
    }
}
