//! `init`, `doctor` and `gc`.

use std::process::Stdio;

use serde_json::Value;

use crate::engines::{Bench, eventually, on_each_engine};
use crate::index::Index;
use crate::support::{Project, Ran};

on_each_engine!(
    gc_spares_a_running_job_and_what_is_not_its_own;
    embedded alone: init_builds_a_project_across_a_matrix, doctor_names_a_dead_mirror_and_what_to_do
);

fn init_builds_a_project_across_a_matrix(project: &Bench) {
    project.write("Makefile", "app: main.c\n\t$(CC) -Wall -o app main.c\n");
    project.write("main.c", "int main(void) { return 0; }\n");
    project.run(&["init"]).exits(0).says("envrepro scenario build --update");
    let run = |options: &[&str]| {
        project.run(&[&["matrix", "--engine", "embedded", "--format", "json", "--retries", "0"], options].concat())
    };
    assert_eq!(run(&["--update"]).exits(0).json()["cells"].as_array().unwrap().len(), 2);
    project.write("main.c", "int main(void) { int unused; return 0; }\n");
    run(&[]).exits(0);
    project.write("main.c", "#include <png.h>\n");
    assert_eq!(run(&[]).exits(1).json()["cells"][0]["findings"][0]["cause"], "missing-header");
}

#[test]
fn init_writes_a_valid_scenario_for_each_kind_of_project_and_replaces_nothing() {
    for (file, cells) in
        [("pyproject.toml", 2), ("CMakeLists.txt", 2), ("pom.xml", 1), ("src/kernel.cu", 4), ("README", 2)]
    {
        let project = Project::new();
        project.write(file, "");
        project.write(".github/workflows/envrepro.yml", "mine");
        project.run(&["init"]).exits(0).says("kept  .github/workflows/envrepro.yml");
        assert_eq!(project.read(".github/workflows/envrepro.yml"), "mine");
        assert!(project.read(".github/ISSUE_TEMPLATE/install-failure.md").contains("envrepro check --out"));
        let listed = project.run(&["list", "--format", "json"]).exits(0).json();
        assert_eq!(listed["scenarios"][0]["cells"].as_array().unwrap().len(), cells, "{file}");
    }
}

fn doctor_names_a_dead_mirror_and_what_to_do(project: &Bench) {
    let index = Index::start();
    let doctor = || {
        let mirrors =
            ["ENVREPRO_DEBIAN_MIRROR", "ENVREPRO_CONDA_MIRROR", "PIP_INDEX_URL"].map(|name| (name, index.url("/")));
        let ran = Ran::from(project.command(&["doctor", "--format", "json"]).envs(mirrors).output().unwrap());
        let checks = ran.json()["checks"].as_array().unwrap().clone();
        let mirrors: Vec<Value> = checks
            .into_iter()
            .filter(|check| ["mirror", "index"].iter().any(|end| check["name"].as_str().unwrap().ends_with(end)))
            .collect();
        assert_eq!(mirrors.len(), 3);
        (ran, mirrors)
    };
    assert!(doctor().1.iter().all(|check| check["ok"] == true));
    for status in [503, 401] {
        index.state().refusal = Some(status);
        let (ran, mirrors) = doctor();
        ran.exits(3);
        assert!(
            mirrors
                .iter()
                .all(|check| check["ok"] == false && check["advice"].as_str().unwrap().contains("name a mirror"))
        );
    }
}

fn gc_spares_a_running_job_and_what_is_not_its_own(bench: &Bench) {
    let index = Index::start();
    let not_ours = ["cache/mine", "cache/scratch/mine/x", "cache/conda/solved/x", "cache/runs/mine/lock"];
    let cache = not_ours.map(|path| bench.write(path, ""))[0].with_file_name("");
    let ask = format!(
        "exec 3<>/dev/tcp/{}; printf \"GET /go HTTP/1.0\\r\\n\\r\\n\" >&3; grep -q \" 200 \" <&3",
        index.host.replace(':', "/")
    );
    bench.scenario(&format!(
        "[[setup]]\nrun = 'touch made'\n[[step]]\nname = 'wait'\nnetwork = true\nrun = 'until ({ask}); do sleep 0.2; done'\n\
         [[step]]\nname = 'after'\nrun = 'test -e made'"
    ));
    let fates = |options: &[&str]| -> Vec<String> {
        let mut gc = bench.command(&[&["gc", "--engine", bench.engine, "--format", "json"], options].concat());
        let items = Ran::from(gc.env("ENVREPRO_CACHE_DIR", &cache).output().unwrap()).exits(0).json()["items"].clone();
        let mut fates: Vec<String> =
            items.as_array().unwrap().iter().map(|item| item["fate"].as_str().unwrap().to_owned()).collect();
        fates.dedup();
        fates
    };
    let run = bench
        .demo_command(&["--update"])
        .env("ENVREPRO_CACHE_DIR", &cache)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("the step started", || index.requests_for("/go") > 0);
    let while_running = fates(&["--all"]);
    index.state().files.insert("/go".to_owned(), Vec::new());
    Ran::from(run.wait_with_output().unwrap()).exits(0);
    assert_eq!(while_running, ["in-use"]);
    assert_eq!(fates(&["--older-than", "1d", "--max-size", "9G"]), ["kept"]);
    assert_eq!(fates(&["--max-size", "1M", "--dry-run"]).iter().filter(|fate| *fate == "would-remove").count(), 1);
    assert_eq!(fates(&["--all"]), ["removed"]);
    assert!(fates(&[]).is_empty() && not_ours.iter().all(|path| bench.has(path)));
    let left: u64 = walkdir::WalkDir::new(&cache)
        .into_iter()
        .flatten()
        .filter(|file| file.file_type().is_file())
        .map(|file| file.metadata().unwrap().len())
        .sum();
    assert!(left < 1 << 20, "{left} bytes are left");
}
