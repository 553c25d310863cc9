// SPDX-License-Identifier: MIT OR Apache-2.0
//! Offers profiles and counters over HTTP, to the scrapers of a fleet.

mod access;
mod coarsen;
mod http;
mod metrics;
mod profile;
mod sampling;

pub use access::{Access, TokenError};
pub use profile::{DEFAULT_ENTRIES, MIN_ENTRIES};

use crate::model::Settings;
use http::{Client, Request, Response};
use metrics::Metrics;
use sampling::Sampler;
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

const MAX_CLIENTS: usize = 64;
const MAX_SCRAPES: usize = 8;
/// As in Go's own handler, which scrapers were written for.
const DEFAULT_SECONDS: u64 = 30;
const MAX_SECONDS: u64 = 300;
/// How soon a scrape learns that a user's run has displaced its own.
const CHECK_EVERY: Duration = Duration::from_secs(1);
/// The pause after a lack of descriptors or threads.
const BACK_OFF: Duration = Duration::from_secs(1);

/// Counts the holders of something scarce.
#[derive(Default)]
struct Seats(AtomicUsize);

struct Seat<'a>(&'a Seats);

impl Seats {
    fn take(&self, most: usize) -> Option<Seat<'_>> {
        let one_more = |taken| (taken < most).then_some(taken + 1);
        self.0
            .fetch_update(Relaxed, Relaxed, one_more)
            .ok()
            .map(|_| Seat(self))
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Relaxed);
    }
}

pub struct Server {
    access: Access,
    sampler: Sampler,
    max_entries: usize,
    metrics: Metrics,
    clients: Seats,
    scrapes: Seats,
}

impl Server {
    /// No profile has more than `max_entries` entries, which is at least [`MIN_ENTRIES`].
    pub fn new(access: Access, settings: Settings, max_entries: usize) -> Self {
        Self {
            access,
            sampler: Sampler::new(settings),
            max_entries,
            metrics: Metrics::default(),
            clients: Seats::default(),
            scrapes: Seats::default(),
        }
    }

    /// Reads the kernel's symbols now, to keep that work out of the first scrape's time. After an
    /// error, each scrape tries again.
    pub fn prepare(&self) -> Result<(), String> {
        self.sampler.symbols().map(drop)
    }

    /// Answers each connection on a thread of its own, for ever. `refused` is told why one could
    /// not be taken.
    pub fn run(&self, listener: &TcpListener, refused: impl Fn(std::io::Error)) {
        thread::scope(|scope| {
            for stream in listener.incoming() {
                let started = stream.and_then(|stream| {
                    let client = Client::new(stream);
                    let Some(seat) = self.clients.take(MAX_CLIENTS) else {
                        let refusal = Response::refusal(503, "too many connections; try later");
                        self.metrics.count_response(refusal.status);
                        client.turn_away(&refusal);
                        return Ok(());
                    };
                    let serve = move || {
                        self.serve(client);
                        drop(seat);
                    };
                    thread::Builder::new().spawn_scoped(scope, serve).map(drop)
                });
                if let Err(error) = started {
                    refused(error);
                    thread::sleep(BACK_OFF);
                }
            }
        });
    }

    fn serve(&self, mut client: Client) {
        let response = match client.request() {
            Ok(request) => self.answer(&request, &client),
            Err(refusal) => refusal,
        };
        self.metrics.count_response(response.status);
        client.respond(&response);
    }

    fn answer(&self, request: &Request, client: &Client) -> Response {
        if let Err(refusal) = self.access.admit(request) {
            return refusal;
        }
        match (request.method.as_str(), request.path.as_str()) {
            ("GET", "/metrics") => {
                let text = self.metrics.text(self.scrapes.0.load(Relaxed));
                Response::new(metrics::CONTENT_TYPE, text.into())
            }
            ("GET", "/debug/pprof/profile") => self
                .profile(request, client)
                .unwrap_or_else(|refusal| refusal),
            ("GET", _) => Response::refusal(
                404,
                "there are only /debug/pprof/profile?seconds=N and /metrics",
            ),
            _ => Response::refusal(405, "use GET"),
        }
    }

    fn profile(&self, request: &Request, client: &Client) -> Result<Response, Response> {
        let seconds = request
            .parameter("seconds")
            .map_or(Some(DEFAULT_SECONDS), |text| text.parse().ok())
            .filter(|seconds| (1..=MAX_SECONDS).contains(seconds))
            .ok_or_else(|| {
                let range = format!("seconds must be a whole number from 1 to {MAX_SECONDS}");
                Response::refusal(400, range)
            })?;
        let _seat = self.scrapes.take(MAX_SCRAPES).ok_or_else(|| {
            let limit = format!("{MAX_SCRAPES} scrapes are going already; try later");
            Response::refusal(503, limit)
        })?;
        let unavailable = |why| Response::refusal(503, why);

        let scrape = self.sampler.begin(&self.metrics).map_err(unavailable)?;
        let end = Instant::now() + Duration::from_secs(seconds);
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            if client.leaves_within(left.min(CHECK_EVERY)) {
                let why = "the connection was closed before the profile's end";
                return Err(Response::refusal(400, why));
            }
            if scrape.is_spoiled() {
                break;
            }
        }
        let capture = scrape.end().map_err(unavailable)?;
        let (body, losses) = profile::encode(&capture, self.max_entries)
            .map_err(|error| Response::refusal(500, error))?;
        self.metrics.count_losses(&losses);
        Ok(Response::new("application/octet-stream", body))
    }
}
