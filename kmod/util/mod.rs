// SPDX-License-Identifier: GPL-2.0

//! Plain types and arithmetic that all other parts use. They need nothing of the kernel.

pub(crate) mod abi;
pub(crate) mod hash;
pub(crate) mod math;
pub(crate) mod plain;
pub(crate) mod sort;
pub(crate) mod task_key;
pub(crate) mod text;
