// SPDX-License-Identifier: MIT OR Apache-2.0
//! The findings that need no module.

use super::finding::{Finding, Verdict};
use crate::device::host::{self, read};
use crate::device::watchdog;
use crate::symbols;
use crate::util::input;
use std::path::Path;

/// The oldest and the newest kernel series that the module is written for.
const SERIES: [[u32; 2]; 2] = [[6, 1], [7, 3]];
const MAX_CONFIG: u64 = 16 << 20;

pub(super) fn findings() -> Vec<Finding> {
    let (release, cpuinfo) = (host::kernel_release(), read("/proc/cpuinfo"));
    vec![
        kernel(&release),
        configuration(read_configuration(&release).as_deref()),
        cpu(&cpuinfo),
        hypervisor(&cpuinfo),
        lockdown(
            &read("/sys/kernel/security/lockdown"),
            read("/sys/module/module/parameters/sig_enforce") == "Y",
            Path::new("/sys/module/kprof").exists(),
        ),
        nmi_watchdog(),
        kernel_symbols(),
    ]
}

fn kernel(release: &str) -> Finding {
    let finding = Finding::ok("kernel", release);
    let mut numbers = release.split(['.', '-', '+']).map_while(|n| n.parse().ok());
    let series = [numbers.next(), numbers.next()].map(Option::unwrap_or_default);
    let [oldest, newest] = SERIES;
    if (oldest..=newest).contains(&series) {
        return finding;
    }
    let [oldest, newest] = SERIES.map(|[major, minor]| format!("{major}.{minor}"));
    finding.note(format!(
        "the module is written for Linux {oldest} to {newest}; if it does not build, boot one of those"
    ))
}

fn read_configuration(release: &str) -> Option<String> {
    let places = [
        "/proc/config.gz".into(),
        format!("/boot/config-{release}"),
        format!("/lib/modules/{release}/config"),
        format!("/lib/modules/{release}/build/.config"),
    ];
    places.iter().find_map(|place: &String| {
        let bytes = input::read(&input::open(place.as_ref()).ok()?, |_| MAX_CONFIG).ok()?;
        Some(String::from_utf8_lossy(&bytes).into())
    })
}

/// The build refuses a kernel that has no option of one of these groups.
const NEEDED: [&[&str]; 5] = [
    &["CONFIG_MODULES"],
    &["CONFIG_KALLSYMS"],
    &["CONFIG_PERF_EVENTS"],
    &["CONFIG_PROC_FS"],
    &["CONFIG_UNWINDER_ORC", "CONFIG_UNWINDER_FRAME_POINTER"],
];

fn configuration(config: Option<&str>) -> Finding {
    let finding = |found: &str| Finding::ok("configuration", found);
    let Some(config) = config else {
        return finding("not found").note("install the kernel's headers");
    };
    let value = |name: &str| {
        config
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix('='))
    };
    let has = |name: &&str| value(name) == Some("y");
    if let Some([name, ..]) = NEEDED.iter().find(|any| !any.iter().any(has)) {
        return finding(&format!("no {name}"))
            .fail("boot a kernel that has it; distributions' stock kernels for x86-64 do");
    }
    if value("CONFIG_RUST") != Some("y") {
        return finding("no CONFIG_RUST, which kprof does not need");
    }
    let rustc = value("CONFIG_RUSTC_VERSION_TEXT").unwrap_or("an unknown rustc");
    finding(&format!("CONFIG_RUST, by {}", rustc.trim_matches('"')))
}

/// The first CPU's value for a key of /proc/cpuinfo.
fn field<'a>(cpuinfo: &'a str, key: &str) -> &'a str {
    let mut pairs = cpuinfo.lines().filter_map(|line| line.split_once(':'));
    pairs
        .find(|(name, _)| name.trim() == key)
        .map_or("unknown", |(_, value)| value.trim())
}

fn has_flag(cpuinfo: &str, flag: &str) -> bool {
    field(cpuinfo, "flags").split(' ').any(|has| has == flag)
}

fn cpu(cpuinfo: &str) -> Finding {
    let details = ["cpu family", "model", "stepping", "microcode"]
        .map(|key| format!("{} {}", key.trim_start_matches("cpu "), field(cpuinfo, key)));
    let found = format!(
        "{}; {}, {}; online: {}",
        field(cpuinfo, "model name"),
        field(cpuinfo, "vendor_id"),
        details.join(", "),
        read("/sys/devices/system/cpu/online")
    );
    Finding::ok("cpu", found)
}

