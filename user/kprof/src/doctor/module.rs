// SPDX-License-Identifier: MIT OR Apache-2.0
//! The findings that the module gives.

use super::finding::{Finding, Verdict};
use crate::device::{Device, Error, Info};
use crate::model::Source;

pub(super) fn findings(device: Result<&Device, &Error>) -> Vec<Finding> {
    let info = match device {
        Ok(device) => device.info(),
        Err(error) => {
            let message = error.to_string();
            return vec![Finding::from_message("module", Verdict::Fail, &message)];
        }
    };
    let feature = |check, has: bool, [with, without, fix]: [&str; 3]| {
        if has {
            Finding::ok(check, with)
        } else {
            Finding::ok(check, without).note(format!("build the kernel with {fix}"))
        }
    };
    vec![
        version(info),
        build(info),
        pmu(info),
        source(info),
        feature(
            "stacks",
            info.can_walk_orc,
            [
                "by kprof's own walk over ORC rules",
                "by the kernel's unwinder",
                "CONFIG_UNWINDER_ORC and CONFIG_KALLSYMS_ALL, for kprof's own walk",
            ],
        ),
        feature(
            "calls",
            info.can_count_calls,
            [
                "can be counted",
                "cannot be counted",
                "CONFIG_DYNAMIC_FTRACE",
            ],
        ),
        feature(
            "scheduler",
            info.can_trace_scheduler,
            ["can be traced", "cannot be traced", "CONFIG_TRACEPOINTS"],
        ),
    ]
}

fn version(info: &Info) -> Finding {
    let finding = Finding::ok("module", &info.module_version);
    if info.module_version == env!("CARGO_PKG_VERSION") {
        finding
    } else {
        finding.note(
            "the tools' version differs; install the same of both, and run `rmmod kprof; modprobe \
             kprof`",
        )
    }
}

fn build(info: &Info) -> Finding {
    let way = if info.is_standalone {
        "standalone, with its own Rust core"
    } else {
        "on the kernel's Rust"
    };
    Finding::ok("build", way)
}

fn pmu(info: &Info) -> Finding {
    let Some(pmu) = &info.pmu else {
        return Finding::ok("pmu", "none that works")
            .note("in a VM, give the guest one, as QEMU's `-cpu host` does; else see the firmware's settings");
    };
    let events = Vec::from_iter(info.events.iter().map(|event| event.name()));
    let found = format!(
        "{pmu}, {} counters of {} bits, TSC at {} MHz; events: {}",
        info.counters,
        info.counter_bits,
        info.tsc_khz / 1000,
        events.join(" ")
    );
    Finding::ok("pmu", found)
}

fn source(info: &Info) -> Finding {
    let picks = format!("auto picks {}", info.auto_source.name());
    match info.auto_source {
        Source::Direct => Finding::ok("source", picks),
        _ => Finding::from_message(
            "source",
            Verdict::Note,
            &format!("{picks}, since {}", info.note),
        ),
    }
}
