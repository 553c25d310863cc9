// SPDX-License-Identifier: MIT OR Apache-2.0
//! A view's number, then a capture file or what one unpacks to.
#![no_main]

use kprof::model::Capture;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [view, bytes @ ..] = input else {
        return;
    };
    if let Ok(capture) = Capture::from_bytes(bytes).or_else(|_| Capture::from_sections(bytes)) {
        kprof_fuzz::show(&capture, *view);
    }
});
