//! `triage --draft`. The reports in `tests/data/reports` are terminal sessions with the real tools.

use std::fs::File;

use crate::generated::{checkout, read};
use crate::support::{Project, Ran};

/// Each report, its cause, and lines that its draft must have.
const REPORTS: [(&str, &str, &[&str]); 5] = [
    (
        "tensorboardx",
        "package-version-incompatible",
        &["python = \"distro\"", "\"protobuf==4.21.1\"", "no_deps = true"],
    ),
    ("mxnet", "missing-shared-library", &["\"mxnet==1.9.1\"", "run = \"python train.py\""]),
    ("pip", "externally-managed-environment", &["run = \"pip install einops\"", "network = true"]),
    ("nvcc", "host-compiler-unsupported", &["cuda = \"12.0\"", "compiler = \"gcc-13\"", "run = \"nvcc -c scale.cu\""]),
    ("nd4j", "jvm-backend-missing", &["java = \"17\"", "\"org.nd4j:nd4j-api:1.0.0-M2.1\"", "run = \"java Demo.java\""]),
];
const NO_LIBRARY: &str = "ImportError: libGL.so.1: cannot open shared object file: No such file or directory\n";

fn report(name: &str) -> String {
    read(checkout(&format!("tests/data/reports/{name}.txt")))
}

/// Gives the draft's text.
#[track_caller]
fn draft(project: &Project, name: &str, report: &str) -> String {
    project.write(&format!("{name}.txt"), report);
    project
        .run(&["triage", &format!("{name}.txt"), "--draft", "."])
        .exits(0)
        .says(&format!("envrepro --root . scenario {name}\n"));
    project.read(&format!("scenarios/{name}/scenario.toml"))
}

/// The texts of all but the first of the drafts of a report that was written before.
fn varied(project: &Project, name: &str) -> Vec<String> {
    let found = project
        .run(&["triage", &format!("{name}.txt"), "--draft", "all", "--vary", "--format", "json"])
        .exits(0)
        .json();
    found["varied_drafts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|draft| project.read(draft["path"].as_str().unwrap()))
        .collect()
}

#[track_caller]
fn has(draft: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(draft.contains(part), "no {part} in:\n{draft}"));
}

#[test]
fn reports_become_scenarios() {
    let project = Project::new();
    for (name, cause, lines) in REPORTS {
        let draft = draft(&project, name, &report(name));
        has(&draft, &["os = \"debian:12\"", &format!("cause = \"{cause}\"")]);
        has(&draft, lines);
    }
    assert_eq!(project.read("scenarios/mxnet/train.py"), "import mxnet as mx\n\nprint(mx.nd.ones(3))\n");
}

#[test]
fn what_cannot_be_built_gets_a_stand_in() {
    let project = Project::new();
    let old = report("nvcc")
        .replace("Debian GNU/Linux 12 (bookworm)", "Ubuntu 18.04.6 LTS")
        .replace("release 12.0", "release 11.8");
    let stand_in = "[stand_in]\nos = \"debian:11\"\ncuda = \"12.0\"\ndiffers = \"debian:11 for ubuntu:18.04";
    has(&draft(&project, "old", &old), &["os = \"ubuntu:18.04\"", "not set here: cuda 11.8", stand_in]);
    let older = old.replace("release 11.8", "release 9.1");
    has(&draft(&project, "older", &older), &["cuda = \"9.1\"", stand_in]);
    let centos =
        format!("OS: CentOS Linux 7 (Core) (x86_64)\nPython version: 3.8.1\n$ python -c 'import cv2'\n{NO_LIBRARY}");
    has(
        &draft(&project, "centos", &centos),
        &["image = \"centos:7\"", "python = \"3.8\"", "[stand_in]\nos = \"debian:12\""],
    );
    let windows =
        "C:\\Users\\ann>python -c \"import torch\"\nOSError: [WinError 126] The specified module could not be found";
    has(&draft(&project, "windows", windows), &["os = \"windows\"", "will not show"]);
}

