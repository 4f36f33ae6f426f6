//! `envrepro solve REPORT`

use std::fs::File;

use crate::support::{Project, Ran};

pub const SHADOWED: &str = "Debian 12, Python 3.11\n$ cat random.py\nprint('mine')\n\
    $ python -c 'import random; random.seed()'\nAttributeError: module 'random' has no attribute 'seed'\n";

fn solve(project: &Project, report: &str, options: &[&str]) -> Ran {
    project.write("report.txt", report);
    project.run(&[&["solve", "report.txt", "--engine", "embedded"], options].concat())
}

#[test]
fn a_strangers_commands_are_shown_and_not_run_unasked() {
    let project = Project::new();
    let report = project.write("report.txt", SHADOWED);
    for name in ["report.txt", "-"] {
        let mut command = project.command(&["solve", name]);
        command.env("ENVREPRO_CACHE_DIR", project.path().join("cache")).stdin(File::open(&report).unwrap());
        let ran = Ran::from(command.output().unwrap()).exits(2).says("add --yes");
        ran.says("    python -c 'import random; random.seed()'\n").says("    print('mine')\n");
    }
    assert!(!project.path().join("cache").exists());
}

#[test]
fn a_report_that_cannot_be_judged_is_refused() {
    let project = Project::new();
    solve(&project, "KeyError: 'ops'\n", &["--yes"]).exits(2).says("shows no command");
    solve(&project, "$ pip install six\nIt does not work.\n", &["--yes"]).exits(2).says("shows no error");
    project.run(&["solve", "absent.md"]).exits(2).says("cannot read absent.md");
    project.run(&["solve", "absent"]).exits(2).says("there is no scenario");
}

#[test]
fn a_report_goes_to_a_reply_with_a_tested_fix() {
    let project = Project::new();
    let solved = solve(&project, SHADOWED, &["--yes", "--format", "json"]).exits(0).json();
    assert_eq!((&solved["reproduced"], &solved["result"]), (&true.into(), &"solved".into()));
    let (replay, reply) = (solved["replay"].as_str().unwrap(), solved["reply"].as_str().unwrap());
    assert!(replay.contains("mv ./random.py ./my_random.py") && reply.contains(replay.trim_end()), "{solved}");
    assert!(!project.path().join("scenarios").exists());
}

#[test]
fn another_error_is_shown_beside_the_reported_one_and_is_not_solved() {
    let report = "Debian 12\n$ sh -c 'echo ValueError: no flux; exit 1'\nValueError: no capacitor\n";
    let ran = solve(&Project::new(), report, &["--yes"]).exits(1).says("### Not reproduced");
    let (reported, seen) = (ran.stdout.find("no capacitor"), ran.stdout.find("no flux"));
    assert!(reported.is_some() && reported < seen && ran.stdout.contains("a system with a compiler"), "{ran:?}");
}

#[test]
fn what_a_try_lacked_is_supplied_and_the_reproduction_can_be_kept() {
    let project = Project::new();
    let report = "Debian 12\n$ sh -c 'pkg-config --version && echo ValueError: no flux; exit 1'\nValueError: no flux\n";
    let options = ["--yes", "--reproduce-only", "--save", "kept", "--format", "json"];
    let answer = solve(&project, report, &options).exits(0).json();
    let attempts = answer["attempts"].as_array().unwrap();
    assert!(attempts.len() == 2 && attempts[0]["seen"].as_str().unwrap().contains("not found"), "{answer}");
    let kept = project.read("scenarios/kept/scenario.toml");
    assert!(kept.contains("pkg-config\"") && answer["scenario_file"] == *kept, "{kept}");
    project.run(&["solve", "kept", "--reproduce-only"]).exits(2).says("is for a report");
}

#[test]
#[cfg(target_os = "linux")]
fn on_a_terminal_only_a_yes_runs_the_commands() {
    use std::io::Write;

    use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

    let project = Project::new();
    project.write("report.txt", "Debian 12\n$ sh -c 'echo ValueError: no flux; exit 1'\nValueError: no flux\n");
    for (keys, code) in [("\n", 4), ("y\n", 0)] {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let mut screen = File::from(openpt(flags).unwrap());
        unlockpt(&screen).unwrap();
        let side = || ioctl_tiocgptpeer(&screen, flags).unwrap();
        let mut command = project.command(&["solve", "report.txt", "--engine", "embedded", "--reproduce-only"]);
        command.stdin(side()).stderr(side());
        screen.write_all(keys.as_bytes()).unwrap();
        let mut shown = screen.try_clone().unwrap();
        std::thread::spawn(move || std::io::copy(&mut shown, &mut std::io::sink()));
        let ran = Ran::from(command.output().unwrap()).exits(code);
        assert_eq!(ran.stdout.contains("was reproduced"), code == 0);
    }
}
