//! `as_of`, against indexes that the tests fill.

use serde_json::json;

use super::{outputs, run_with};
use crate::engines::{Bench, on_embedded_and_slowly_on_docker};
use crate::index::{Index, sha256, tarred, zipped};

on_embedded_and_slowly_on_docker!(
    pip_sees_the_date_in_lists_set_up_steps_and_isolated_builds,
    conda_sees_the_date_in_lists_and_steps,
    an_index_with_no_dates_is_refused,
);

/// The second came out in the last minute of the day that the tests ask for.
const RELEASES: [(&str, &str); 3] = [("1.0", "2020-01-01"), ("2.0", "2021-04-05"), ("3.0", "2021-04-06")];

fn pip_sees_the_date_in_lists_set_up_steps_and_isolated_builds(bench: &Bench) {
    let (index, unique) = (Index::start(), bench.unique());
    for package in ["listed", "prepared", "stepped", "backend"] {
        for (version, day) in RELEASES {
            let source = format!("open('/tmp/seen', 'a').write('{package} {version}\\n')");
            index.publish(package, version, Some(day), &[(&format!("{package}.py"), &source)]);
        }
    }
    bench.write(
        "scenarios/demo/own/pyproject.toml",
        "[build-system]\nrequires = ['backend']\nbuild-backend = 'backend'",
    );
    // The backend has no hooks, so the build ends once it has said which it is.
    bench.scenario(&format!(
        "python = '3.12'\nas_of = '2021-04-05'\npip = ['listed!=0+{unique}']\n[[setup]]\nrun = 'pip install prepared'
        [[step]]\nname = 'use'\nnetwork = true
        run = '(pip install stepped; python -c \"import listed, prepared, stepped\"; pip wheel ./own || true) >/dev/null 2>&1; sort -u /tmp/seen'"
    ));
    let mirror = [("PIP_INDEX_URL", &*index.url("/simple/"))];
    let all =
        |version: &str| ["backend", "listed", "prepared", "stepped"].map(|name| format!("{name} {version}\n")).concat();
    assert_eq!(outputs(run_with(bench, &mirror, &["--update"])), [all("2.0")]);
    if bench.engine == "embedded" {
        assert_eq!(outputs(run_with(bench, &mirror, &["--update", "--as-of", "2021-04-04"])), [all("1.0")]);
    }
}

#[test]
fn an_old_setuptools_sees_the_date_when_it_fetches_by_itself() {
    let (bench, index) = (&Bench::new("embedded"), Index::start());
    for (version, day) in RELEASES {
        index.publish("helper", version, Some(day), &[("helper.py", &format!("print('{version}')"))]);
    }
    bench.write(
        "scenarios/demo/setup.py",
        "import setuptools\nsetuptools.setup(setup_requires=['helper'])\nimport helper",
    );
    bench.scenario(
        "python = '3.5'\nas_of = '2021-04-05'
        [[step]]\nname = 'use'\nnetwork = true\nrun = 'python setup.py --name 2>&1 | tail -n 1'",
    );
    assert_eq!(outputs(run_with(bench, &[("PIP_INDEX_URL", &*index.url("/simple/"))], &["--update"])), ["2.0\n"]);
}

/// A channel with one package, whose file `share/widget` holds its version. Gives the package's name.
fn fill_channel(bench: &Bench, index: &Index, has_dates: bool) -> String {
    let (name, mut records) = (format!("widget{}", bench.unique().to_lowercase()), json!({}));
    for (version, day) in RELEASES {
        let mut record = json!({ "name": name, "version": version, "build": "0", "build_number": 0, "depends": [], "subdir": "linux-64" });
        let paths = json!({ "paths_version": 1, "paths": [{ "_path": "share/widget", "path_type": "hardlink", "size_in_bytes": 3, "sha256": sha256(version.as_bytes()) }] });
        let part = |kind: &str, files: &[(&str, &str)]| {
            (format!("{kind}-{name}-{version}-0.tar.zst"), zstd::encode_all(&tarred(files)[..], 1).unwrap())
        };
        let package = zipped([
            ("metadata.json".to_owned(), br#"{"conda_pkg_format_version": 2}"#.to_vec()),
            part("info", &[("info/index.json", &record.to_string()), ("info/paths.json", &paths.to_string())]),
            part("pkg", &[("share/widget", version)]),
        ]);
        (record["sha256"], record["size"]) = (json!(sha256(&package)), json!(package.len()));
        if has_dates {
            record["timestamp"] =
                json!(format!("{day}T23:59:00Z").parse::<jiff::Timestamp>().unwrap().as_millisecond());
        }
        let file = format!("{name}-{version}-0.conda");
        index.state().files.insert(format!("/linux-64/{file}"), package);
        records[file] = record;
    }
    index.state().files.extend([
        ("/linux-64/repodata.json".to_owned(), json!({ "packages.conda": records }).to_string().into_bytes()),
        ("/noarch/repodata.json".to_owned(), b"{}".to_vec()),
    ]);
    name
}

fn conda_sees_the_date_in_lists_and_steps(bench: &Bench) {
    let index = Index::start();
    let name = fill_channel(bench, &index, true);
    // The stage is built first, from the real channel.
    let stage = "[[stage]]\nname = 'tool'\nenvironment = { os = 'debian:12', conda = ['micromamba'] }\nrun = 'cp -a /opt/conda/. $OUT'";
    bench.scenario(&format!("{stage}\n[[step]]\nname = 'none'\nrun = 'true'"));
    bench.demo(&["--update"]).exits(0);
    bench.scenario(&format!(
        "as_of = '2021-04-05'\nconda = ['{name}']\n{stage}\n[[step]]\nname = 'list'\nrun = 'cat /opt/conda/share/widget'
        [[step]]\nname = 'step'\nnetwork = true
        run = 'tool/bin/micromamba create -y -p /made -c conda-forge {name} >said 2>&1 || cat said; cat /made/share/widget'"
    ));
    assert_eq!(outputs(run_with(bench, &[("ENVREPRO_CONDA_MIRROR", &index.url(""))], &["--update"])), ["2.0", "2.0"]);
}

fn an_index_with_no_dates_is_refused(bench: &Bench) {
    let index = Index::start();
    index.offer(&[("1.0", "")]);
    let name = fill_channel(bench, &index, false);
    let step = |run: &str| format!("[[step]]\nname = 'try'\nnetwork = true\nrun = '{run}'");
    let (pip, conda) = (("PIP_INDEX_URL", &*index.url("/simple/")), ("ENVREPRO_CONDA_MIRROR", &*index.url("")));
    for (mirror, way) in [
        (pip, format!("python = '3.12'\npip = ['widget!=0+{name}']\n{}", step("true"))),
        (pip, format!("python = '3.12'\n{}", step("pip install widget || true"))),
        (conda, format!("conda = ['{name}']\n{}", step("true"))),
    ] {
        bench.scenario(&format!("as_of = '2021-04-05'\n{way}"));
        run_with(bench, &[mirror], &["--update"]).exits(1).says("gives no dates");
        assert!(!bench.has("snapshots"));
    }
    assert_eq!(index.requests_for(".whl") + index.requests_for(".conda"), 0);
}