pub(super) fn is_virtual() -> bool {
    has_flag(&read("/proc/cpuinfo"), "hypervisor")
}

fn hypervisor(cpuinfo: &str) -> Finding {
    let names = ["/sys/hypervisor/type", "/sys/class/dmi/id/sys_vendor"].map(read);
    let name = names.iter().find(|name| !name.is_empty());
    let found = if has_flag(cpuinfo, "hypervisor") {
        name.map_or("an unknown one", String::as_str)
    } else {
        "none"
    };
    Finding::ok("hypervisor", found)
}

fn lockdown(levels: &str, needs_signatures: bool, is_loaded: bool) -> Finding {
    let level = levels.split(['[', ']']).nth(1).unwrap_or("none");
    let finding = |found| Finding::ok("lockdown", found);
    match level {
        "confidentiality" => finding("confidentiality, which forbids profiling the kernel")
            .fail("boot with lockdown=integrity"),
        "none" if !needs_signatures => finding("none"),
        _ if is_loaded => finding("only signed modules load"),
        _ => finding("only signed modules load")
            .note("sign kprof.ko, and enrol the key with `mokutil --import`"),
    }
}

fn nmi_watchdog() -> Finding {
    if watchdog::is_on() {
        return Finding::ok("watchdog", "on, so it holds the counters").note(
            "for the cheapest samples give --source direct, which pauses it, or run `sysctl \
             kernel.nmi_watchdog=0`",
        );
    }
    Finding::ok(
        "watchdog",
        if watchdog::is_paused() {
            "paused for a run"
        } else {
            "off"
        },
    )
}

fn kernel_symbols() -> Finding {
    match symbols::find_running() {
        Ok(symbols) => Finding::ok("symbols", symbols.path.display().to_string()),
        Err(error) => Finding::from_message("symbols", Verdict::Fail, &error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Verdict::{Fail, Note, Ok};

    #[test]
    fn each_lack_has_its_verdict_and_a_fix() {
        let rust = "CONFIG_MODULES=y\nCONFIG_KALLSYMS=y\nCONFIG_PERF_EVENTS=y\nCONFIG_PROC_FS=y\n\
            CONFIG_UNWINDER_ORC=y\nCONFIG_RUST_IS_AVAILABLE=y\n";
        let changed = |from, to| configuration(Some(&rust.replace(from, to)));
        let whole = format!("{rust}CONFIG_RUST=y\nCONFIG_RUSTC_VERSION_TEXT=\"rustc 1.85.1\"");
        for (finding, verdict, found) in [
            (kernel("7.2.12+deb13-amd64"), Ok, "7.2.12"),
            (kernel("6.1.0-59-amd64"), Ok, "6.1.0"),
            (kernel("6.12.122+deb13-rt-amd64"), Ok, "6.12"),
            (kernel("5.15.0-91-generic"), Note, "5.15"),
            (kernel("7.20.1"), Note, "7.20"),
            (configuration(Some(&whole)), Ok, "by rustc 1.85.1"),
            (configuration(Some(rust)), Ok, "no CONFIG_RUST"),
            (configuration(Some("CONFIG_MODULES=y")), Fail, "KALLSYMS"),
            (changed("PROC_FS", "SYSFS"), Fail, "no CONFIG_PROC_FS"),
            (changed("ORC", "GUESS"), Fail, "no CONFIG_UNWINDER_ORC"),
            (changed("ORC", "FRAME_POINTER"), Ok, "no CONFIG_RUST"),
            (configuration(None), Note, "not found"),
            (lockdown("", false, false), Ok, "none"),
            (lockdown("[none] integrity", true, false), Note, "signed"),
            (lockdown("none [integrity]", false, true), Ok, "signed"),
            (lockdown("[confidentiality]", true, true), Fail, "forbids"),
        ] {
            assert!(finding.found.contains(found), "{finding:?}");
            assert_eq!(finding.verdict, verdict, "{finding:?}");
            assert_eq!(finding.fix.is_some(), verdict != Ok, "{finding:?}");
        }
    }
}
