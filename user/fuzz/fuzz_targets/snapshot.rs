// SPDX-License-Identifier: MIT OR Apache-2.0
//! A snapshot as the module maps it, then a view's number.
#![no_main]

use kprof::device::Snapshot;
use kprof::model::Capture;
use kprof::util::input::Bytes;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [bytes @ .., view] = input else {
        return;
    };
    let Ok(snapshot) = Snapshot::new(Bytes::Read(bytes.into())) else {
        return;
    };
    let Ok(mut capture) = Capture::from_snapshot(&snapshot) else {
        return;
    };
    if kprof::symbols::name_modules(&mut capture, &snapshot).is_ok() {
        kprof_fuzz::show(&capture, *view);
    }
});
