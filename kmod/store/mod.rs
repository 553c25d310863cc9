// SPDX-License-Identifier: GPL-2.0

//! Where samples are counted: first by each CPU, then in the run's totals.

pub(crate) mod arcs;
pub(crate) mod buffers;
pub(crate) mod cgroups;
pub(crate) mod directory;
pub(crate) mod focus;
pub(crate) mod generated;
pub(crate) mod handover;
pub(crate) mod images;
pub(crate) mod keyed;
pub(crate) mod loaded;
pub(crate) mod locate;
pub(crate) mod module;
pub(crate) mod recorder;
pub(crate) mod stacks;
pub(crate) mod table;
pub(crate) mod task_list;
pub(crate) mod tasks;
pub(crate) mod totals;
