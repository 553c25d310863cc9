// SPDX-License-Identifier: GPL-2.0

//! What the machine has, which run there is, and the events that reach it.

pub(crate) mod global;
pub(crate) mod machine;
mod modules;
pub(crate) mod profiler;
mod request;
pub(crate) mod run;
