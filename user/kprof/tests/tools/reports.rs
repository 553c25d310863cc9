// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof report`: its views, its filters, and what it says about a run.

use crate::support::Folder;
use kprof::model::*;
use serde_json::json;

fn driver() -> Capture {
    let mut builder = Builder::new(Mode::Pc);
    builder.task(10, "ping");
    builder.sample(&["my_driver:poll+4"], 45).context = Context::SOFTIRQ;
    builder.sample(&["spin_lock"], 30).context = Context::TASK.irqs_off();
    builder.task(20, "cat");
    builder.sample(&["my_driver:poll+32"], 15).cpu = 6;
    builder.sample(&["vfs_read"], 9).cpu = 6;
    builder.sample(&[], 1).location = Location::user(0);
    builder.finish()
}

#[test]
fn one_table_holds_the_kernel_modules_and_processes() {
    let folder = Folder::with(&driver());
    let table = "\
samples        %  image      symbol
     60   60.00%  my_driver  poll
     30   30.00%  vmlinux    spin_lock
      9    9.00%  vmlinux    vfs_read
      1    1.00%  [user]     cat[20]
";
    assert_eq!(folder.ok("kprof report"), table);
    assert_eq!(folder.ok("kprof-read -p kprof.data"), table);
    assert!(
        folder
            .ok("kprof-read -p kprof.data --format readprofile")
            .contains(" 60 poll[my_driver] ")
    );
    assert_eq!(
        folder.ok("kprof report -d -t 30"),
        "\
samples        %  image      symbol
     60   60.00%  my_driver  poll
         45   75.00%  0x0000000000000004  +0x4
         15   25.00%  0x0000000000000020  +0x20
     30   30.00%  vmlinux    spin_lock
         30  100.00%  0xffffffff81000000  +0x0
"
    );
}

#[test]
fn samples_add_up_by_any_keys() {
    let folder = Folder::with(&driver());
    for (keys, expected) in [
        (
            "image",
            "image 60,60.00,my_driver 39,39.00,vmlinux 1,1.00,[user]",
        ),
        ("cpu", "cpu 76,76.00,0 24,24.00,6"),
        ("process", "process 75,75.00,ping[10] 25,25.00,cat[20]"),
        (
            "context",
            "context 45,45.00,softirq 30,30.00,task/irqs-off 25,25.00,task",
        ),
        (
            "cpu,symbol -t 40",
            "cpu,image,symbol 45,45.00,0,my_driver,poll",
        ),
        (
            "image -d -t 50",
            "image,symbol,address,offset \
            45,45.00,my_driver,poll,0x0000000000000004,4 15,15.00,my_driver,poll,0x0000000000000020,32",
        ),
    ] {
        let csv = folder.ok(&format!("kprof report --format csv --by {keys}"));
        assert_eq!(
            csv.trim().replace('\n', " "),
            format!("samples,percent,{expected}")
        );
    }
    assert_eq!(
        folder.json("kprof report --by process,cpu,context")["rows"][0],
        json!({"samples": 45, "percent": 45.0, "interrupts": 45, "cpu": 0, "pid": 10,
               "process": "ping", "context": "softirq"})
    );
}

#[test]
fn filters_keep_shares_of_the_whole() {
    let folder = Folder::with(&driver());
    for image in ["my_driver", "my-driver", "my-driver.ko.xz", "'my*'"] {
        assert_eq!(
            folder.rows(&format!("kprof report --image {image}")),
            ["poll=60"]
        );
    }
    assert_eq!(
        folder.rows("kprof report --symbol 'vfs_*' --symbol poll"),
        ["poll=60", "vfs_read=9"]
    );
    let report = folder.json("kprof report --threshold 9%");
    assert_eq!(
        (&report["hidden"], &report["rows"][2]["percent"]),
        (&json!(1), &json!(9.0))
    );
    folder
        .run("kprof report --image ext4")
        .assert_says(&["--image ext4 matches nothing"]);
}

#[test]
fn two_builds_of_a_module_stay_apart() {
    let mut builder = Builder::new(Mode::Pc);
    builder.sample(&["old:poll"], 2);
    builder.sample(&["new:poll"], 1);
    let mut capture = builder.finish();
    for (image, build_id) in capture.images[5..]
        .iter_mut()
        .zip(["aaaaaaaa11", "bbbbbbbb22"])
    {
        (image.name, image.build_id) = ("nic".into(), Some(build_id.into()));
    }
    let folder = Folder::with(&capture);
    assert!(
        folder
            .ok("kprof report")
            .ends_with("nic@aaaaaaaa  poll\n      1   33.33%  nic@bbbbbbbb  poll\n")
    );
    let row = &folder.json("kprof report --image nic@bbbbbbbb")["rows"][0];
    assert_eq!(
        (&row["image"], &row["build_id"]),
        (&json!("nic"), &json!("bbbbbbbb22"))
    );
}

