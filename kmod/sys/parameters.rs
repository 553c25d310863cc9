// SPDX-License-Identifier: GPL-2.0

//! The module's parameters that `parameters.c` declares.

use kernel::prelude::*;

use super::bindings;

pub(crate) struct Parameters {
    pub(crate) source: &'static [u8],
    pub(crate) event: Option<u64>,
    pub(crate) period: Option<u64>,
}

impl Parameters {
    pub(crate) fn given() -> Self {
        // SAFETY: They are static, and cannot be changed after loading.
        let all = unsafe { &*bindings::kprof_c_given_parameters() };
        let number = |number: &bindings::kprof_c_number| number.given.then_some(number.value);
        Self {
            // SAFETY: It is a string, which lasts as long as the module.
            source: unsafe { CStr::from_char_ptr(all.source) }.to_bytes(),
            event: number(&all.event),
            period: number(&all.period),
        }
    }
}
