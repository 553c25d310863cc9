// SPDX-License-Identifier: MIT OR Apache-2.0
//! Makes a command's man pages and shell completions from its arguments.

use clap_complete::Shell;
use std::fs;
use std::io;
use std::path::Path;

/// Fills `man1`, `bash`, `zsh` and `fish` in `folder`, with the file names that each expects.
pub fn generate(mut command: clap::Command, folder: &Path) -> io::Result<()> {
    let make = |name: &str| {
        let path = folder.join(name);
        fs::create_dir_all(&path).map(|()| path)
    };
    clap_mangen::generate_to(command.clone(), make("man1")?)?;
    let name = command.get_name().to_owned();
    for (shell, file) in [
        (Shell::Bash, name.clone()),
        (Shell::Zsh, format!("_{name}")),
        (Shell::Fish, format!("{name}.fish")),
    ] {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command, &name, &mut script);
        fs::write(make(&shell.to_string())?.join(file), script)?;
    }
    Ok(())
}
