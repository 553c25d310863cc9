//! The module's kernel-independent files, compiled for the host.
