//! Each kind of flaw, and where its finding ranks.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::{Machine, venv};
use crate::support::Project;

const NO_OPERATOR: &str = "RuntimeError: operator torchvision::nms does not exist";

fn script(finding: &Value) -> String {
    finding["fixes"][0]["action"].to_string()
}

#[test]
fn an_unmet_requirement_gets_a_bound_that_suits_the_other_packages() {
    let machine = Machine::new();
    machine.install("app", "1.0", "Requires-Dist: lib>=2", &[("app.py", "from lib import new")]);
    machine.install("old", "1.0", "Requires-Dist: lib<3", &[]);
    machine.install("lib", "1.0", "", &[("lib.py", "")]);
    let found = machine.first(Some("import app"));
    assert_eq!((&found["entry"], &found["certain"]), (&"requirement-unmet".into(), &true.into()));
    assert!(script(&found).contains("env/bin/python") && script(&found).contains("'lib>=2,<3'"), "{found}");
    assert_eq!(machine.first(Some("1 / 0"))["certain"], false);
}

#[test]
fn damaged_and_overlapping_files_are_found() {
    let machine = Machine::new();
    let files = [("cv/__init__.py", "import cv.core"), ("cv/core.py", "x = 1"), ("cv/tests/a.py", "")];
    machine.install("cv", "1.0", "", &files);
    fs::remove_dir_all(machine.installed("cv/tests")).unwrap();
    machine.check(&[]).exits(0);
    fs::write(machine.installed("cv/__init__.py"), "").unwrap();
    assert_eq!(machine.first(None)["entry"], "package-file-cut-short");
    machine.install("cv", "1.0", "", &files);
    fs::remove_file(machine.installed("cv/core.py")).unwrap();
    assert_eq!(machine.first(Some("import cv"))["entry"], "package-files-missing");
    machine.install("cv_headless", "1.0", "", &files);
    assert_eq!(machine.first(None)["entry"], "packages-overlap");
}

#[test]
fn the_advice_names_the_folder_to_leave_and_the_python_that_has_the_module() {
    let machine = Machine::new();
    machine.install("net", "1.0", "", &[("net/__init__.py", "import net._c"), ("net/_c.so", "")]);
    machine.project.write("net/__init__.py", "import net._c");
    let found = machine.first(Some("import net"));
    assert!(script(&found).contains(&format!("cd {}/..", machine.project.path().display())), "{found}");

    let other = venv(&machine.project, ".venv");
    machine.project.write(&format!("{other}/extra.py"), "");
    let found = machine.first(Some("import extra"));
    assert!(found["title"].as_str().unwrap().contains(".venv/bin/python"), "{found}");
}

#[test]
fn the_three_cudas_are_kept_apart() {
    let machine = Machine::new();
    machine.install("torch", "2.1.0+cu121", "", &[("torch/version.py", "cuda = '12.1'\n")]);
    machine.program("nvcc", "Cuda compilation tools, release 12.4, V12.4.131");
    machine.program("gcc", "gcc (GCC) 12.3.0");
    machine.program("nvidia-smi", "| NVIDIA-SMI 520.61.05  Driver Version: 520.61.05  CUDA Version: 11.8 |");
    let found = machine.check(&["--format", "json"]).exits(1).json();
    let cudas = ["cuda", "driver_cuda", "torch_cuda"].map(|name| found["environment"][name].as_str().unwrap());
    assert_eq!(cudas, ["12.4", "11.8", "12.1"]);
    assert_eq!(found["findings"][0]["entry"], "driver-older-than-torch");
    assert!(script(&found["findings"][0]).contains("whl/cu118"));
}

/// Builds `file` below site-packages from C.
fn compile(machine: &Machine, file: &str, source: &str, links: &[&str]) {
    let source = machine.project.write("built/source.c", source);
    let mut command = Command::new("cc");
    command.args(["-shared", "-fPIC", "-o"]).arg(machine.installed(file)).arg(source);
    let status = command.arg("-L").arg(machine.installed("torch/lib")).args(links).status();
    assert!(status.expect("this test needs a C compiler").success());
}

