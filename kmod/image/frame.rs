// SPDX-License-Identifier: GPL-2.0

//! The state of interrupted code: its context, its registers and its stack.

// The bits of a context, where the preempt count and the flags register have them.
pub(crate) const SOFTIRQ: u32 = 0x100;
pub(crate) const IRQS_ON: u32 = 0x200;
/// Any of these means a hard interrupt. Kernels differ in which of them they count in.
pub(crate) const HARDIRQ: u32 = 0x0fff_0000;

// The offsets in `struct pt_regs`, which `sys` checks.
pub(crate) const REGS_BP: u64 = 4 * 8;
pub(crate) const REGS_IP: u64 = 16 * 8;
pub(crate) const REGS_CS: u64 = 17 * 8;
pub(crate) const REGS_SP: u64 = 19 * 8;

/// The registers that a walk starts from.
#[derive(Clone, Copy)]
pub(crate) struct Frame {
    pub(crate) ip: u64,
    pub(crate) sp: u64,
    pub(crate) bp: u64,
}

/// Where a program entered the kernel.
#[derive(Clone, Copy)]
pub(crate) struct UserEntry {
    pub(crate) frame: Frame,
    pub(crate) is_64_bit: bool,
}

/// One stack's memory.
pub(crate) trait Stack: Copy {
    /// The word at `address`, if that is on this stack.
    fn read(&self, address: u64) -> Option<u64>;
}
