// SPDX-License-Identifier: MIT OR Apache-2.0
//! Proper and improper uses of the module's own files. `misuse.rs` compiles one case at a time.
//!
//! Nothing here runs. No `CONFIG_` name is set, so this also compiles the module's stand-ins for
//! cgroups and ftrace.

extern crate self as kernel;

include!("kernel.rs");

#[path = "../../../../kmod/sys"]
mod sys {
    pub(crate) mod atomic;
    pub(crate) mod cgroup;
    pub(crate) mod context;
    pub(crate) mod cpu;
    pub(crate) mod cpu_local;
    pub(crate) mod ftrace;
    pub(crate) mod task;
    pub(crate) mod work;

    pub(crate) use crate::{bindings, mem, module, percpu, prelude, series, sync};
}

#[path = "../../../../kmod/util"]
mod util {
    pub(crate) mod task_key;
}

#[path = "../../../../kmod/table"]
mod table {
    mod double_buffer;
    pub(crate) mod lane;
    mod meters;
}

use prelude::KBox;
use sys::context::{CpuControl, InNmi, IrqsOff};
use sys::cpu::CpusReadGuard;
use sys::cpu_local::{NmiCell, PerCpuBox};
use sys::ftrace::FunctionEntry;
use sys::task::{Pid, Task};
use sys::work::{DelayedWork, Work};
use table::lane::{Lane, Reader};

type NmiLane = Lane<u64, InNmi>;

fn proper<B: PerCpuBox<Value = NmiLane>, W: Work>(
    cpu: &CpuControl,
    irqs_off: &IrqsOff,
    nmi: &mut InNmi,
    reader: &mut Reader<u64, InNmi>,
    process: &Pid,
) {
    unsafe { B::call(cpu, |lane, _| lane.request_drain()) };
    CpusReadGuard::new().control(0, |cpu| drop(B::replace(cpu, reader.lane(cpu).map(KBox::new))));
    B::replace(cpu, None);
    B::get(irqs_off).unwrap().write(nmi, |count| *count += 1);
    Task::current(irqs_off).descends_from(process);
    DelayedWork::new::<W>().unwrap().schedule(None, 1);
    reader.swap(&CpusReadGuard::new());
    reader.with_spare(|count| *count = 0);
}

#[cfg(case = "value_leaves_its_cpu")]
fn case<B: PerCpuBox<Value = NmiLane>>(cpu: &CpuControl) {
    unsafe { B::call(cpu, |lane, _| lane.clone()) };
}

#[cfg(case = "lane_outlives_control")]
fn case(reader: &Reader<u64, InNmi>) {
    CpusReadGuard::new().control(0, |cpu| reader.lane(cpu));
}

#[cfg(case = "lane_given_to_another_cpu")]
fn case<B: PerCpuBox<Value = NmiLane>>(lane: KBox<NmiLane>) {
    CpusReadGuard::new().control(1, |cpu| drop(B::replace(cpu, Some(lane))));
}

#[cfg(case = "replace_with_irqs_off")]
fn case<B: PerCpuBox<Value = NmiLane>>(cpu: &CpuControl) {
    let free_in_use = |irqs_off: &IrqsOff| {
        let lane = B::get(irqs_off).unwrap();
        B::replace(cpu, None);
        lane.request_drain();
    };
    unsafe { cpu.call(free_in_use) };
}

#[cfg(case = "task_from_thread")]
fn case(cpu: &CpuControl, process: &Pid) {
    Task::current(cpu).descends_from(process);
}

#[cfg(case = "task_outlives_irqs_off")]
fn case(irqs_off: &IrqsOff, keep: fn(Task<'static>)) {
    keep(Task::current(irqs_off));
}

#[cfg(case = "forge_irqs_off")]
fn case() {
    unsafe { IrqsOff::assume() };
}

#[cfg(case = "queue_work_before_set_up")]
fn case() {
    DelayedWork(core::ptr::NonNull::dangling()).schedule(None, 1);
}

#[cfg(case = "safe_closure_with_irqs_off")]
fn case() {
    unsafe { sys::cpu::with_irqs_off(|_| mem::boxed(0)) };
}

#[cfg(case = "safe_closure_in_ipi")]
fn case(cpu: &CpuControl) {
    cpu.call(|_| drop(mem::boxed(0)));
}

#[cfg(case = "safe_handler")]
impl FunctionEntry for () {
    fn enter(_: &IrqsOff, _: u64, _: u64) {
        drop(mem::boxed(0));
    }
}

#[cfg(case = "nmi_lane_outside_nmi")]
fn case(lane: &NmiLane, irqs_off: &IrqsOff) {
    lane.write(irqs_off, |count| *count += 1);
}

#[cfg(case = "nmi_lane_inside_itself")]
fn case(lane: &NmiLane, nmi: &mut InNmi) {
    let again = &mut *nmi;
    lane.write(nmi, |outer| lane.write(again, |inner| *outer += *inner));
}

#[cfg(case = "nmi_cell_twice")]
fn case(cell: &NmiCell<u64>, nmi: &mut InNmi) {
    core::mem::swap(cell.get(nmi), cell.get(nmi));
}

#[cfg(case = "lane_on_another_cpu")]
fn case(cpu: &CpuControl, lane: &Lane<u64, IrqsOff>) {
    let count = |irqs_off: &IrqsOff| drop(lane.write(irqs_off, |count| *count += 1));
    unsafe { cpu.call(count) };
}

#[cfg(case = "swap_while_reading")]
fn case(reader: &mut Reader<u64, InNmi>) {
    let again = &mut *reader;
    reader.with_spare(|_| again.swap(&CpusReadGuard::new()));
}

#[cfg(case = "racy_per_cpu_value")]
fn case<B: PerCpuBox<Value = core::cell::Cell<u64>>>(cpu: &CpuControl) {
    B::replace(cpu, None);
}
