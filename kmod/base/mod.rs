// SPDX-License-Identifier: GPL-2.0

//! What all other parts use. It needs nothing of the kernel but memory.

pub(crate) mod abi;
pub(crate) mod block;
pub(crate) mod failure;
pub(crate) mod hash;
pub(crate) mod plain;
pub(crate) mod ratio;
pub(crate) mod sort;
pub(crate) mod task;
pub(crate) mod text;
