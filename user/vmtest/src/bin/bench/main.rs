// SPDX-License-Identifier: MIT OR Apache-2.0
//! `make bench`: what a sample costs the whole machine, for kprof and its peers in one boot.
//!
//! A workload runs twice under each sampler, at periods that take N and 2N samples. The cost is
//! the slope between the two: extra instructions over extra samples, both counted by the emulator
//! around the workload alone. Arguments pick workloads by name.

mod calls;
mod captures;
mod commands;
mod estimate;
mod histogram;
mod hooks;
mod large;
mod memory;
mod native;
mod pairs;
mod scaling;
mod table;
mod time;

use std::env;
use std::process::{self, Command, Stdio};

use estimate::Accesses;
use vmtest::{Output, Vm};

/// So short that the ext4 workload spills a CPU's tables.
const PERIODS: [u32; 2] = [30_011, 15_013];
/// `shared` takes at most 50,000 samples a second.
const SHARED_PERIODS: [u32; 2] = [50_021, 25_013];

struct Workload {
    name: &'static str,
    cpu: &'static str,
    /// Takes a number of rounds.
    program: &'static str,
    rounds: u32,
    samplers: &'static [Sampler],
}

impl Workload {
    fn periods(&self) -> [u32; 2] {
        match self.name {
            "shared" => SHARED_PERIODS,
            _ => PERIODS,
        }
    }
}

struct Sampler {
    name: &'static str,
    /// Runs `$measure` while it samples kernel cycles every `$period`.
    script: &'static str,
    /// The samplers that it is compared with.
    peers: &'static [&'static str],
}

const FLOOR: Sampler = Sampler {
    name: "floor",
    script: "insmod kpwork_floor.ko period=$period; $measure; rmmod kpwork_floor",
    peers: &[],
};
const KPROF: Sampler = Sampler {
    name: "kprof",
    script: "kprof record --source direct --period $period -o /tmp/kprof.data -- $measure",
    peers: &["perf", "bpftrace", "floor"],
};
const PERF: Sampler = Sampler {
    name: "perf",
    script: "$perf_record -c $period -- $measure",
    peers: &[],
};
const SHARED_FLOOR: Sampler = Sampler {
    name: "callback",
    script: "insmod kpwork_floor.ko period=$period shared=1; $measure; rmmod kpwork_floor",
    peers: &[],
};
const SHARED: Sampler = Sampler {
    name: "shared",
    script: "kprof record --source shared --period $period -o /tmp/kprof.data -- $measure",
    peers: &["perf", "callback"],
};
const KPROF_STACKS: Sampler = Sampler {
    name: "kprof -g",
    script: "kprof record -g --source direct --period $period -o /tmp/kprof.data -- $measure",
    peers: &["perf -g", "bpf -g"],
};
const PERF_STACKS: Sampler = Sampler {
    name: "perf -g",
    script: "$perf_record -g --kernel-callchains -c $period -- $measure",
    peers: &[],
};
const BPFTRACE: Sampler = Sampler {
    name: "bpftrace",
    script: r#"bpftrace_by reg\(\"ip\"\)"#,
    peers: &[],
};
const BPFTRACE_STACKS: Sampler = Sampler {
    name: "bpf -g",
    script: "bpftrace_by kstack",
    peers: &[],
};

