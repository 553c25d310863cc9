// SPDX-License-Identifier: GPL-2.0

//! What a table asks of a task that it does not know yet.

use super::tasks::Describe;
use crate::sys::bystander::Bystander;
use crate::sys::task::{Pid, PidType};
use crate::util::task_key::Comm;

/// A task, as a process in some PID namespace sees it.
pub(super) struct Viewed<'a> {
    pub(super) task: Bystander<'a>,
    pub(super) viewer: &'a Pid,
}

impl Describe for Viewed<'_> {
    fn process_name(&self) -> Comm {
        self.task.process_name()
    }

    fn local_ids(&self) -> [u32; 2] {
        [PidType::Process, PidType::Thread].map(|kind| self.task.id_for(self.viewer, kind))
    }

    fn cgroup_names(&self) -> impl Iterator<Item = &[u8]> {
        self.task.cgroup().names()
    }
}
