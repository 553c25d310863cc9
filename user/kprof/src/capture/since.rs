// SPDX-License-Identifier: MIT OR Apache-2.0
//! What happened between two snapshots of one run.

use super::Capture;

impl Capture {
    /// Takes away the counts of `earlier`, a snapshot of the same run that has not been named or
    /// subtracted from. If the run was reset or replaced since, all of this one is newer already.
    pub fn subtract(&mut self, earlier: &Self) {
        let (Some(run), Some(old)) = (&mut self.run, &earlier.run) else {
            return;
        };
        if (run.id, run.resets) != (old.id, old.resets) {
            return;
        }
        run.books = run.books.zip(&old.books, u64::saturating_sub);
        run.started_ns = old.started_ns.saturating_add(old.duration_ns);
        run.duration_ns = run.duration_ns.saturating_sub(old.duration_ns);
        for cpu in &mut self.cpus {
            if let Some(old) = earlier.cpus.iter().find(|old| old.id == cpu.id) {
                cpu.books = cpu.books.zip(&old.books, u64::saturating_sub);
            }
        }
        // Entries keep their indexes from one snapshot to the next.
        for (row, old) in self.rows.iter_mut().zip(&earlier.rows) {
            row.weight = row.weight.saturating_sub(old.weight);
            row.interrupts = row.interrupts.saturating_sub(old.interrupts);
        }
        for (arc, old) in self.arcs.iter_mut().zip(&earlier.arcs) {
            arc.calls = arc.calls.saturating_sub(old.calls);
        }
        for (sleep, old) in self.sleeps.iter_mut().zip(&earlier.sleeps) {
            sleep.count = sleep.count.saturating_sub(old.count);
            sleep.asleep_ns = sleep.asleep_ns.saturating_sub(old.asleep_ns);
            sleep.waiting_ns = sleep.waiting_ns.saturating_sub(old.waiting_ns);
        }
        self.rows.retain(|row| row.weight > 0);
        self.arcs.retain(|arc| arc.calls > 0);
        self.sleeps.retain(|sleep| sleep.count > 0);
    }
}

#[cfg(test)]
mod tests {
    use crate::capture::{Builder, Capture, Mode};

    fn snapshot(counts: &[(&str, u64)]) -> Capture {
        let mut builder = Builder::new(Mode::Annotated);
        for &(place, count) in counts {
            builder.sample(&[place], count);
            builder.arc(None, place, count);
        }
        builder.finish()
    }

    #[test]
    fn subtracts_within_one_run_only() {
        let earlier = snapshot(&[("a", 5), ("b", 7)]);
        let mut later = snapshot(&[("a", 5), ("b", 9), ("c", 1)]);
        let mut since = later.clone();
        since.subtract(&earlier);
        assert!(since.rows.iter().map(|row| row.weight).eq([2, 1]));
        assert!(since.arcs.iter().map(|arc| arc.calls).eq([2, 1]));
        assert_eq!(since.run.unwrap().books.recorded, 3);
        assert_eq!(since.cpus[0].books.taken, 3);

        later.run.as_mut().unwrap().resets = 1;
        later.subtract(&earlier);
        assert_eq!(later.samples(), 15);
    }
}
