// SPDX-License-Identifier: GPL-2.0

//! The tables in which one CPU counts, and all that an interrupt handler does to fill them.

pub(crate) mod address_map;
pub(crate) mod arcs;
pub(crate) mod cgroups;
mod double_buffer;
pub(crate) mod entries;
pub(crate) mod entry;
pub(crate) mod filter;
pub(crate) mod generated;
mod glue;
pub(crate) mod lane;
pub(crate) mod load;
mod locate;
pub(crate) mod log;
pub(crate) mod meters;
pub(crate) mod parcel;
mod recent;
pub(crate) mod recorder;
mod rules;
mod slicer;
pub(crate) mod slowest;
pub(crate) mod stacks;
pub(crate) mod tasks;
pub(crate) mod timed;
pub(crate) mod timekeeper;
pub(crate) mod trail;
mod viewed;
pub(crate) mod watch;
