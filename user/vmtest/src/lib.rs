//! Runs scenarios in the virtual machine.