const WORKLOADS: [Workload; 11] = [
    Workload {
        name: "syscalls",
        cpu: "intel",
        program: "kpwork-syscalls",
        rounds: 25_000,
        samplers: &[
            FLOOR,
            KPROF,
            PERF,
            BPFTRACE,
            KPROF_STACKS,
            PERF_STACKS,
            BPFTRACE_STACKS,
        ],
    },
    Workload {
        name: "tcp",
        cpu: "intel",
        program: "kpwork-tcp",
        rounds: 20_000,
        samplers: &[FLOOR, KPROF, PERF, KPROF_STACKS, PERF_STACKS],
    },
    Workload {
        name: "ext4",
        cpu: "intel",
        program: "kpwork-ext4",
        rounds: 6_000,
        samplers: &[KPROF_STACKS, PERF_STACKS],
    },
    Workload {
        name: "amd",
        cpu: "amd",
        program: "kpwork-syscalls",
        rounds: 15_000,
        samplers: &[FLOOR, KPROF, PERF],
    },
    Workload {
        name: "amd-legacy",
        cpu: "amd-legacy",
        program: "kpwork-syscalls",
        rounds: 15_000,
        samplers: &[FLOOR, KPROF, PERF],
    },
    Workload {
        name: "shared",
        cpu: "intel",
        program: "kpwork-syscalls",
        rounds: 40_000,
        samplers: &[SHARED_FLOOR, SHARED, PERF],
    },
    Workload {
        name: "module",
        cpu: "intel",
        program: "sh /tmp/in-module",
        rounds: 200,
        samplers: &[FLOOR, KPROF],
    },
    Workload {
        name: "switching",
        cpu: "intel",
        program: "sh /tmp/switching",
        rounds: 60_000,
        samplers: &[FLOOR, KPROF],
    },
    Workload {
        name: "amd-module",
        cpu: "amd",
        program: "sh /tmp/in-module",
        rounds: 200,
        samplers: &[FLOOR, KPROF],
    },
    Workload {
        name: "amd-switching",
        cpu: "amd",
        program: "sh /tmp/switching",
        rounds: 60_000,
        samplers: &[FLOOR, KPROF],
    },
    // The others' slopes vary by several instructions, too much to compare two kernels by.
    Workload {
        name: "steady",
        cpu: "intel",
        program: "kpwork-steady",
        rounds: 2_000,
        samplers: &[FLOOR, KPROF],
    },
];

