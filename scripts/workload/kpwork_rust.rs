// SPDX-License-Identifier: GPL-2.0

//! A Rust driver with one slow line, which it runs as it is loaded.

use core::hint::black_box;

use kernel::prelude::*;

module! {
    type: Slow,
    name: "kpwork_rust",
    description: "A workload with a known slow line",
    license: "GPL",
}

struct Slow;

#[inline(never)]
fn checksum(turns: u64) -> u64 {
    let seed = black_box(7);
    let sum = (0..turns).fold(seed, |a: u64, b| black_box(a.wrapping_mul(31) ^ b)); // planted
    sum.rotate_left(3)
}

impl kernel::Module for Slow {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        black_box(checksum(black_box(20_000_000)));
        Ok(Self)
    }
}
