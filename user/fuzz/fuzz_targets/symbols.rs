// SPDX-License-Identifier: MIT OR Apache-2.0
//! A view's number, the number of words in a histogram, that histogram, then a map or a vmlinux.
#![no_main]

use kprof::format::histogram::Histogram;
use kprof::symbols::KernelSymbols;
use kprof::util::input::Bytes;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [view, words, rest @ ..] = input else {
        return;
    };
    let (histogram, map) = rest.split_at(rest.len().min(usize::from(*words) * 4));
    let histogram = Histogram::parse(histogram, view & 0x40 != 0);
    let Ok(symbols) = KernelSymbols::parse(Bytes::Read(map.into())) else {
        return;
    };
    let all = symbols.all();
    assert!(all.is_sorted_by_key(|symbol| symbol.offset));
    let Ok(histogram) = histogram else {
        return;
    };
    if let Ok(mut capture) = symbols.place(histogram, view & 0x80 != 0) {
        symbols
            .name(&mut capture)
            .expect("naming by the map that placed it");
        kprof_fuzz::show(&capture, *view);
    }
});