#[test]
fn extensions_are_read_for_what_they_were_built_against() {
    let machine = Machine::new();
    machine.install("torch", "2.4.0", "", &[("torch/lib/libc10.so", "")]);
    machine.install("ops", "1.0", "", &[("ops/__init__.py", "import ops.c"), ("ops/c.so", "")]);
    compile(&machine, "torch/lib/libc10.so", "void _ZN3c103oldEv() {}", &[]);
    compile(&machine, "ops/c.so", "void _ZN3c103oldEv(); void f() { _ZN3c103oldEv(); }", &["-lc10"]);
    machine.check(&[]).exits(0);
    compile(&machine, "torch/lib/libc10.so", "void _ZN3c103newEv() {}", &[]);
    assert_eq!(machine.first(None)["entry"], "extension-built-for-other-torch");
}

#[test]
fn a_failed_load_is_followed_to_the_binary_that_needs_the_library() {
    let machine = Machine::new();
    machine.install("ops", "1.0", "", &[("ops/__init__.py", "import ops.c"), ("ops/c.so", "")]);
    fs::create_dir_all(machine.installed("torch/lib")).unwrap();
    compile(&machine, "torch/lib/libgone.so", "void gone() {}", &[]);
    compile(&machine, "ops/c.so", "void gone(); void f() { gone(); }", &["-lgone"]);
    fs::remove_dir_all(machine.installed("torch")).unwrap();
    let load = machine.check(&["--format", "json", "--", "python", "-c", "import ops"]).exits(1).json();
    assert!(load["deps"][0].as_str().unwrap().starts_with("c.so needs libgone.so, which is missing"), "{load}");
}

#[test]
fn the_same_rules_run_on_a_pasted_listing() {
    let project = Project::new();
    let entries = |text: String| {
        project.write("issue.txt", text);
        project.run(&["triage", "issue.txt", "--format", "json"]).exits(0).json()["findings"].take()
    };
    let listing = "Package     Version\ntorch       2.1.0+cu118\ntorchvision 0.17.0+cu118\n\n";
    let expected = "python -m pip install torchvision==0.16.0 --index-url https://download.pytorch.org/whl/cu118";
    assert!(script(&entries(format!("{listing}{NO_OPERATOR}"))[0]).contains(expected));
    assert!(script(&entries(listing.to_owned())[0]).contains(expected));
    assert!(
        script(&entries(format!("- PyTorch: 2.1.0+cu118\n- torchvision: 0.17.0\n{NO_OPERATOR}"))[0]).contains(expected)
    );
    assert_eq!(entries(format!("{listing}ZeroDivisionError: division by zero")), Value::from([(); 0]));
}

#[test]
fn the_same_rules_run_inside_a_failed_cell() {
    let project = Project::new();
    let scenario = "title = 'Shadow'\nenvironment = { os = 'debian:12', python = 'distro' }\n\
        step = [{ name = 'run', run = 'python -c \"import random; random.seed()\"' }]";
    project.write("scenarios/shadow/scenario.toml", scenario);
    project.write("scenarios/shadow/random.py", "");
    let run = project.run(&["scenario", "shadow", "--engine", "embedded", "--retries", "0", "--format", "json"]);
    let found = &run.exits(1).json()["cells"][0]["findings"][0];
    assert_eq!((&found["entry"], &found["certain"]), (&"file-shadows-module".into(), &true.into()));
    assert!(script(found).contains("mv ./random.py ./my_random.py"), "{found}");
}

#[test]
fn a_teams_rule_is_checked_by_its_examples() {
    let project = Project::new();
    let page = crate::generated::read(crate::generated::checkout("docs/rules.md"));
    let rule = page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    project.write("knowledge/rules/ours.toml", rule);
    project.write("list.txt", "Package Version\nacme-kernels 1.4.0\ntorch 2.5.1\n");
    project.run(&["triage", "list.txt"]).exits(0).says("entry ours");
    project.run(&["kb", "show", "ours"]).exits(0).says("Releases before 2.0");
    project.write("knowledge/rules/ours.toml", rule.replace(">=2.5", ">=2.6"));
    project.run(&["kb", "check"]).exits(2).says("the rule does not hold for this example");
    crate::generated::is_current("schemas/rule.schema.json", &project.run(&["schema", "rule"]).exits(0).stdout);
}

#[test]
fn a_folder_that_the_command_has_left_hides_nothing() {
    let machine = Machine::new();
    machine.install("acme", "1.0", "", &[("acme/__init__.py", "import absent_helper")]);
    machine.project.write("acme/__init__.py", "import absent_helper");
    assert_eq!(machine.first(Some("import acme"))["entry"], "folder-shadows-module");
    let away = machine.check(&["--format", "json", "--", "sh", "-c", "cd / && python -c 'import acme'"]).exits(1);
    assert!(!away.stdout.contains("folder-shadows-module"), "{away:?}");
}
