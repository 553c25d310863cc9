// SPDX-License-Identifier: MIT OR Apache-2.0
//! The arguments that narrow a run to some tasks.

use crate::console::say;
use anyhow::{Context, Result, bail};
use clap::builder::TypedValueParser;
use kprof::device::host;
use kprof::model::{Settings, Target};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Where systemd mounts the unified hierarchy: alone, or beside the old ones.
const CGROUP_ROOTS: [&str; 2] = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"];

pub fn id_parser() -> impl TypedValueParser<Value = u32> {
    clap::value_parser!(u32).range(1..=i64::from(i32::MAX))
}

#[derive(clap::Args)]
#[group(id = "tasks")]
pub struct Tasks {
    /// Keep only these processes, with all their threads
    #[arg(short, long, value_delimiter = ',', value_parser = id_parser())]
    pid: Vec<u32>,
    /// Keep only these threads
    #[arg(short, long, value_delimiter = ',', value_parser = id_parser())]
    tid: Vec<u32>,
}

impl Tasks {
    pub fn add_to(&self, settings: &mut Settings) {
        let mut processes = self.pid.iter().map(|&id| process_of(id));
        settings.pid = processes.next();
        settings
            .targets
            .extend(processes.map(|id| Target::Process { id }));
        settings
            .targets
            .extend(self.tid.iter().map(|&id| Target::Thread { id }));
    }
}

/// The process that `id` belongs to. The user is told if that is not `id` itself.
pub fn process_of(id: u32) -> u32 {
    let process = host::process_of(id).unwrap_or(id);
    if process != id {
        say(format_args!(
            "{id} is a thread of process {process}, and -p keeps all of that; for the thread alone, \
             give `kprof record` or `kprof start` -t {id}"
        ));
    }
    process
}

#[derive(clap::Args)]
#[group(id = "cgroups")]
pub struct Cgroups {
    /// Keep only this cgroup and those below it, such as system.slice/x.service; can be repeated
    #[arg(long, value_name = "PATH")]
    cgroup: Vec<PathBuf>,
}

impl Cgroups {
    pub fn add_to(&self, settings: &mut Settings) -> Result<()> {
        for path in &self.cgroup {
            let id = cgroup_id(path).with_context(|| format!("--cgroup {}", path.display()))?;
            settings.targets.push(Target::Cgroup { id, path: None });
        }
        Ok(())
    }
}

/// Takes a path as /proc/PID/cgroup has it, or that of the cgroup's folder.
fn cgroup_id(path: &Path) -> Result<u64> {
    let is_cgroup = |folder: &PathBuf| {
        folder.is_dir()
            && rustix::fs::statfs(folder).is_ok_and(|fs| fs.f_type == libc::CGROUP2_SUPER_MAGIC)
    };
    let below = path.strip_prefix("/").unwrap_or(path);
    let places = CGROUP_ROOTS.iter().map(|root| Path::new(root).join(below));
    if let Some(folder) = places.chain([path.into()]).find(is_cgroup) {
        return Ok(folder.metadata()?.ino());
    }
    if !CGROUP_ROOTS.map(PathBuf::from).iter().any(is_cgroup) {
        bail!(
            "cgroup2 is not mounted at {}; mount it, which takes CONFIG_CGROUPS, or give the cgroup's folder",
            CGROUP_ROOTS[0]
        );
    }
    bail!("there is no such cgroup; `cat /proc/PID/cgroup` gives the path of a task's")
}

/// Whether a run is only of processes and threads, and all of them have ended.
pub fn have_ended(targets: &[Target]) -> bool {
    let has_ended = |target: &Target| match *target {
        Target::Process { id } => host::process_has_ended(id),
        Target::Thread { id } => host::thread_has_ended(id),
        Target::Cgroup { .. } => false,
    };
    !targets.is_empty() && targets.iter().all(has_ended)
}