#[test]
fn a_reports_text_stays_text() {
    let project = Project::new();
    let marker = project.path().join("marker");
    let command = format!("python -c 1; touch {} \"\"\" ''' {{os}} [[step]]", marker.display());
    let listing = "Package Version\nsix 1.16.0\n\n--index-url==1\nodd==1;rm\nname==1.0-a\n";
    let text = format!("{listing}$ cat ../outside\ntext\n$ {command}\u{202e} TOKEN=abcdef\n{NO_LIBRARY}");
    let draft: toml::Table = draft(&project, "odd", &text).parse().unwrap();
    assert_eq!(draft["step"].as_array().unwrap().len(), 1);
    assert_eq!(draft["step"][0]["run"].as_str(), Some(&*format!("{command} TOKEN=***")));
    assert_eq!(draft["environment"]["pip"]["packages"], toml::Value::from(vec!["six==1.16.0"]));
    assert!(!marker.exists() && !project.path().join("scenarios/outside").exists());
}

#[test]
fn a_draft_goes_where_it_is_asked_and_overwrites_nothing() {
    let project = Project::new();
    let file = project.write("My Report.txt", report("pip"));
    for (folder, root, name) in [
        ("new", "new", "pip-externally-managed"),
        ("other/scenarios", "other", "pip-externally-managed"),
        ("scenarios/mine", ".", "mine"),
    ] {
        let mut command = project.command(&["triage", "-", "--draft", folder, "--format", "json"]);
        let found = Ran::from(command.stdin(File::open(&file).unwrap()).output().unwrap()).exits(0).json();
        assert_eq!(found["draft"]["command"], format!("envrepro --root {root} scenario {name}"));
        project.run(&["--root", root, "list"]).exits(0).says(name);
    }
    project.write("scenarios/my-report/notes", "mine");
    project.run(&["triage", "My Report.txt", "--draft", "."]).exits(2).says("scenarios/my-report is already there");
    assert_eq!(project.read("scenarios/my-report/notes"), "mine");
    project.run(&["triage", "new", "--draft", "."]).exits(2).says("one report");
    project.run(&["triage", "My Report.txt", "--draft", "scenarios/Big"]).exits(2).says("lower-case");
}

#[test]
fn a_draft_uses_what_the_reporter_says() {
    let project = Project::new();
    let report = "I'm using Python 3.8, and torch 2.0.1+cu118.\n- torchvision: 0.15\n\n\
        $ sudo apt-get install -y libsndfile1\n$ pip install kornia\n  Downloading kornia-0.6.12-py2.py3-none-any.whl\n\
        Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\n    import kornia\nKeyError: 'ops'\n";
    let expected = [
        "python = \"3.8\"",
        "as_of = \"2023-07-01\"",
        "apt = [\"libsndfile1\"]",
        "\"torch==2.0.1\", \"torchvision==0.15.*\"",
        "[[setup]]\n# GUESS: the failing command needs this earlier one\nrun = \"pip install kornia==0.6.12\"",
        "run = \"python -c 'import kornia'\"",
        "error = \"KeyError: 'ops'\"",
    ];
    has(&draft(&project, "said", report), &expected);

    let found = project.run(&["triage", "said.txt", "--draft", "varied", "--vary", "--format", "json"]).exits(0).json();
    assert_eq!(found["varied_drafts"][0]["name"], "said-2");
    has(&project.read("varied/scenarios/said-2/scenario.toml"), &["compiler = \"distro\"", "as_of"]);
    assert!(varied(&project, "said").iter().any(|draft| !draft.contains("as_of")));
}

