// SPDX-License-Identifier: MIT OR Apache-2.0
//! The man pages and completions that packages ship.

use crate::support::Folder;

#[test]
fn every_command_has_a_page_and_completes() {
    let folder = Folder::new();
    folder.ok("kprof generate out; kprof-read --generate out");
    let listed = "kprof --help | awk '/^Commands/, /^$/ { if (/^  [a-z]/) print $1 }'";
    let commands = folder.ok(listed);
    assert!(commands.lines().count() > 15);
    for command in commands.lines().filter(|&command| command != "help") {
        folder.ok(&format!("grep -q SYNOPSIS out/man1/kprof-{command}.1"));
    }
    folder.ok("grep -q histbin out/man1/kprof-read.1 out/zsh/_kprof-read; ls out/fish/kprof.fish");
    let complete = "set +e; . out/bash/kprof; COMP_WORDS=(kprof serve --tok) COMP_CWORD=2
        _kprof kprof --tok serve; echo $COMPREPLY";
    assert_eq!(folder.ok(complete), "--token-file\n");
}
