// SPDX-License-Identifier: MIT OR Apache-2.0
//! The commands, run on the host against saved files.

mod annotations;
mod captures;
mod events;
mod histograms;
mod manual;
mod maps;
mod merges;
mod reports;
mod server;
mod support;
