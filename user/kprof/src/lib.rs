//! Reads, names and reports the samples of the kprof kernel module.
