// SPDX-License-Identifier: MIT OR Apache-2.0
//! `time_page PAGE` times an exported page with stacks in headless Chromium, up to the next paint.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/stacks/browser.rs"]
mod browser;

use browser::Browser;
use std::time::Instant;

fn main() -> anyhow::Result<()> {
    let Some(page) = std::env::args_os().nth(1) else {
        anyhow::bail!("usage: time_page PAGE");
    };
    let page = std::fs::canonicalize(page)?;
    let mut browser = Browser::new();
    let mut time = |what: &str, action: &dyn Fn(&mut Browser)| {
        let start = Instant::now();
        action(&mut browser);
        browser.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))");
        println!("{what:8}{:6} ms", start.elapsed().as_millis());
    };
    time("open", &|browser| browser.open(&page));
    time("sort", &|browser| browser.click("#sort-total", ""));
    time("callers", &|browser| browser.click("#table tr + tr", ""));
    time("zoom", &|browser| browser.click("#flame :nth-child(5)", ""));
    time("filter", &|browser| browser.click("#facet-CPU tr", ""));
    time("search", &|browser| browser.press("/1"));
    Ok(())
}
