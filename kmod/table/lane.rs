// SPDX-License-Identifier: GPL-2.0

//! The two ends of one CPU's pair of tables: the lane that fills them, and their reader.
//!
//! The types prove that a table has one user at a time. A [`Lane`] cannot leave its CPU, and
//! writing takes the token of its context `C`, which keeps the swap's IPI out. A [`Reader`] is
//! unique.

use core::marker::PhantomData;
use core::sync::atomic::compiler_fence;

use super::double_buffer::DoubleBuffer;
use super::meters::Meters;
use crate::sys::atomic::{AtomicBool, AtomicU32, Ordering};
use crate::sys::context::{CpuControl, InNmi, IrqsOff};
use crate::sys::cpu::CpusReadGuard;
use crate::sys::cpu_local::InterruptSafe;
use crate::sys::mem::{shared, NoMemory};
use crate::sys::prelude::KBox;
use crate::sys::sync::Arc;
use crate::sys::work::IrqWork;

/// What is known of the active table. Of a probe that never calls [`Lane::mark_used`], nothing is.
const UNKNOWN: u32 = 0;
const USED: u32 = 1;
const UNUSED: u32 = 2;

#[repr(align(128))]
struct Shared<T> {
    tables: DoubleBuffer<KBox<T>>,
    meters: Meters,
    /// Whether a drain has been asked for since the last swap.
    crowded: AtomicBool,
    usage: AtomicU32,
    drain: IrqWork,
}

/// The way into this CPU's active table, for code in the context `C`: [`InNmi`] or [`IrqsOff`].
///
/// # Invariants
///
/// It meets a token only on the CPU of its [`Reader`]. It was made with that CPU's [`CpuControl`],
/// and is neither `Send` nor `Sync`, so its one way into a handler is that CPU's `PerCpuBox`.
/// All lanes into the same tables have the same `C`.
pub(crate) struct Lane<T, C> {
    shared: Arc<Shared<T>>,
    context: PhantomData<*mut C>,
}

// SAFETY: The tables are guarded by tokens, and the rest is `Sync`.
unsafe impl<T: Send + 'static, C: 'static> InterruptSafe for Lane<T, C> {}

impl<T, C> Clone for Lane<T, C> {
    fn clone(&self) -> Self {
        Self {
            shared: self.shared.clone(),
            context: PhantomData,
        }
    }
}

impl<T> Lane<T, InNmi> {
    #[inline(always)]
    pub(crate) fn write<R>(&self, _: &mut InNmi, f: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: By the invariants, any other write would need the token that this has borrowed.
        // The swap is an IPI on this CPU, which waits for the NMI's end.
        unsafe {
            self.shared.tables.write(
                #[inline(always)]
                |table| f(table),
            )
        }
    }
}

impl<T> Lane<T, IrqsOff> {
    /// Gives `None` inside another write, as when `f` calls a function that the probe has hooked.
    #[inline(always)]
    pub(crate) fn write<R>(&self, _: &IrqsOff, f: impl FnOnce(&mut T) -> R) -> Option<R> {
        // SAFETY: By the invariants, all writes are of this kind and on this CPU. With interrupts
        // off they can only nest, and the swap's IPI waits.
        unsafe {
            self.shared.tables.try_write(
                #[inline(always)]
                |table| f(table),
            )
        }
    }
}

impl<T, C> Lane<T, C> {
    #[inline(always)]
    pub(crate) fn meters(&self) -> &Meters {
        &self.shared.meters
    }

    /// A probe that calls this when it starts must also call it with each table's first entry.
    /// Reading the run then leaves a CPU asleep that has nothing new.
    #[inline(always)]
    pub(crate) fn mark_used(&self) {
        self.shared.usage.store(USED, Ordering::Relaxed);
    }

    /// Has the table emptied soon.
    #[cold]
    pub(crate) fn request_drain(&self) {
        if !self.shared.crowded.swap(true, Ordering::Relaxed) {
            self.shared.drain.queue();
        }
    }
}

/// The way into one CPU's spare table, from any thread.
pub(crate) struct Reader<T, C> {
    shared: Arc<Shared<T>>,
    cpu: u32,
    context: PhantomData<fn(C) -> C>,
}

impl<T: Send, C> Reader<T, C> {
    /// Makes `tables` those of `cpu`. `drain` is queued when one is crowded.
    pub(crate) fn new(
        cpu: &CpuControl,
        [first, second]: [KBox<T>; 2],
        drain: IrqWork,
    ) -> Result<Self, NoMemory> {
        Ok(Self {
            shared: shared(Shared {
                tables: DoubleBuffer::new(first, second),
                meters: Meters::default(),
                crowded: AtomicBool::new(false),
                usage: AtomicU32::new(UNKNOWN),
                drain,
            })?,
            cpu: cpu.id(),
            context: PhantomData,
        })
    }

    /// The memory that a pair takes besides its tables.
    pub(crate) const BYTES: usize = size_of::<Shared<T>>();

    /// Gives `None` for any other CPU than the tables' own.
    pub(crate) fn lane(&self, cpu: &CpuControl) -> Option<Lane<T, C>> {
        // INVARIANT: By the comparison.
        (cpu.id() == self.cpu).then(|| Lane {
            shared: self.shared.clone(),
            context: PhantomData,
        })
    }

    pub(crate) fn meters(&self) -> &Meters {
        &self.shared.meters
    }

    pub(crate) fn is_crowded(&self) -> bool {
        self.shared.crowded.load(Ordering::Relaxed)
    }

    pub(crate) fn is_unused(&self) -> bool {
        self.shared.usage.load(Ordering::Relaxed) == UNUSED
    }

    pub(crate) fn with_spare<R>(&mut self, f: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: Only a reader reads and swaps, and this one is unique and borrowed uniquely.
        unsafe { self.shared.tables.read(|table| f(table)) }
    }

    /// Makes the spare table the active one, and the active one the spare.
    pub(crate) fn swap(&mut self, hotplug_lock: &CpusReadGuard) {
        let shared = &*self.shared;
        let swap = || {
            // This comes first, so that the mark of an NMI that follows the swap stays.
            if shared.usage.load(Ordering::Relaxed) == USED {
                shared.usage.store(UNUSED, Ordering::Relaxed);
            }
            compiler_fence(Ordering::SeqCst);
            // SAFETY: This is an IPI on the lanes' CPU, which interrupts no write, and which the
            // reader waits for; or else that CPU is offline, and stays so.
            unsafe { shared.tables.swap() };
            shared.crowded.store(false, Ordering::Relaxed);
        };
        // SAFETY: The swap does not sleep.
        let on_its_cpu = |cpu: &CpuControl| unsafe { cpu.call(|_| swap()) };
        if hotplug_lock
            .control(self.cpu, on_its_cpu)
            .flatten()
            .is_none()
        {
            swap();
        }
    }
}
