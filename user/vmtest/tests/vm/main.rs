// SPDX-License-Identifier: MIT OR Apache-2.0
//! The scenarios that need a guest, a module for each topic.

mod model;
mod rig;

fn main() {
    let topics = [
        model::scenarios(), //
        rig::scenarios(),
    ];
    let mut arguments = libtest_mimic::Arguments::from_args();
    arguments.test_threads.get_or_insert(2);
    libtest_mimic::run(&arguments, topics.into_iter().flatten().collect()).exit();
}
