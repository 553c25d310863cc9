// SPDX-License-Identifier: GPL-2.0

//! Turning an address into a location, from inside an interrupt handler.

use super::address_map::AddressMap;
use super::generated::{Function, Generated};
use crate::image::location::Location;
use crate::sys::context::IrqsOff;
use crate::sys::unwind::is_ftrace_trampoline;
use crate::sys::vmlinux::{is_init_text, SymbolBuffer, MODULES_START};
use crate::util::abi::{KPROF_IMAGE_BPF, KPROF_IMAGE_FTRACE, KPROF_IMAGE_VMLINUX};

/// Each ftrace trampoline has a page to itself.
const TRAMPOLINE_SIZE: u32 = 4096;

/// The location of code that is running, or is to be returned to.
#[inline(never)]
pub(super) fn locate(
    irqs_off: &IrqsOff,
    map: &AddressMap,
    generated: &mut Generated,
    address: u64,
) -> Location {
    match map.find(address) {
        Some((location, _)) => location,
        None => beside_core(map, address)
            .or_else(|| ask_kernel(irqs_off, map, generated, address))
            .unwrap_or(Location::unknown(address)),
    }
}

/// The location of the kernel's own code that is outside its text: init text, or the copy of a
/// thunk, which counts as its original.
#[inline(never)]
pub(super) fn beside_core(map: &AddressMap, address: u64) -> Option<Location> {
    let address = if map.has_init_text && is_init_text(address) {
        address
    } else {
        map.its_thunks?.original(address)?
    };
    let offset = address.wrapping_sub(map.core.start).try_into().ok()?;
    Some(Location::new(KPROF_IMAGE_VMLINUX, offset))
}

/// Names code that may have come or gone without notice.
#[cold]
#[inline(never)]
fn ask_kernel(
    irqs_off: &IrqsOff,
    map: &AddressMap,
    generated: &mut Generated,
    address: u64,
) -> Option<Location> {
    if address < MODULES_START {
        return None;
    }
    match SymbolBuffer::new().describe(address) {
        Some(symbol) if symbol.in_module => map.in_module(address).map(|(location, _)| location),
        Some(symbol) => Some(generated.locate(
            Function {
                image: KPROF_IMAGE_BPF,
                name: symbol.name,
                size: symbol.size,
            },
            symbol.offset,
        )),
        None => is_ftrace_trampoline(irqs_off, address).then(|| {
            let function = Function {
                image: KPROF_IMAGE_FTRACE,
                name: b"ftrace_trampoline",
                size: TRAMPOLINE_SIZE,
            };
            generated.locate(function, address as u32 % TRAMPOLINE_SIZE)
        }),
    }
}
