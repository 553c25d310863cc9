// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof serve`

use crate::console::say;
use crate::{settings, usage};
use anyhow::{Context, Result};
use clap::value_parser;
use kprof::model::{Event, Mode, Settings, Source};
use kprof::serve::{Access, DEFAULT_ENTRIES, MIN_ENTRIES, Server};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// Where to listen, as ADDRESS:PORT; anywhere but on loopback needs a token
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7979")]
    #[arg(env = "KPROF_LISTEN", value_parser = address)]
    listen: SocketAddr,
    /// A file with the token that every request must have
    #[arg(long, value_name = "FILE", env = "KPROF_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    /// Samples a second on a busy CPU
    #[arg(short = 'F', long, value_name = "HZ", default_value = "100")]
    #[arg(value_parser = value_parser!(u32).range(10..=100_000))]
    frequency: u32,
    /// Keep no stacks
    #[arg(long)]
    flat: bool,
    /// Sample user mode too, as one entry for each process
    #[arg(long)]
    user: bool,
    /// What makes the samples; auto never takes direct, which keeps perf from the counters
    #[arg(long, default_value = "auto", value_parser = settings::source_parser())]
    source: Source,
    /// The most entries in a profile; beyond that, the coldest give up detail
    #[arg(long, value_name = "N", default_value_t = DEFAULT_ENTRIES as u32)]
    #[arg(value_parser = value_parser!(u32).range(MIN_ENTRIES as i64..))]
    max_entries: u32,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    match text.strip_prefix("localhost:").unwrap_or(text).parse() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text
            .parse()
            .map_err(|_| "give a port, or such as 0.0.0.0:7979 or [::1]:7979"),
    }
}

pub fn run(args: Args) -> Result<()> {
    let access = match &args.token_file {
        Some(path) => Access::from_token_file(path).with_context(|| path.display().to_string())?,
        None if args.listen.ip().is_loopback() => Access::Local,
        None => usage::error(&format!(
            "other machines can reach {}, so requests need a token; give --token-file FILE",
            args.listen
        )),
    };
    let settings = Settings {
        source: args.source,
        mode: if args.flat { Mode::Pc } else { Mode::Backtrace },
        events: vec![Event {
            rate_hz: args.frequency,
            ..Event::default()
        }],
        user: args.user,
        ..Settings::default()
    };
    if args.source == Source::Direct {
        say(
            "perf can count no hardware event during a scrape; to let it, leave out --source direct",
        );
    }
    let server = Server::new(access, settings, args.max_entries as usize);
    server.prepare().unwrap_or_else(say);
    let listener = TcpListener::bind(args.listen).with_context(|| {
        let address = args.listen;
        format!("cannot listen on {address}, so give --listen another address")
    })?;
    say(format_args!(
        "listening on http://{}",
        listener.local_addr()?
    ));
    server.run(&listener, |error| {
        say(format_args!("cannot take a connection: {error}"))
    });
    Ok(())
}
