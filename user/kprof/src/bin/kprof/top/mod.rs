// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof top`

mod browser;
mod draw;
mod live;
mod sheet;
mod terminal;

use anyhow::{Context, Result};
use browser::{Browser, Request};
use kprof::capture::{Capture, Mode, Output};
use kprof::console::{self, say};
use kprof::device::{Event, Settings, watchdog};
use kprof::profile::{Measure, Profile};
use kprof::report::{self, Format, Key, Options, Report, Sleeps};
use kprof::text;
use live::Live;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use terminal::{Input, Inputs, Screen};

#[derive(clap::Args)]
#[command(mut_arg("file", |file| file.help("A capture to browse, instead of the live run")))]
pub struct Args {
    #[command(flatten)]
    input: crate::input::Args,
    #[command(flatten)]
    settings: crate::settings::Args,
    #[command(flatten)]
    debug: crate::debug::Args,
    /// A source tree, if it is not where it was built; can be repeated
    #[arg(long, value_name = "DIR")]
    source_path: Vec<PathBuf>,
    /// What to add samples up by, at first
    #[arg(long, value_name = "KEY", default_value = "symbol", value_parser = sheet::key_parser())]
    by: Key,
    /// The time between updates
    #[arg(short = 'd', long, value_name = "SECONDS", default_value = "1")]
    #[arg(value_parser = interval)]
    interval: Duration,
    /// Print this many plain snapshots and exit
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
    /// The most lines of a plain snapshot
    #[arg(long, value_name = "N", default_value = "20")]
    lines: usize,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let range = Duration::from_millis(100)..=Duration::from_secs(86_400);
    (crate::record::seconds(text).ok())
        .filter(|interval| range.contains(interval))
        .ok_or("give a number of seconds from 0.1 to 86400")
}

pub fn run(args: Args) -> Result<()> {
    let settings = args.settings.settings()?;
    let defaults = Settings {
        events: vec![Event::default()],
        ..Settings::default()
    };
    let wants_own_run = settings != defaults || args.settings.replace;
    let (mut live, capture) = match args.input.file.as_deref() {
        Some(_) if wants_own_run => {
            crate::usage_error("a FILE has its settings already; leave it out to start a run")
        }
        Some(_) => (None, args.input.load()?),
        None => {
            let mut live = Live::open(&args, settings, wants_own_run)?;
            let capture = live.update(false)?;
            (Some(live), capture)
        }
    };
    let is_plain = args.count.is_some()
        || !io::stdout().is_terminal()
        || std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    let mut inputs = Inputs::new()?;
    let result = match &mut live {
        None if is_plain => print(&args, &capture).map(drop),
        Some(live) if is_plain => print_snapshots(&args, live, &mut inputs),
        live => browse(&args, live.as_mut(), capture, &mut inputs),
    };
    drop(live);
    watchdog::restore();
    inputs.pass_on_signal();
    result
}

/// Prints what happened in each interval, until the reader leaves or the run stops.
fn print_snapshots(args: &Args, live: &mut Live, inputs: &mut Inputs) -> Result<()> {
    for _ in 0..args.count.unwrap_or(u64::MAX) {
        if inputs.next(Some(Instant::now() + args.interval)) == Input::End {
            break;
        }
        let capture = live.update(true)?;
        if !print(args, &capture)? {
            break;
        }
        if capture.run.is_some_and(|run| !run.running) {
            say("the run has stopped");
            break;
        }
    }
    Ok(())
}

/// Prints one snapshot, and tells whether anyone is still reading.
fn print(args: &Args, capture: &Capture) -> Result<bool> {
    let profile = args.input.profile(capture);
    let options = Options {
        by: vec![args.by],
        ..Options::default()
    };
    let mut table = Vec::new();
    if capture.mode() == Mode::Sched {
        Sleeps::new(&profile, &options, Measure::OffCpu)?.write(&mut table, Format::Table)?;
    } else {
        let mut report = Report::new(&profile, &options)?;
        report.lines.truncate(args.lines);
        report.write(&mut table, Format::Table)?;
    }
    let mut was_read = false;
    console::print(|out| {
        let summary = capture.run.as_ref().map(report::summary);
        for note in summary.into_iter().chain(notes(capture)) {
            writeln!(out, "# {}", text::printable(&note))?;
        }
        let lines = table.split_inclusive(|&byte| byte == b'\n');
        (lines.take(args.lines.saturating_add(1))).try_for_each(|line| out.write_all(line))?;
        writeln!(out)?;
        out.flush().map(|()| was_read = true)
    })?;
    Ok(was_read)
}

/// What a reader must know before trusting the counts. A live view starts empty, which is no fault.
fn notes(capture: &Capture) -> Vec<String> {
    let Some(run) = &capture.run else {
        return report::capture_warnings(capture);
    };
    let mut notes = report::capture_warnings(capture);
    if run.running && run.books.taken == 0 {
        notes.clear();
    }
    notes.extend((!run.note.is_empty()).then(|| run.note.clone()));
    notes
}

fn browse(
    args: &Args,
    mut live: Option<&mut Live>,
    mut capture: Capture,
    inputs: &mut Inputs,
) -> Result<()> {
    let mut finder = args.debug.finder(&args.input);
    finder.sources.clone_from(&args.source_path);
    let mut screen = Screen::enter(inputs).context("cannot use the terminal; try -n 1")?;
    let mut browser = Browser::new(args.by, live.is_some(), finder);
    loop {
        let profile = args.input.profile(&capture);
        let title = match (&live, &args.input.file) {
            (Some(live), _) => live.title().into(),
            (None, file) => file.as_deref().unwrap_or(Path::new("")).to_string_lossy(),
        };
        browser.show(&profile, &title, notes(&capture));
        let due = Instant::now() + args.interval;
        let request = interact(&mut screen, inputs, &mut browser, &profile, due)?;
        match (request, &mut live) {
            (Request::Quit, _) => return Ok(()),
            (Request::Save(path), _) => browser.tell(match save(&capture, &path) {
                Ok(()) => format!("wrote {}", path.display()),
                Err(error) => format!("cannot write {}: {error}", path.display()),
            }),
            (Request::Reset, Some(live)) => capture = live.reset()?,
            (Request::Update, Some(live)) => {
                capture = live.update(browser.shows_last_interval())?
            }
            (_, None) => {}
        }
    }
}

/// Draws and answers keys until something needs more than this profile.
fn interact(
    screen: &mut Screen,
    inputs: &mut Inputs,
    browser: &mut Browser,
    profile: &Profile,
    due: Instant,
) -> io::Result<Request> {
    loop {
        if let Some(message) = console::hold_messages(true).pop() {
            browser.tell(message);
        }
        screen.draw(|frame| draw::draw(frame, browser))?;
        if browser.finish_work(profile) {
            continue;
        }
        match inputs.next(browser.is_updating().then_some(due)) {
            Input::Due => return Ok(Request::Update),
            Input::End => return Ok(Request::Quit),
            Input::Suspend => screen.suspend()?,
            Input::Redraw => screen.forget()?,
            Input::Key(key) => {
                if let Some(request) = browser.press(key, profile) {
                    return Ok(request);
                }
            }
        }
    }
}

fn save(capture: &Capture, path: &Path) -> io::Result<()> {
    match Output::new(path)? {
        Output::Stream(_) => Err(io::Error::other("give the name of a regular file")),
        output => output.save(capture).map(drop),
    }
}
