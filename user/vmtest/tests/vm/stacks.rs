// SPDX-License-Identifier: MIT OR Apache-2.0
//! `backtrace` mode: known chains, real workloads beside perf, damaged stacks and full tables.

use vmtest::{Output, Trial, Vm, assert_near, scenario};

pub fn scenarios() -> Vec<Trial> {
    vec![
        scenario("stacks::known_and_damaged_chains", known_and_damaged_chains),
        scenario(
            "stacks::reach_the_root_as_perfs_do",
            reach_the_root_as_perfs_do,
        ),
    ]
}

/// A section of folded stacks.
pub struct Folded<'a>(pub Vec<(Vec<&'a str>, f64)>);

impl<'a> Folded<'a> {
    pub fn new(out: &'a Output, section: &str) -> Self {
        let without_image = |frame: &'a str| frame.split_once(" [").map_or(frame, |(name, _)| name);
        let chains = out.numbers(section).into_iter();
        Self(
            chains
                .map(|(chain, n)| (chain.split(';').map(without_image).collect(), n))
                .collect(),
        )
    }

    pub fn samples(&self, keep: impl Fn(&[&str]) -> bool) -> f64 {
        self.0
            .iter()
            .filter(|(chain, _)| keep(chain))
            .map(|(_, samples)| samples)
            .sum()
    }
}

