// SPDX-License-Identifier: GPL-2.0

//! Reading instructions, and finding the thunks against indirect target selection (ITS).

use super::bindings;
use super::vmlinux::{SymbolBuffer, MODULES_START};
use crate::image::gap::{its_register, CODE_LEN};

const PAGE_SIZE: u64 = 4096;

/// The code at `address`: less than fills `buffer` where the next page is unmapped, and none if its
/// own is.
pub(crate) fn code_at(address: u64, buffer: &mut [u8; CODE_LEN]) -> &[u8] {
    let in_page = PAGE_SIZE.wrapping_sub(address % PAGE_SIZE) as usize;
    let len = [CODE_LEN, in_page.min(CODE_LEN)].into_iter().find(|&len| {
        // SAFETY: The buffer holds `len` bytes. The function survives a fault, in an NMI too.
        unsafe { bindings::kprof_c_read_nofault(buffer.as_mut_ptr().cast(), address, len) }
    });
    buffer.get(..len.unwrap_or(0)).unwrap_or(&[])
}

/// The kernel's ITS thunks, one for each register.
///
/// Each indirect branch that needs one gets a copy of its own, in a page that has no symbols, no
/// ORC rules and no owner that a module could ask about.
#[derive(Clone, Copy)]
pub(crate) struct ItsThunks(u64);

impl ItsThunks {
    /// `ITS_THUNK_SIZE`, which only kernels that have these thunks define.
    const SIZE: u64 = 64;
    /// They come after at most three sets of retpolines.
    const MAX_SYMBOLS_BEFORE: usize = 128;

    /// `None` unless the kernel uses them.
    #[inline(never)]
    pub(crate) fn find() -> Option<Self> {
        // SAFETY: It has no preconditions.
        let first = unsafe { bindings::kprof_c_before_its_thunks() };
        let mut at = Some(first).filter(|&at| at != 0)?;
        let mut scratch = SymbolBuffer::new();
        for _ in 0..Self::MAX_SYMBOLS_BEFORE {
            let symbol = scratch.describe(at)?;
            if symbol.name.starts_with(b"__x86_indirect_its_thunk_") {
                return Some(Self(at));
            }
            at += u64::from(symbol.size.checked_sub(symbol.offset)?);
        }
        None
    }

    /// The address of the thunk that `address` is in a copy of.
    pub(crate) fn original(self, address: u64) -> Option<u64> {
        // Beyond the modules lie devices' registers, which a damaged stack must not lead to.
        if !(MODULES_START..bindings::KPROF_C_MODULES_END as u64).contains(&address) {
            return None;
        }
        let register = its_register(code_at(address.wrapping_sub(1), &mut [0; CODE_LEN]))?;
        Some(
            self.0
                .wrapping_add(Self::SIZE.wrapping_mul(register.into())),
        )
    }
}
