// SPDX-License-Identifier: MIT OR Apache-2.0
//! `many_stacks COUNT FILE` writes a capture with that many distinct stacks, for timing reports.

use kprof::model::{Builder, Mode};
use std::collections::HashSet;

const FUNCTIONS: u64 = 5000;
const IMAGES: [&str; 4] = ["vmlinux", "vmlinux", "ext4", "nvme"];

/// The `choice`th call of the function `caller`.
fn callee(caller: u64, choice: u64) -> u64 {
    ((caller * 8 + choice + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % FUNCTIONS
}

fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().collect();
    let [_, count, path] = &arguments[..] else {
        anyhow::bail!("usage: many_stacks COUNT FILE");
    };
    let count: usize = count.parse()?;
    let mut state = 1u64;
    let mut random = |below: u64| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33) % below
    };

    // Walks of 8 to 24 frames down a fixed call graph, in which some calls are likelier.
    let mut builder = Builder::new(Mode::Backtrace);
    let mut seen = HashSet::new();
    while seen.len() < count {
        let mut function = 0;
        let mut step = |random: u64| {
            let (caller, choice) = (function, u64::from(random.trailing_zeros().min(7)));
            function = callee(caller, choice);
            format!(
                "{}:function_{caller}+{}",
                IMAGES[caller as usize % IMAGES.len()],
                choice * 16
            )
        };
        let chain: Vec<_> = (0..8 + random(17)).map(|_| step(random(256))).collect();
        if seen.insert(chain[..chain.len() - 1].join(";")) {
            let chain: Vec<_> = chain.iter().map(String::as_str).collect();
            builder.sample(&chain, 1 + random(39)).cpu = random(4) as u16;
        }
    }
    Ok(std::fs::write(path, builder.finish().to_bytes()?)?)
}
