// SPDX-License-Identifier: MIT OR Apache-2.0
//! The scenarios that need a guest, a module for each topic.

mod commands;
mod model;
mod naming;
mod rig;
mod sources;

fn main() {
    let topics = [
        commands::scenarios(),
        model::scenarios(),
        naming::scenarios(),
        rig::scenarios(),
        sources::scenarios(),
    ];
    let mut arguments = libtest_mimic::Arguments::from_args();
    arguments.test_threads.get_or_insert(2);
    libtest_mimic::run(&arguments, topics.into_iter().flatten().collect()).exit();
}
