// SPDX-License-Identifier: MIT OR Apache-2.0
//! The server's own counters, in Prometheus's text format.

use super::coarsen::{Detail, Losses};
use crate::model::{Books, Run};
use std::collections::BTreeMap;
use std::fmt::{Display, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(super) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

#[derive(Default)]
pub(super) struct Metrics(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    responses: BTreeMap<u16, u64>,
    /// By source.
    sampling_ns: BTreeMap<&'static str, u64>,
    books: Books,
    coarsened: Losses,
}

impl Metrics {
    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn count_response(&self, status: u16) {
        *self.counts().responses.entry(status).or_default() += 1;
    }

    pub fn count_run(&self, run: &Run) {
        let mut counts = self.counts();
        counts.books = counts.books.zip(&run.books, u64::saturating_add);
        let source = run.settings.source.name();
        *counts.sampling_ns.entry(source).or_default() += run.duration_ns;
    }

    pub fn count_losses(&self, losses: &Losses) {
        let mut counts = self.counts();
        for (&detail, samples) in losses {
            *counts.coarsened.entry(detail).or_default() += samples;
        }
    }

    pub fn text(&self, scrapes: usize) -> String {
        let (counts, mut page) = (self.counts(), Page::default());
        let (books, seconds) = (&counts.books, |ns: u64| ns as f64 / 1e9);
        page.family("build_info", "The version of the tools.");
        page.labelled("version", [(env!("CARGO_PKG_VERSION"), 1)]);
        page.family("http_responses_total", "Responses, by status.");
        let mut responses = BTreeMap::from([(200, 0), (401, 0), (503, 0)]);
        responses.extend(&counts.responses);
        page.labelled("code", responses);
        page.family("scrapes_in_progress", "Profiles that are being taken.");
        page.value(scrapes);
        page.family("sampling_seconds_total", "Time spent sampling, by source.");
        let times = counts.sampling_ns.iter();
        page.labelled("source", times.map(|(source, &ns)| (source, seconds(ns))));
        page.family("cost_seconds_total", "CPU time that sampling took.");
        page.value(seconds(books.cost_ns));
        page.family("interrupts_total", "Interrupts that took a sample.");
        page.value(books.interrupts);
        page.family("samples_total", "Samples taken, by what became of them.");
        let fates = [
            ("recorded", books.recorded),
            ("filtered", books.filtered),
            ("lost", books.lost),
        ];
        page.labelled("fate", fates);
        page.family(
            "details_given_up_total",
            "Samples recorded without a detail.",
        );
        let details = [
            ("stack", books.without_stack),
            ("process", books.without_task),
            ("symbol", books.without_name),
        ];
        page.labelled("detail", details);
        page.family("pmu_faults_total", "Times that a counter stopped counting.");
        let causes = [
            ("disturbed", books.disturbed),
            ("throttled", books.throttled),
        ];
        page.labelled("cause", causes);
        page.family(
            "blind_seconds_total",
            "CPU time in which no sample could be taken.",
        );
        page.value(seconds(books.blind_ns));
        page.family(
            "guest_samples_total",
            "Samples filtered because a KVM guest ran.",
        );
        page.value(books.guest);
        page.family(
            "samples_coarsened_total",
            "Samples sent without a detail, to limit a profile's size.",
        );
        let lost = |detail: Detail| counts.coarsened.get(&detail).copied().unwrap_or(0);
        page.labelled(
            "detail",
            Detail::ALL.map(|detail| (detail.name(), lost(detail))),
        );
        page.text
    }
}

#[derive(Default)]
struct Page {
    text: String,
    /// The family that values go to.
    name: &'static str,
}

impl Page {
    fn family(&mut self, name: &'static str, help: &str) {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        let _ = writeln!(self.text, "# HELP kprof_{name} {help}");
        let _ = writeln!(self.text, "# TYPE kprof_{name} {kind}");
        self.name = name;
    }

    fn value(&mut self, value: impl Display) {
        let _ = writeln!(self.text, "kprof_{} {value}", self.name);
    }

    fn labelled(&mut self, key: &str, all: impl IntoIterator<Item = (impl Display, impl Display)>) {
        for (label, value) in all {
            let _ = writeln!(
                self.text,
                "kprof_{}{{{key}=\"{label}\"}} {value}",
                self.name
            );
        }
    }
}
