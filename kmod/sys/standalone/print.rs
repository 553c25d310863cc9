// SPDX-License-Identifier: GPL-2.0

//! The kernel's log, and panics.

use core::fmt::{self, Write};

use crate::bindings;
use crate::ffi::c_int;

/// Longer than any of kprof's messages, and short enough for the stack.
const MAX_LINE: usize = 512;

struct Line {
    bytes: [u8; MAX_LINE],
    len: usize,
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for (to, from) in self.bytes.iter_mut().skip(self.len).zip(text.bytes()) {
            *to = from;
            self.len += 1;
        }
        Ok(())
    }
}

/// Logs as much of `message` as fits a line, after the module's name, from any context.
#[inline(never)]
pub fn log(level: u32, message: fmt::Arguments<'_>) {
    let mut line = Line {
        bytes: [0; MAX_LINE],
        len: 0,
    };
    // If an argument fails to format, what came before it is still worth logging.
    let _ = line.write_fmt(message);
    // SAFETY: The line has that many bytes.
    unsafe { bindings::kprof_standalone_log(level, line.bytes.as_ptr(), line.len as c_int) };
}

/// Logs an error.
#[macro_export]
macro_rules! pr_err {
    ($($message:tt)*) => {
        $crate::print::log($crate::bindings::LOGLEVEL_ERR, format_args!($($message)*))
    };
}

/// Logs a warning.
#[macro_export]
macro_rules! pr_warn {
    ($($message:tt)*) => {
        $crate::print::log($crate::bindings::LOGLEVEL_WARNING, format_args!($($message)*))
    };
}

/// Logs a notice.
#[macro_export]
macro_rules! pr_info {
    ($($message:tt)*) => {
        $crate::print::log($crate::bindings::LOGLEVEL_INFO, format_args!($($message)*))
    };
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    log(bindings::LOGLEVEL_EMERG, format_args!("{info}\n"));
    // objtool goes by a fixed list of the functions that never return, so it must see a loop here.
    loop {
        // SAFETY: It has no preconditions.
        unsafe { bindings::kprof_standalone_bug_on(true) };
    }
}
