// SPDX-License-Identifier: MIT OR Apache-2.0
//! Facts about the running kernel that do not come from the module.

use crate::util::text;

pub fn hostname() -> String {
    text::from_bytes(rustix::system::uname().nodename().to_bytes())
}

pub fn kernel_release() -> String {
    text::from_bytes(rustix::system::uname().release().to_bytes())
}

/// The process that the thread or the process `id` belongs to.
pub fn process_of(id: u32) -> Option<u32> {
    task_fact(id, "Tgid:")?.parse().ok()
}

/// Whether a thread has ended, even if nobody has collected its status yet.
pub fn thread_has_ended(id: u32) -> bool {
    task_fact(id, "State:").is_none_or(|state| state.starts_with(['Z', 'X']))
}

/// Likewise for a process, whose first thread can end long before the others.
pub fn process_has_ended(id: u32) -> bool {
    thread_has_ended(id) && task_fact(id, "Threads:").is_none_or(|threads| threads == "1")
}

fn task_fact(id: u32, key: &str) -> Option<String> {
    let status = text::from_bytes(&std::fs::read(format!("/proc/{id}/status")).ok()?);
    let value = status.lines().find_map(|line| line.strip_prefix(key))?;
    Some(value.trim().into())
}

/// A small file's text; empty if there is none.
pub(crate) fn read(path: &str) -> String {
    let bytes = std::fs::read(path).unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim().into()
}
