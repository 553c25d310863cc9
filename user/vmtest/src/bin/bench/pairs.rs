// SPDX-License-Identifier: MIT OR Apache-2.0
//! Keeps two guests going at once.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// Prints what `measure` gives for each job, as soon as that is done.
pub fn print_each<T: Sync>(jobs: &[T], measure: impl Fn(&T) -> String + Sync) {
    let next = AtomicUsize::new(0);
    let work = || {
        while let Some(job) = jobs.get(next.fetch_add(1, Ordering::Relaxed)) {
            print!("{}", measure(job));
        }
    };
    thread::scope(|scope| {
        scope.spawn(work);
        work();
    });
}