#[test]
fn versions_that_do_not_go_together_are_both_installed() {
    let report = "[pip3] numpy==1.26.4\n[pip3] torch==2.3.0\n[pip3] torchvision==0.17.0\n\
        $ python -c 'import torchvision'\nRuntimeError: operator torchvision::nms does not exist\n";
    let lists =
        ["torchvision==0.17.0", "torch==2.3.0", "numpy==1.26.4"].map(|pin| format!("{{ packages = [{pin:?}] }}"));
    has(&draft(&Project::new(), "pair", report), &[&lists.join(", ")]);
}

#[test]
fn an_install_that_fails_gets_the_installers_of_its_day() {
    let project = Project::new();
    let log = "Python 3.7.4, 2019-11-08\n$ pip install six\nKeyError: 'CC'\n";
    has(&draft(&project, "dated", log), &["run = \"python -m pip install --force-reinstall pip setuptools wheel\""]);
    let told = format!("{log}You are using pip version 19.0.3, however version 19.3.1 is available.\n");
    has(&draft(&project, "told", &told), &["--force-reinstall pip==19.0.3 setuptools"]);
}

#[test]
fn an_old_report_gets_the_python_and_the_pip_that_its_log_shows() {
    let project = Project::new();
    let log = "Ubuntu 16.04, 2017-03-02\n$ pip install acme\n  Downloading acme-1.2.tar.gz\n  \
        File \"/tmp/pip-build-Ab12Cd/acme/setup.py\", line 1\nKeyError: 'CC'\n";
    let first = draft(&project, "old", log);
    has(&first, &["python = \"2.7\"", "compiler = \"distro\"", "'pip<10' setuptools", "pip install acme==1.2"]);
    let others =
        ["'pip<10,<=8.1.1' 'setuptools<=20.7.0'", "PIP_NO_BINARY = \"acme\"", "2017-03-01", "python = \"3.5\""];
    has(&varied(&project, "old").concat(), &others);
}

#[test]
fn an_import_that_misses_a_name_is_tried_with_older_releases_of_its_package() {
    let project = Project::new();
    let report = "acme 2.0.1 on Python 3.10\n>>> import acme\nImportError: cannot import name 'a' from 'yaml.nodes'\n";
    has(&draft(&project, "stale", report), &["acme==2.0.1"]);
    has(&varied(&project, "stale").concat().to_lowercase(), &["for series in 1; do", "pip show pyyaml"]);
}

mod on_embedded {
    use super::*;

    #[test]
    fn running_a_draft_says_whether_it_reproduces() {
        let project = Project::new();
        draft(&project, "same", &report("pip"));
        project.run(&["scenario", "same", "--engine", "embedded"]).exits(1).says("the failure was reproduced");
        has(
            &draft(&project, "bare", NO_LIBRARY),
            &["# GUESS: the report shows no command", "# GUESS: the report says only `linux`"],
        );
        project.run(&["scenario", "bare", "--engine", "embedded", "--retries", "0"]).exits(1).says("not reproduced");
    }

    #[test]
    fn only_the_same_error_is_a_reproduction() {
        let project = Project::new();
        for (name, error, same) in [("same", "flux", true), ("other", "capacitor", false)] {
            draft(
                &project,
                name,
                &format!("Debian 12\n$ sh -c 'echo ValueError: no flux; exit 1'\nValueError: no {error}\n"),
            );
            let ran = project.run(&["scenario", name, "--engine", "embedded", "--retries", "0", "--format", "json"]);
            assert_eq!(ran.json()["cells"][0]["reproduced"], same, "{name}");
            ran.says("ValueError: no flux").says(if same { "" } else { "reported: ValueError: no capacitor" });
        }
    }
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "downloads packages"]
    fn the_drafts_reproduce_with_no_editing() {
        let project = Project::new();
        for (name, cause, _) in REPORTS {
            draft(&project, name, &report(name));
            let run = project
                .run(&["scenario", name, "--engine", "embedded", "--update", "--format", "json"])
                .exits(0)
                .json();
            assert_eq!(run["cells"][0]["reproduced"], true, "{name}");
            assert_eq!(run["cells"][0]["findings"][0]["cause"], cause);
        }
    }
}