/// What lies between `kpwork_chains` and `kpwork_leaf`, if the rest of the chain is right.
fn middle<'a>(chain: &'a [&'a str]) -> Option<&'a [&'a str]> {
    const ENTRY: [&str; 2] = ["entry_SYSCALL_64_after_hwframe", "do_syscall_64"];
    const CALLERS: [&str; 5] = [
        "vfs_write",
        "proc_reg_write",
        "kpwork_write",
        "kpwork_run",
        "kpwork_chains",
    ];
    let chain = chain.strip_prefix(&ENTRY)?.strip_suffix(&["kpwork_leaf"])?;
    let start = chain.iter().position(|&frame| frame == CALLERS[0])?;
    chain[start..].strip_prefix(&CALLERS)
}

fn known_and_damaged_chains() {
    // The kernel's unwinder says this, once, of the frame that is its own caller.
    let vm = Vm::new().expect("stack going in the wrong direction");
    let out = vm.icount().run(
        r#"insmod kprof.ko; insmod kpwork.ko; insmod kpwork_stacks.ko
        for source in shared timer direct; do
            kprof record -g --source $source --period 100003 -- sh -c \
                'echo chains 150 >/proc/kpwork; echo 40 >/sys/module/kpwork_stacks/parameters/run'
            section $source; kprof export --format folded
            section $source-report; kprof report --format json
        done
        section callers; kprof report --callers kpwork_leaf"#,
    );
    for source in ["shared", "timer", "direct"] {
        let folded = Folded::new(&out, source);
        let is = |wanted: &[&str]| folded.samples(|chain| middle(chain) == Some(wanted));
        let outer = is(&["kpwork_outer", "kpwork_middle"]);
        let recursive = is(&["kpwork_recurse"; 8]);
        let interrupted = folded.samples(|chain| {
            matches!(
                middle(chain),
                Some([
                    "kpwork_interrupted",
                    "asm_sysvec_irq_work",
                    "sysvec_irq_work",
                    "__sysvec_irq_work",
                    "irq_work_run",
                    ..,
                    "kpwork_in_irq"
                ])
            )
        });
        let all = folded.samples(|chain| chain.ends_with(&["kpwork_leaf"]));
        let exact = outer + recursive + interrupted;
        println!("{source}: {exact} of {all} samples have exactly a known chain");
        assert!(
            all > 1000.0 && exact >= 0.99 * all,
            "{source}: {exact} of {all} are exact"
        );
        // `kpwork_outer` follows the interrupt, whose late timer sample must take nothing from it.
        let ratio = outer / recursive;
        println!("{source}: outer has {ratio:.3} times the samples of recursive");
        assert_near("outer against recursive", ratio, 5.0 / 3.0, 0.11);
        // The timer cannot interrupt an interrupt.
        let expected = if source == "timer" { 0.0 } else { 0.2 };
        assert_near(
            "the share under an interrupt",
            interrupted / all,
            expected,
            0.03,
        );

        for (leaf, mark, least) in [
            ("stacks_bottom", "[too deep]", 70.0),
            ("stacks_bad_return", "[broken stack]", 70.0),
            ("stacks_bad_frame", "[broken stack]", 140.0),
        ] {
            let all = folded.samples(|chain| chain.ends_with(&[leaf]));
            let marked = folded.samples(|chain| chain.ends_with(&[leaf]) && chain[0] == mark);
            assert!(
                all > least && marked >= all - 1.0,
                "{source}: {marked} of {all} in {leaf} are {mark}"
            );
        }
        let longest = folded.0.iter().map(|(chain, _)| chain.len()).max();
        assert_eq!(longest, Some(1 + 127), "a mark and the deepest stack");

        let report = out.report(&format!("{source}-report"));
        report.assert_balanced();
        assert_eq!(report.0["source"], source);
        let broken = folded.samples(|chain| chain[0] == "[broken stack]");
        out.assert_has(
            &format!("{source}-report"),
            &[&format!("too deep and {broken} broken")],
        );
        let row = report
            .rows()
            .iter()
            .find(|row| row["symbol"] == "kpwork_recurse");
        let holding = folded.samples(|chain| chain.contains(&"kpwork_recurse"));
        assert_eq!(row.unwrap()["total"].as_f64(), Some(holding));
    }
    out.assert_has(
        "callers",
        &["kpwork_middle", "kpwork_recurse", "kpwork_in_irq"],
    );
}

/// Whether the kernel is entered, or a thread starts, in this function.
pub fn is_root(function: &str) -> bool {
    [
        "entry_SYS",
        "asm_",
        "ret_from_fork",
        "common_startup_64",
        "syscall_return_via_sysret",
    ]
    .iter()
    .any(|start| function.starts_with(start))
}

fn reach_the_root_as_perfs_do() {
    let out = Vm::new().icount().run(
        r#"insmod kprof.ko; kpwork-ext4 0
        sysctl -q kernel.nmi_watchdog=0 kernel.perf_cpu_time_max_percent=0
        for work in 'kpwork-ext4 1000' 'kpwork-tcp 3000'; do
            kprof record -g --check-unwind --period 50021 -- $work
            section "kprof $work"; kprof export --format folded
            section "report $work"; kprof report --format json
            perf record -q -B -N --no-bpf-event -a -g --kernel-callchains -e cycles:k -c 50021 \
                -o /tmp/perf.data -- $work
            section "perf $work"; perf script -i /tmp/perf.data -F ip,sym |
                awk -v RS= '{ roots[$NF]++ } END { for (root in roots) print root, roots[root] }'
        done
        kprof record -g --table-kib 16 --totals-kib 64 --period 20011 -- kpwork-ext4 1000
        section full; kprof report --format json
        section marked; kprof export --format folded"#,
    );
    for work in ["kpwork-ext4 1000", "kpwork-tcp 3000"] {
        let [kprof, perf] = ["kprof", "perf"].map(|tool| {
            let folded = Folded::new(&out, &format!("{tool} {work}"));
            let (rooted, all) = (
                folded.samples(|chain| is_root(chain[0])),
                folded.samples(|_| true),
            );
            println!("{work}: {rooted} of {tool}'s {all} stacks reach their root");
            assert!(all > 1000.0);
            (rooted / all, all)
        });
        // A few samples fall in entry code that `is_root` does not know. Chance decides how many
        // of each run's do, so allow four standard deviations.
        let missed = |(share, all): (f64, f64)| (1.0 - share) * all;
        let noise = 4.0 * (missed(kprof) + missed(perf)).sqrt() / kprof.1;
        assert!(
            perf.0 > 0.99 && kprof.0 >= (perf.0 - noise).max(0.99),
            "{work}: {kprof:?} against {perf:?}"
        );
        // perf's unwinder, run on kprof's very samples, leaves nothing to chance.
        let report = out.report(&format!("report {work}"));
        report.assert_balanced();
        assert!(report.number("unwind_checked") > 0.9 * report.number("interrupts"));
        assert_eq!(
            report.number("without_stack") + report.number("unwind_mismatches"),
            0.0
        );
    }

    let full = out.report("full");
    full.assert_balanced();
    assert!(full.number("without_stack") > 0.0);
    out.assert_has("full", &["samples without their stack"]);
    let marked = Folded::new(&out, "marked").samples(|chain| chain[0] == "[no stack]");
    assert_eq!(marked, full.number("without_stack"));
}
