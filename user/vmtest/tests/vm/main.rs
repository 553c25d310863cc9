// SPDX-License-Identifier: MIT OR Apache-2.0
//! The scenarios that need a guest, a module for each topic.

mod annotate;
mod calls;
mod commands;
mod diff;
mod direct;
mod doctor;
mod durations;
mod events;
mod fleet;
mod folded;
mod folding;
mod interference;
mod kernels;
mod lean;
mod manual;
mod model;
mod naming;
mod neighbour;
mod nested;
mod oracle;
mod pressure;
mod probes;
mod programs;
mod quirks;
mod refusals;
mod released;
mod rig;
mod roots;
mod safety;
mod sched;
mod shares;
mod slices;
mod sources;
mod stacks;
mod time;
mod top;
mod user_stacks;
mod variants;

fn main() {
    let topics = [
        annotate::scenarios(),
        calls::scenarios(),
        commands::scenarios(),
        diff::scenarios(),
        direct::scenarios(),
        doctor::scenarios(),
        durations::scenarios(),
        events::scenarios(),
        fleet::scenarios(),
        folding::scenarios(),
        interference::scenarios(),
        kernels::scenarios(),
        lean::scenarios(),
        manual::scenarios(),
        model::scenarios(),
        naming::scenarios(),
        neighbour::scenarios(),
        nested::scenarios(),
        oracle::scenarios(),
        pressure::scenarios(),
        programs::scenarios(),
        probes::scenarios(),
        quirks::scenarios(),
        refusals::scenarios(),
        released::scenarios(),
        rig::scenarios(),
        roots::scenarios(),
        safety::scenarios(),
        sched::scenarios(),
        slices::scenarios(),
        sources::scenarios(),
        stacks::scenarios(),
        time::scenarios(),
        top::scenarios(),
        user_stacks::scenarios(),
        variants::scenarios(),
    ];
    let mut arguments = libtest_mimic::Arguments::from_args();
    arguments.test_threads.get_or_insert(2);
    let conclusion = libtest_mimic::run(&arguments, topics.into_iter().flatten().collect());
    if !arguments.list {
        let crashes = vmtest::CRASHES.count();
        eprintln!("crashes in which kprof had no part: {crashes}");
        assert!(
            conclusion.num_passed + conclusion.num_failed > 0,
            "no scenario ran; check the name, add LONG=1 for a long one, or KPROF_KERNEL=lean for lean::"
        );
    }
    conclusion.exit();
}
