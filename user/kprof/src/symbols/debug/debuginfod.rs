// SPDX-License-Identifier: MIT OR Apache-2.0
//! Fetches files by build ID from the servers in `DEBUGINFOD_URLS`, into the cache that gdb and
//! elfutils use too. curl does the talking, with the system's certificates and proxies.

use std::env::var_os;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// curl's exit status for an HTTP error, such as a file that the server does not have.
const NOT_THERE: i32 = 22;

pub(super) fn servers() -> Vec<String> {
    let urls = std::env::var("DEBUGINFOD_URLS").unwrap_or_default();
    let urls = urls.split_whitespace().filter(|url| url.contains("://"));
    urls.map(|url| url.trim_end_matches('/').into()).collect()
}

fn cache() -> Option<PathBuf> {
    let set = |name| var_os(name).filter(|v| !v.is_empty()).map(PathBuf::from);
    let base = set("XDG_CACHE_HOME").or_else(|| Some(set("HOME")?.join(".cache")));
    set("DEBUGINFOD_CACHE_PATH").or_else(|| Some(base?.join("debuginfod_client")))
}

/// Where the cache keeps a file, if it has it. Other clients note a miss as an empty file.
pub(super) fn cached(build_id: &str, what: &str) -> Option<PathBuf> {
    let path = cache()?.join(build_id).join(what.replace('/', "#"));
    path.metadata().ok().filter(|file| file.len() > 0)?;
    Some(path)
}

/// Asks one server for `debuginfo`, `executable` or `source/PATH`. What `check` refuses is not kept.
pub(super) fn fetch(
    server: &str,
    build_id: &str,
    what: &str,
    check: impl FnOnce(&Path) -> Result<(), String>,
) -> io::Result<Option<PathBuf>> {
    let no_cache = || io::Error::other("there is no cache; set DEBUGINFOD_CACHE_PATH");
    let folder = cache().ok_or_else(no_cache)?.join(build_id);
    std::fs::create_dir_all(&folder)?;
    let download = tempfile::NamedTempFile::new_in(&folder)?;
    let escape = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b"/._-~".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    let path: String = what.bytes().map(escape).collect();
    let patience = std::env::var("DEBUGINFOD_TIMEOUT").unwrap_or("90".into());
    let curl = Command::new("curl")
        .args([
            "--disable",
            "--silent",
            "--show-error",
            "--fail",
            "--globoff",
        ])
        .args(["--location", "--proto-redir", "=http,https"])
        .args(["--connect-timeout", &patience, "--speed-time", &patience])
        .args(["--max-filesize", &crate::symbols::elf::MAX_SIZE.to_string()])
        .args(["--url", &format!("{server}/buildid/{build_id}/{path}")])
        .stdin(Stdio::null())
        .stdout(download.reopen()?)
        .output()
        .map_err(|error| io::Error::other(format!("cannot run curl ({error}); install it")))?;
    match curl.status.code() {
        Some(0) => check(download.path()).map_err(io::Error::other)?,
        Some(NOT_THERE) => return Ok(None),
        _ => {
            return Err(io::Error::other(
                String::from_utf8_lossy(&curl.stderr).trim(),
            ));
        }
    }
    let kept = folder.join(what.replace('/', "#"));
    download.persist(&kept)?;
    Ok(Some(kept))
}
