// SPDX-License-Identifier: GPL-2.0

//! Code for which the kernel's ORC tables have no rule or a wrong one, and how to recognise it.
//!
//! The kernel chooses its thunks as it boots, and writes some itself, so they are known by their
//! instructions.

/// How to find the caller of such code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Gap {
    /// There is none to be had. The stack pointer may be user mode's, so it must not be looked at.
    Root,
    /// The return address is not on the stack, and the kernel's unwinder would log a warning.
    Lost,
    /// The return address is under this many bytes.
    Pushed(u8),
    /// The code has set up a frame pointer.
    Framed,
    /// The address is the byte before a function, which a retpoline is about to return into.
    BeforeFunction,
    /// The address is the byte before a root, which a new task is about to return into.
    BeforeRoot,
    /// The rule of this other address is the right one.
    Like(u64),
}

impl Gap {
    /// What to add to the address, so that it is in the code that the frame stands for.
    #[inline(always)]
    pub(crate) fn shift(self) -> u64 {
        matches!(self, Self::BeforeFunction | Self::BeforeRoot).into()
    }
}

/// Enough code for the longest sequence that is looked for.
pub(crate) const CODE_LEN: usize = 24;

const CALL: u8 = 0xe8;
const JMP: u8 = 0xe9;
const RET: u8 = 0xc3;
const INT3: u8 = 0xcc;
const NOP: u8 = 0x90;
const PUSH_BP: u8 = 0x55;
const POP_BP: u8 = 0x5d;

/// The gap, if `code` starts at an instruction of a thunk or of a static call's trampoline.
pub(crate) fn in_thunk(code: &[u8]) -> Option<Gap> {
    if overwrites_return(code) {
        return Some(Gap::Pushed(8));
    }
    let is_bare = match code {
        // lfence
        [0x0f, 0xae, 0xe8, rest @ ..] => jump_register(rest).is_some(),
        // Call depth tracking's `sarq $5, %gs:depth`, by an absolute or a relative address.
        [0x65, 0x48, 0xc1, 0x3c, 0x25, _, _, _, _, 5, rest @ ..]
        | [0x65, 0x48, 0xc1, 0x3d, _, _, _, _, 5, rest @ ..] => is_retpoline(rest),
        // A static call's trampoline ends in this signature.
        [JMP | RET, _, _, _, _, 0x0f, 0xb9, INT3, ..] => true,
        _ => is_retpoline(code) || jump_register(code).is_some(),
    };
    is_bare.then_some(Gap::Pushed(0))
}

/// A call over a trap, to an instruction that replaces the call's return address.
fn is_retpoline(code: &[u8]) -> bool {
    match code {
        [CALL, trap, 0, 0, 0, rest @ ..] | [NOP, CALL, trap, 0, 0, 0, rest @ ..] => rest
            .get(usize::from(*trap)..)
            .is_some_and(overwrites_return),
        _ => false,
    }
}

/// `mov %reg, (%rsp)`, and then a return.
fn overwrites_return(code: &[u8]) -> bool {
    matches!(code, [0x48 | 0x4c, 0x89, operands, 0x24, RET | JMP, ..] if operands & 0xc7 == 0x04)
}

/// The number of the register in `jmp *%reg`. FineIBT may put a `jne` before that.
fn jump_register(code: &[u8]) -> Option<u8> {
    let jump = match code {
        [0x75, 0xfd, jump @ ..] => jump,
        _ => code,
    };
    match jump {
        [0xff, operand @ 0xe0..=0xe7, ..] => Some(operand & 7),
        [0x41, 0xff, operand @ 0xe0..=0xe7, ..] => Some(8 | (operand & 7)),
        _ => None,
    }
}

/// The register of the ITS thunk that `code` is in. `code` starts a byte before the instruction.
///
/// These thunks are packed into pages of `int3`, and each ends in one.
pub(crate) fn its_register(code: &[u8]) -> Option<u8> {
    match code {
        // The other two are the ends of the instructions that FineIBT adds.
        [INT3 | 0xd6 | 0xfd, thunk @ ..] => jump_register(thunk),
        _ => None,
    }
}

/// The gap in a function that pushes and sets a frame pointer, and pops it just before it returns.
/// `code` starts a byte before the instruction.
pub(crate) fn in_framed_function(code: &[u8]) -> Gap {
    match code {
        [_, 0xf3, 0x0f, 0x1e, 0xfa, PUSH_BP, ..]
        | [_, PUSH_BP, 0x48, 0x89, 0xe5, ..]
        | [POP_BP, RET | JMP, ..] => Gap::Pushed(0),
        [PUSH_BP, 0x48, 0x89, 0xe5, ..] => Gap::Pushed(8),
        _ => Gap::Framed,
    }
}

/// Whether `code` starts among the pushes with which `error_entry` saves the registers. They move
/// its return address into a register, which the rules do not say.
pub(crate) fn saves_registers(code: &[u8]) -> bool {
    const PUSHES_LEN: usize = 32;
    /// They are followed by `push %rsi; xor %esi, %esi`.
    const PUSHES: &[u8] =
        b"\x56\x48\x8b\x74\x24\x08\x48\x89\x7c\x24\x08\x52\x51\x50\x41\x50\x41\x51\
        \x41\x52\x41\x53\x53\x55\x41\x54\x41\x55\x41\x56\x41\x57\x56\x31\xf6";
    let agrees = |at: usize| core::iter::zip(PUSHES.iter().skip(at), code).all(|(a, b)| a == b);
    code.len() == CODE_LEN && (0..PUSHES_LEN).any(agrees)
}

/// The length of `code` up to the end of a `mov %rax, %rsp`, if it starts with that or with the
/// last byte of the call before it.
pub(crate) fn through_stack_switch(code: &[u8]) -> Option<u64> {
    match code {
        [0x48, 0x89, 0xc4, ..] => Some(3),
        [_, 0x48, 0x89, 0xc4, ..] => Some(4),
        _ => None,
    }
}