#[test]
fn a_report_says_all_that_limits_its_counts() {
    let mut capture = driver();
    let ran = Folder::with(&capture).run("kprof report");
    assert_eq!(
        ran.stderr,
        "kprof: kprof.data: 100 samples of cycles, period 100000, source direct, 1.00 s on 2 CPUs, \
         cost 0.00% of CPU time\n"
    );
    let run = capture.run.as_mut().unwrap();
    (run.settings.source, run.settings.pid) = (Source::Shared, Some(10));
    (run.note, run.cpus_failed) = ("the watchdog is on".into(), 2);
    run.books = Books {
        interrupts: 50,
        taken: 200,
        recorded: 100,
        filtered: 80,
        lost: 20,
        without_stack: 3,
        without_task: 4,
        without_name: 5,
        cost_ns: 30_000_000,
        disturbed: 6,
        throttled: 7,
        ..Books::default()
    };
    let folder = Folder::with(&capture);
    folder.run("kprof-read -p kprof.data").assert_says(&[
        "source shared",
        "the watchdog is on",
        "cost 1.50% of CPU time",
        "stretched to limit the cost: 50 interrupts stand for 200",
        "filtered: 80 of 200 (40.0%), outside process 10",
        "lost: 20 of 200",
        "without their symbol: 5",
        "disturbed 6 times",
        "throttled the counter 7 times",
        "2 CPUs could not",
    ]);
    let by_process = folder.run("kprof report --by process");
    by_process.assert_says(&["without their process: 4"]);
    assert!(!by_process.stderr.contains("without their symbol"));
    let report = folder.json("kprof report");
    assert!(
        report["warnings"]
            .to_string()
            .contains("without their stack: 3")
    );
    let expected = json!({"source": "shared", "event": "cycles", "period": 100000, "interrupts": 50,
        "taken": 200, "recorded": 100, "filtered": 80, "lost": 20, "throttled": 7,
        "cost_percent": 1.5, "note": "the watchdog is on"});
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&report[key], value, "{key}");
    }
    assert_eq!(report["per_cpu"][1]["id"], 6);

    let empty = Folder::with(&Builder::new(Mode::Pc).finish());
    empty.run("kprof report").assert_says(&["took no samples"]);
}

#[test]
fn only_harm_that_matters_is_a_warning() {
    /// What is said of a second on 32 CPUs, with these books for CPU 7 besides its samples.
    fn said(books: Books) -> (String, serde_json::Value) {
        let mut builder = Builder::new(Mode::Pc);
        (0..32).for_each(|cpu| builder.sample(&["poll"], 1000).cpu = cpu);
        let mut capture = builder.finish();
        let run = capture.run.as_mut().unwrap();
        for sum in [&mut run.books, &mut capture.cpus[7].books] {
            *sum = sum.zip(&books, u64::saturating_add);
        }
        let folder = Folder::with(&capture);
        let warnings = folder.json("kprof report")["warnings"].take();
        (folder.run("kprof report").stderr, warnings)
    }
    let none = Books::default();
    let blind = |ms: u64| Books {
        blind_ns: ms * 1_000_000,
        ..none
    };
    let stretched = |taken| Books {
        taken,
        filtered: taken,
        ..none
    };
    for harmless in [none, blind(90), stretched(300)] {
        assert_eq!(said(harmless).1, json!([]), "{harmless:?}");
    }
    for (books, words) in [
        (
            blind(320),
            "no sample could be taken: 0.320 of 32.000 s (1.0%)",
        ),
        (blind(300), "on CPU 7: up to 0.300 of 1.000 s (30.0%)"),
        (
            Books {
                disturbed: 1,
                ..blind(32)
            },
            "0.032 of 32.000 s (0.1%)",
        ),
        (stretched(400), "32000 interrupts stand for 32400 samples"),
    ] {
        let (stderr, warnings) = said(books);
        assert!(
            stderr.contains(words) && warnings.to_string().contains(words),
            "{stderr}"
        );
    }
    let (stderr, warnings) = said(Books {
        interrupts: 8000,
        guest: 8000,
        ..stretched(8000)
    });
    assert!(
        stderr.contains("filtered: 8000 of 40000 (20.0%), in KVM guests"),
        "{stderr}"
    );
    assert_eq!(warnings, json!([]));
}

#[test]
fn hostile_names_stay_text() {
    let name = "=cmd(\"a,b\");<i>\x1b[2J\n";
    let mut builder = Builder::new(Mode::Pc);
    builder.task(1, name);
    builder.sample(&[name], 1);
    let folder = Folder::with(&builder.finish());
    let report = "kprof report --by process,symbol";
    let escaped = r#"=cmd("a,b");<i>\x1b[2J\x0a"#;
    assert!(
        folder
            .ok(report)
            .ends_with(&format!("{escaped}[1]  vmlinux    {escaped}\n"))
    );
    assert!(folder.ok("kprof-read -vp kprof.data").contains(escaped));
    assert_eq!(folder.json(report)["rows"][0]["process"], name);
    let csv = folder.ok(&format!("{report} --format csv"));
    let record = csv::Reader::from_reader(csv.as_bytes())
        .records()
        .next()
        .unwrap()
        .unwrap();
    assert_eq!(record[4], format!("'{escaped}"));

    folder.ok(r"sed -i 's/gamma/ga\xffma/' map");
    assert_eq!(
        folder.rows("kprof-read -m map -p profile")[0],
        r"ga\xffma=1000"
    );
}

#[test]
fn wrong_usage_is_status_2() {
    let folder = Folder::new();
    for arguments in [
        "",
        "repotr",
        "report --by colour",
        "report -t 101",
        "start --period 5000 -F 100",
        "start --period 0",
        "start -C 3-1",
        "start -C 0-99999999",
        "start -p 0",
        "start --functions 'vfs_*'",
        "start --mode sched -e cycles",
        "record --duration nan",
        "record --command-only",
        "-m map",
        "-b -t nonsense",
        "-b -d time -a 0x3c",
    ] {
        let ran = folder.run(&format!("kprof {arguments}"));
        assert_eq!((ran.status, &*ran.stdout), (Some(2), ""), "{arguments}");
    }
}
