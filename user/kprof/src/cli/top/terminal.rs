// SPDX-License-Identifier: MIT OR Apache-2.0
//! Takes over the terminal, and gives it back however the program ends.

use crate::console;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::crossterm::{cursor, execute, terminal};
use rustix::process;
use signal_hook::consts::{SIGALRM, SIGUSR1, SIGUSR2};
use signal_hook::consts::{SIGCONT, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;
use signal_hook::low_level::{emulate_default_handler, raise};
use std::io::{self, BufWriter, Stdout, stdout};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

/// How long the main thread has to end in good order.
const GRACE: Duration = Duration::from_secs(3);

static TAKEN: AtomicBool = AtomicBool::new(false);
static ENDING_SIGNAL: AtomicI32 = AtomicI32::new(0);

#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    Key(KeyEvent),
    Redraw,
    Suspend,
    /// The deadline came.
    Due,
    End,
}

/// Signals, and keys once there is a [`Screen`].
pub struct Inputs {
    sender: Sender<Input>,
    receiver: Receiver<Input>,
}

impl Inputs {
    pub fn new() -> anyhow::Result<Self> {
        let (sender, receiver) = mpsc::channel();
        let endings = [SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM];
        let mut signals = crate::workload::catch_with_hangups(&endings)?;
        let ender = sender.clone();
        thread::spawn(move || {
            if let Some(signal) = signals.forever().next() {
                ENDING_SIGNAL.store(signal, SeqCst);
                end(&ender, signal);
            }
        });
        Ok(Self { sender, receiver })
    }

    pub fn next(&mut self, deadline: Option<Instant>) -> Input {
        let wait = deadline.map_or(Duration::MAX, |at| {
            at.saturating_duration_since(Instant::now())
        });
        self.receiver.recv_timeout(wait).unwrap_or(Input::Due)
    }

    /// Dies of the signal that asked for the end, if one did, so that the parent can tell.
    pub fn pass_on_signal(self) {
        if let signal @ 1.. = ENDING_SIGNAL.load(SeqCst) {
            let _ = emulate_default_handler(signal);
        }
    }

    fn listen_to_terminal(&self) -> io::Result<()> {
        let mut signals = Signals::new([SIGTSTP, SIGCONT])?;
        let sender = self.sender.clone();
        thread::spawn(move || {
            signals.forever().try_for_each(|signal| match signal {
                SIGTSTP => sender.send(Input::Suspend),
                _ => sender.send(Input::Redraw),
            })
        });
        let sender = self.sender.clone();
        thread::spawn(move || {
            while let Ok(event) = event::read() {
                let input = match event {
                    Event::Key(key) if key.modifiers == KeyModifiers::CONTROL => match key.code {
                        KeyCode::Char('c' | '\\') => break,
                        KeyCode::Char('z') => {
                            stop_job();
                            continue;
                        }
                        KeyCode::Char('l') => Input::Redraw,
                        _ => Input::Key(key),
                    },
                    Event::Key(key) => Input::Key(key),
                    _ => Input::Redraw,
                };
                let _ = sender.send(input);
            }
            end(&sender, SIGINT);
        });
        Ok(())
    }
}

/// Asks the main thread to end, and ends the program without it if it is busy, as in a download.
fn end(sender: &Sender<Input>, signal: i32) {
    let _ = sender.send(Input::End);
    thread::sleep(GRACE);
    give_back();
    let _ = emulate_default_handler(signal);
}

/// Does what the terminal does for Ctrl-Z outside raw mode, if there is a shell to go back to.
fn stop_job() {
    if process::getsid(None) != Ok(process::getpgrp()) {
        give_back();
        let _ = process::kill_current_process_group(process::Signal::TSTP);
    }
}

fn take() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    TAKEN.store(true, SeqCst);
    console::hold_messages(true);
    execute!(stdout(), terminal::EnterAlternateScreen)
}

fn give_back() {
    if TAKEN.swap(false, SeqCst) {
        let _ = terminal::disable_raw_mode();
        let _ = execute!(stdout(), terminal::LeaveAlternateScreen, cursor::Show);
        console::hold_messages(false).iter().for_each(console::say);
    }
}

/// The terminal, until this is dropped. ratatui's own drop would panic on one that has hung up.
pub struct Screen(ManuallyDrop<ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>>);

impl Screen {
    pub fn enter(inputs: &Inputs) -> io::Result<Self> {
        let report_panic = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            give_back();
            report_panic(panic);
        }));
        let terminal = ratatui::Terminal::new(CrosstermBackend::new(BufWriter::new(stdout())))?;
        let screen = Self(ManuallyDrop::new(terminal));
        take()?;
        inputs.listen_to_terminal()?;
        Ok(screen)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut ratatui::Frame)) -> io::Result<()> {
        self.0.draw(draw).map(drop)
    }

    /// Makes the next drawing start from a blank screen.
    pub fn forget(&mut self) -> io::Result<()> {
        self.0.swap_buffers();
        execute!(stdout(), terminal::Clear(terminal::ClearType::All))
    }

    /// Returns to the shell until `fg`.
    pub fn suspend(&mut self) -> io::Result<()> {
        give_back();
        raise(SIGSTOP)?;
        take()?;
        self.forget()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs itself again on a pseudo-terminal, and panics there.
    #[test]
    fn a_panic_gives_the_terminal_back_before_its_message() {
        if std::env::var_os("ON_A_TERMINAL").is_some() {
            std::mem::forget(Screen::enter(&Inputs::new().unwrap()).unwrap());
            panic!("planted");
        }
        let test = std::env::current_exe().unwrap();
        let again = format!(
            "ON_A_TERMINAL=1 ./{} --nocapture a_panic; stty -a",
            test.file_name().unwrap().to_string_lossy()
        );
        let output =
            std::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/peers"))
                .args([
                    "--",
                    "env",
                    "SHELL=/bin/sh",
                    "script",
                    "-qc",
                    &again,
                    "/dev/null",
                ])
                .current_dir(test.parent().unwrap())
                .output()
                .unwrap();
        let screen = String::from_utf8_lossy(&output.stdout);
        let (_, after_leaving) = screen.split_once("\x1b[?1049l").unwrap();
        assert!(
            after_leaving.contains("planted") && after_leaving.contains(" icanon"),
            "{screen}"
        );
    }
}
