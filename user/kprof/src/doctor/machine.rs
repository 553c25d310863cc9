// SPDX-License-Identifier: MIT OR Apache-2.0
//! The findings that need no module.

use super::{Finding, Verdict, read};
use crate::device::{host, watchdog};
use crate::input;
use crate::symbols;
use std::path::Path;

/// The kernel series that the module is tested on.
const SERIES: [&str; 2] = ["7.2", "7.3"];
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
    let series = Vec::from_iter(release.split(['.', '-', '+']).take(2)).join(".");
    match SERIES.contains(&series.as_str()) {
        true => finding,
        false => finding.note(format!(
            "the module is tested on Linux {}; if it does not build, boot one of those",
            SERIES.join(" and ")
        )),
    }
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

fn configuration(config: Option<&str>) -> Finding {
    let finding = |found: &str| Finding::ok("configuration", found);
    let Some(config) = config else {
        return finding("not found").note("install the kernel's headers");
    };
    let value =
        |name: &str| (config.lines()).find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
    let needs = ["CONFIG_RUST", "CONFIG_MODULES", "CONFIG_KALLSYMS"];
    match needs.iter().find(|name| value(name) != Some("y")) {
        Some(name) => finding(&format!("no {name}")).fail(
            "boot a kernel that has it; on Debian 13, `apt install -t trixie-backports \
             linux-image-amd64`",
        ),
        None => {
            let rustc = value("CONFIG_RUSTC_VERSION_TEXT").unwrap_or("an unknown rustc");
            finding(&format!("CONFIG_RUST, by {}", rustc.trim_matches('"')))
        }
    }
}

/// The first CPU's value for a key of /proc/cpuinfo.
fn field<'a>(cpuinfo: &'a str, key: &str) -> &'a str {
    let mut pairs = cpuinfo.lines().filter_map(|line| line.split_once(':'));
    (pairs.find(|(name, _)| name.trim() == key)).map_or("unknown", |(_, value)| value.trim())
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

fn hypervisor(cpuinfo: &str) -> Finding {
    let names = ["/sys/hypervisor/type", "/sys/class/dmi/id/sys_vendor"].map(read);
    let name = names.iter().find(|name| !name.is_empty());
    let found = match has_flag(cpuinfo, "hypervisor") {
        true => name.map_or("an unknown one", String::as_str),
        false => "none",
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
    match watchdog::is_on() {
        true => Finding::ok("watchdog", "on, so it holds the counters").note(
            "for the cheapest samples give --source direct, which pauses it, or run `sysctl \
             kernel.nmi_watchdog=0`",
        ),
        false if watchdog::is_paused() => Finding::ok("watchdog", "paused for a run"),
        false => Finding::ok("watchdog", "off"),
    }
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
        let rust = "CONFIG_MODULES=y\nCONFIG_KALLSYMS=y\nCONFIG_RUST_IS_AVAILABLE=y\n";
        let whole = format!("{rust}CONFIG_RUST=y\nCONFIG_RUSTC_VERSION_TEXT=\"rustc 1.85.1\"");
        for (finding, verdict, found) in [
            (kernel("7.2.12+deb13-amd64"), Ok, "7.2.12"),
            (kernel("7.20.1"), Note, "7.20"),
            (configuration(Some(&whole)), Ok, "by rustc 1.85.1"),
            (configuration(Some(rust)), Fail, "no CONFIG_RUST"),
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