/// perf at its best: kernel only, never throttled, no timestamps, no pass over build IDs.
const SETUP: &str = r#"
sysctl -q kernel.nmi_watchdog=0 kernel.perf_cpu_time_max_percent=0
perf_record='perf record -q -a -e cycles:k -B -N --no-bpf-event --no-timestamp -o /tmp/perf.data'
insmod kprof.ko; insmod kpwork_red.ko; insmod kpwork_long.ko
echo 'echo $1 >/sys/module/kpwork_red/parameters/run' >/tmp/in-module
echo 'echo $1 >/sys/module/kpwork_long/parameters/handovers' >/tmp/switching
# Until someone waits for the kernel's generator, each random number is dear. ext4 draws them.
head -c 1 /dev/random >/dev/null
measure='sh /tmp/measure'
run() {
    echo "sleep 1; vm-pmu stats >/tmp/2; $1; vm-pmu stats >/tmp/3" >/tmp/measure
    rm -f /tmp/*.data
    vm-pmu stats >/tmp/1
    eval "$2" >/dev/null
    vm-pmu stats >/tmp/4
}
bpftrace_by() {
    BPFTRACE_MAX_MAP_KEYS=65536 bpftrace -c "/bin/$measure" \
        -e "hardware:cpu-cycles:$period { @[$1] = count() } END { print(@, 1); clear(@) }" | grep "^@\["
}
between() { paste "/tmp/$1" "/tmp/$2" | while read -r name a _ b; do echo "$name $((b - a))"; done; }
claim() {
    [[ ! -e /tmp/kprof.data ]] || kprof status --format json | jq -r '"each \(.cost_ns / .interrupts)"'
}
"#;

struct Cost {
    samples: f64,
    instructions: f64,
    accesses: Accesses,
    /// Instructions outside the workload: starting, stopping and saving.
    once: f64,
    /// What kprof itself says that a sample cost.
    claimed: Option<f64>,
}

fn script(workload: &Workload) -> String {
    let Workload {
        program, rounds, ..
    } = workload;
    // The first use of a program can load a module, which must not fall into a measured run.
    let mut script = format!("{SETUP}run '{program} {rounds}' '$measure'; sleep 10\n");
    for Sampler {
        name, script: body, ..
    } in workload.samplers
    {
        for period in workload.periods() {
            script += &format!(
                "period={period}; run '{program} {rounds}' '{body}'
                 section '{name} {period}'; between 2 3
                 section '{name} {period} whole'; between 1 4
                 section '{name} {period} claim'; claim\n"
            );
        }
    }
    script
}

fn cost(out: &Output, periods: [u32; 2], sampler: &str) -> Cost {
    let [few, many] = periods.map(|period| out.numbers(&format!("{sampler} {period}")));
    let extra = |key| many[key] - few[key];
    let samples = extra("interrupts");
    assert!(samples > 1000.0, "{sampler} took too few samples to judge");
    Cost {
        samples,
        instructions: extra("busy") / samples,
        accesses: Accesses {
            msr: extra("msr") / samples,
            rdpmc: extra("rdpmc") / samples,
            lvtpc: extra("lvtpc") / samples,
        },
        once: out.numbers(&format!("{sampler} {} whole", periods[1]))["busy"] - many["busy"],
        claimed: (out
            .numbers(&format!("{sampler} {} claim", periods[1]))
            .get("each"))
        .copied(),
    }
}

fn table(workload: &Workload) -> String {
    let vm = Vm::new()
        .cpu(workload.cpu)
        .icount()
        .bpftrace()
        .timeout(1800);
    let out = vm.run(&script(workload));
    let mut table = String::new();
    for Sampler { name, peers, .. } in workload.samplers {
        let own = cost(&out, workload.periods(), name);
        let ratios: Vec<_> = (peers.iter())
            .filter(|peer| workload.samplers.iter().any(|other| other.name == **peer))
            .map(
                |&peer| match (peer, cost(&out, workload.periods(), peer).instructions) {
                    ("floor" | "callback", least) => {
                        format!("{peer} + {:.0}", own.instructions - least)
                    }
                    (_, theirs) => format!("{:.2} of {peer}", own.instructions / theirs),
                },
            )
            .chain((own.claimed).map(|ns| format!("reports {:.2} of this", ns / own.instructions)))
            .collect();
        let row = format!(
            "{:<14}{name:<9}{:>7.0}{:>14.0}{:>10.1}{:>8.0}{:>8.0}{:>8.1}  {}",
            workload.name,
            own.samples,
            own.instructions,
            own.accesses.all(),
            own.accesses.on_metal(own.instructions),
            own.accesses.in_kvm(own.instructions),
            own.once / 1e6,
            ratios.join(", ")
        );
        table += row.trim_end();
        table += "\n";
    }
    table
}

fn main() {
    let names: Vec<_> = env::args().skip(1).collect();
    let mut known = WORKLOADS.map(|workload| workload.name).to_vec();
    known.extend(
        table::COUNTED
            .iter()
            .chain(&table::TIMED)
            .map(|group| group.0),
    );
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        eprintln!("bench: no row '{name}'; use {}", known.join(", "));
        process::exit(2);
    }
    let is_chosen = |name: &str| names.is_empty() || names.iter().any(|chosen| chosen == name);
    let chosen = Vec::from_iter(WORKLOADS.iter().filter(|workload| is_chosen(workload.name)));
    if !chosen.is_empty() {
        sample_costs(&chosen);
    }
    let counted = Vec::from_iter(table::COUNTED.iter().filter(|group| is_chosen(group.0)));
    if let [(_, run)] = counted[..] {
        // This is also the process that `output_of` starts.
        println!();
        run();
    } else {
        pairs::print_each(&counted, |group| output_of(group.0));
    }
    for (_, run) in table::TIMED.iter().filter(|group| is_chosen(group.0)) {
        println!();
        run();
    }
}

/// Runs one group in a process of its own, since a group prints as it goes.
fn output_of(group: &str) -> String {
    let output = Command::new(env::current_exe().expect("the program should have a path"))
        .arg(group)
        .stderr(Stdio::inherit())
        .output()
        .expect("the program should start again");
    assert!(output.status.success(), "{group} has failed");
    String::from_utf8_lossy(&output.stdout).into()
}

fn sample_costs(chosen: &[&Workload]) {
    println!(
        "Emulated instructions, not cycles on silicon, and PMU and APIC accesses, per sample."
    );
    println!("`metal` and `KVM` are estimates in cycles, by the prices in docs/performance.md.");
    println!("`once` is the millions of instructions that starting, stopping and saving take.\n");
    println!("workload      sampler        N  instructions  accesses   metal     KVM    once");
    pairs::print_each(chosen, |workload| table(workload));
}
