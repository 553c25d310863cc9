// SPDX-License-Identifier: MIT OR Apache-2.0
//! Misuses of the module's safe functions do not compile. `host/misuses.rs` has the cases.

use std::process::Command;

/// The codes of the errors with which rustc refuses a case, and all that it said.
fn compile(case: &str) -> (Vec<String>, String) {
    let output = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args([
            "--edition=2021",
            "--crate-type=lib",
            "--emit=metadata",
            "--cap-lints=allow",
        ])
        .arg(format!("--cfg=case=\"{case}\""))
        .arg(format!(
            "--out-dir={}/misuse-{case}",
            env!("CARGO_TARGET_TMPDIR")
        ))
        .arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/host/misuses.rs"
        ))
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    let codes = said
        .lines()
        .filter_map(|line| line.strip_prefix("error[")?.split_once(']'));
    let mut codes: Vec<_> = codes.map(|(code, _)| code.to_owned()).collect();
    codes.dedup();
    assert_eq!(output.status.success(), case == "none", "{said}");
    (codes, said)
}

#[test]
fn the_proper_uses_compile() {
    compile("none");
}

macro_rules! refused {
    ($($case:ident: $code:ident,)*) => {$(
        #[test]
        fn $case() {
            let (codes, said) = compile(stringify!($case));
            assert_eq!(codes, [stringify!($code)], "{said}");
        }
    )*};
}

refused! {
    value_leaves_its_cpu: E0277,
    lane_outlives_control: E0277,
    lane_given_to_another_cpu: E0277,
    replace_with_irqs_off: E0277,
    task_from_thread: E0308,
    task_outlives_irqs_off: E0521,
    forge_irqs_off: E0624,
    queue_work_before_set_up: E0423,
    safe_closure_with_irqs_off: E0603,
    safe_closure_in_ipi: E0133,
    safe_handler: E0200,
    nmi_lane_outside_nmi: E0308,
    nmi_lane_inside_itself: E0499,
    nmi_cell_twice: E0499,
    lane_on_another_cpu: E0277,
    swap_while_reading: E0499,
    racy_per_cpu_value: E0277,
}
