//! Python packages: plain ones, native ones, and extensions of torch.

use jiff::civil::Date;
use pep440_rs::{Version, VersionSpecifiers};

use super::outline::Outline;
use super::survey::{Survey, captures, matches};
use super::{cuda, imports, native, system};
use crate::error::Result;
use crate::knowledge::Knowledge;
use crate::packages::pip_name;
use crate::version;

/// Older releases need an older NumPy, setuptools or compiler, so they are taken only where the project asks for one.
const SETTLED_TORCH: &str = "2.5.1";
/// Minor versions of Python 3.
const PYTHONS: std::ops::RangeInclusive<i16> = 8..=14;
const SETTLED_PYTHON: i16 = 11;
/// A module that `setup.py` may import without declaring it, and what provides it.
const BUILD_IMPORTS: [(&str, &str); 10] = [
    ("Cython", "cython"),
    ("cffi", "cffi"),
    ("numpy", "numpy"),
    ("packaging", "packaging"),
    ("pkg_resources", "setuptools<81"),
    ("psutil", "psutil"),
    ("pybind11", "pybind11"),
    ("setuptools_scm", "setuptools-scm"),
    ("skbuild", "scikit-build"),
    ("yaml", "pyyaml"),
];
const IMPORTER: (&str, &str) = ("scenarios/build/.envrepro/import_wheel.py", include_str!("import_wheel.py"));

struct Package<'a> {
    survey: &'a Survey,
    /// The Python that runs in its build.
    script: String,
    cmake: String,
    /// What it declares that its build needs.
    build_requires: Vec<String>,
    /// What its build uses without declaring it.
    undeclared: Vec<String>,
}

fn texts(list: Option<&toml::Value>) -> Vec<String> {
    list.and_then(toml::Value::as_array)
        .into_iter()
        .flatten()
        .filter_map(|item| Some(item.as_str()?.to_owned()))
        .collect()
}

/// Where it is written out in `setup.py` or `setup.cfg`, and not computed.
fn setup_requires(survey: &Survey) -> Vec<String> {
    let (script, settings) = (survey.scripts(|path| path == "setup.py"), survey.scripts(|path| path == "setup.cfg"));
    let lists = captures(r#"setup_requires\s*=\s*\[((?:\s*(?:"[^"]*"|'[^']*')\s*,?)*)"#, &script);
    let quoted = lists.into_iter().flat_map(|list| captures(r#""([^"]+)"|'([^']+)'"#, list));
    let lines = captures(r"(?m)^setup_requires[ \t]*=(.*(?:\n[ \t]+.*)*)", &settings).into_iter().flat_map(str::lines);
    quoted.chain(lines).map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect()
}

fn allows(limits: &[VersionSpecifiers], release: &str) -> bool {
    release.parse::<Version>().is_ok_and(|release| limits.iter().all(|limit| limit.contains(&release)))
}

pub fn outline(survey: &Survey, knowledge: &Knowledge) -> Result<Outline> {
    let package = Package::read(survey);
    let Package { script, cmake, .. } = &package;
    let is_torch = script.contains("cpp_extension")
        || matches(r"(?i)find_package\s*\(\s*Torch|import [\w, ]*\btorch\b", cmake)
        || survey.is_native() && package.build_requires.iter().any(|own| pip_name(own) == "torch");
    let is_compiled = is_torch || !cmake.is_empty() || matches(r"ext_modules|Extension|cythonize|cffi_modules", script);
    let has_kernels = survey.has_source(&["cu"]) && (is_compiled || !survey.read("meson.build").is_empty());
    let mut outline = Outline::of(match (is_torch, has_kernels, survey.is_native()) {
        (true, true, _) => "a torch extension with CUDA",
        (true, false, _) => "a torch extension",
        (_, true, _) => "a Python package with CUDA",
        (.., true) => "a native Python package",
        _ => "a Python package",
    });
    if survey.has_source(&["cu"]) && !has_kernels {
        outline.notes.push(
            "The build does not compile the project's .cu files, so they are probably compiled on first use. To test \
             them, set `torch` or `cuda`, and add a step that calls the code which loads them."
                .to_owned(),
        );
    }
    let makefiles = if matches(r#"["']make["' ]"#, script) { survey.makefiles() } else { String::new() };
    let meson = survey.scripts(|path| path.ends_with("meson.build"));
    if is_compiled || survey.is_native() || matches(r#"["']git["' ]"#, script) {
        system::add(&mut outline, survey, &format!("{script}{cmake}{makefiles}{meson}"), knowledge)?;
    }
    if is_torch {
        package.add_torch(&mut outline, knowledge, has_kernels)?;
        if outline.has_system_libraries {
            outline.set("compiler", native::compilers(&outline, true)[0]);
        }
    } else {
        outline.vary("", "python", &pythons(survey));
        if has_kernels || cuda::cmake_wants_toolkit(cmake) {
            outline.set("compiler", native::compilers(&outline, true)[0]);
            outline.vary("", "cuda", &cuda::TOOLKITS);
        } else if survey.is_native() || !cmake.is_empty() {
            outline.vary("", "compiler", native::compilers(&outline, false));
        }
    }
    let links_driver = has_kernels && package.add_cuda(&mut outline, is_torch);
    package.add_build(&mut outline, is_torch);
    if has_kernels {
        cuda::check_kernels(&mut outline, "python -m zipfile -e /tmp/dist/*.whl /tmp/wheel\n", "/tmp/wheel");
    }
    let mut undeclared = imports::undeclared(survey, knowledge)?;
    undeclared.retain(|name| !is_torch || !["torch", "numpy"].contains(&name.as_str()));
    add_import(&mut outline, is_torch, links_driver, &Vec::from_iter(undeclared));
    Ok(outline)
}

pub fn loose_scripts(survey: &Survey) -> Outline {
    let mut outline = Outline::of("files with no build system");
    outline.vary("", "python", &pythons(survey));
    let why = "No build system was found, so this only compiles any Python files. Put the real build here.";
    outline.step(why, "compile", "python -m compileall -q .", "");
    outline
}

fn python_limits(survey: &Survey) -> Vec<VersionSpecifiers> {
    let scripts = survey.read("setup.py") + &survey.read("setup.cfg");
    let stated = survey.in_pyproject(&["project", "requires-python"]).and_then(toml::Value::as_str);
    let written = captures(r#"python_requires\s*=\s*["']?([<>=!~][^"'\n]*)"#, &scripts);
    stated.into_iter().chain(written).filter_map(|text| text.parse().ok()).collect()
}

/// The two newest that the project allows and that had been out for a few months when it was last changed.
fn pythons(survey: &Survey) -> Vec<String> {
    let (limits, changed) = (python_limits(survey), survey.last_changed());
    // Python 3.12 came in October 2023, and one comes each October.
    let newest = (changed.year() - 2012).max(SETTLED_PYTHON);
    let allowed: Vec<i16> = PYTHONS.filter(|minor| allows(&limits, &format!("3.{minor}.9"))).collect();
    let end = allowed.partition_point(|minor| *minor <= newest).max(1).min(allowed.len());
    let chosen = if allowed.is_empty() { &[SETTLED_PYTHON] } else { &allowed[end.saturating_sub(2)..end] };
    chosen.iter().map(|minor| format!("3.{minor}")).collect()
}

/// The same choice among the releases of torch, the oldest first, each with its date.
fn torches<'a>(allowed: &[(&'a str, &str)], changed: Date) -> Vec<&'a str> {
    let settled = allowed.partition_point(|(release, _)| version::compare(release, SETTLED_TORCH).is_lt());
    let settled = settled.min(allowed.len().saturating_sub(1));
    let end = allowed.partition_point(|(_, date)| *date <= changed.to_string().as_str()).max(settled + 1);
    allowed.iter().take(end).skip(end.saturating_sub(2).max(settled)).map(|(release, _)| *release).collect()
}

impl<'a> Package<'a> {
    fn read(survey: &'a Survey) -> Self {
        let script = survey.scripts(|path| {
            let name = path.rsplit('/').next().unwrap_or_default();
            let is_near = !path.contains('/') || path.starts_with("build") || path.starts_with("setup");
            is_near && name.ends_with(".py") && (path.contains("setup") || path.contains("build"))
        });
        let build_requires =
            [texts(survey.in_pyproject(&["build-system", "requires"])), setup_requires(survey)].concat();
        let uses_cmake = (script.clone() + &build_requires.join(" ")).to_lowercase();
        let uses_cmake =
            ["cmake", "scikit-build", "scikit_build", "skbuild"].iter().any(|word| uses_cmake.contains(word));
        let imported = captures(r"(?m)^\s*(?:from\s+(\w+)|import\s+([\w., ]+))", &script);
        let imported: Vec<&str> = imported
            .iter()
            .flat_map(|names| names.split(','))
            .filter_map(|name| name.trim().split(['.', ' ']).next())
            .collect();
        let is_declared = |name: &str| !name.contains('<') && build_requires.iter().any(|own| pip_name(own) == name);
        let undeclared = BUILD_IMPORTS.iter().filter(|(module, name)| imported.contains(module) && !is_declared(name));
        let undeclared = undeclared.map(|(_, name)| (*name).to_owned()).collect();
        Self {
            survey,
            cmake: if uses_cmake { survey.cmake() } else { String::new() },
            script,
            build_requires,
            undeclared,
        }
    }

    fn add_torch(&self, outline: &mut Outline, knowledge: &Knowledge, has_kernels: bool) -> Result<()> {
        let survey = self.survey;
        let stated = [self.build_requires.clone(), texts(survey.in_pyproject(&["project", "dependencies"]))].concat();
        let stated = [stated.join("\n"), survey.read("setup.py"), survey.read("setup.cfg"), survey.read("PKG-INFO")];
        let stated = stated.join("\n");
        let pattern = r#"(?m)(?:^\s*|["']|^Requires-Dist: )torch\s*\(?((?:[<>=!~]=?=?\s*\d[\d.*]*\s*,?\s*)+)"#;
        let limits = captures(pattern, &stated).into_iter();
        let limits: Vec<_> = limits.filter_map(|text| text.trim().trim_end_matches(',').parse().ok()).collect();
        let dates = knowledge.table("torch-release-date")?.into_iter().flat_map(|table| &table.rows);
        let mut known: Vec<(&str, &str)> = dates.map(|(release, date)| (release.as_str(), date.as_str())).collect();
        known.sort_by_key(|(_, date)| *date);
        let allowed: Vec<_> = known.iter().copied().filter(|(release, _)| allows(&limits, release)).collect();
        let exact = captures(r"torch\s*==\s*(\d+\.\d+\.\d+)", &stated);
        let mut chosen = torches(&allowed, survey.last_changed());
        if chosen.is_empty() {
            let is_known =
                |release: &&str| known.first().is_some_and(|first| version::compare(release, first.0).is_ge());
            chosen.push(exact.into_iter().find(is_known).unwrap_or_else(|| {
                outline
                    .notes
                    .push("The project allows no torch that envrepro has a toolkit for. Check `torch`.".to_owned());
                SETTLED_TORCH
            }));
        }
        let newest = allowed.last().map(|(release, _)| *release).filter(|release| !chosen.contains(release));
        let why =
            newest.map(|newest| format!(" These were current when the project last changed; the newest is {newest}."));
        outline.vary(
            &format!("Each release brings what it needs to build.{}", why.unwrap_or_default()),
            "torch",
            &chosen,
        );
        if !allows(&python_limits(survey), "3.12.9") {
            pythons(survey).last().into_iter().for_each(|python| outline.set("python", python));
        }
        if !has_kernels {
            outline.set("cuda", "none");
        }
        Ok(())
    }

    /// Gives whether it links against the driver.
    fn add_cuda(&self, outline: &mut Outline, is_torch: bool) -> bool {
        let Self { survey, script, cmake, .. } = self;
        let mut libraries = cuda::libraries(survey, &format!("{script}{cmake}"));
        if is_torch && !cmake.is_empty() {
            // torch's own CMake files look for these.
            libraries.extend(["cufft", "cufile", "curand", "driver", "nvrtc", "nvtx"]);
        }
        // Naming any library lets the loader find the toolkit's, where no torch brings its own.
        libraries.extend((libraries.is_empty() && !is_torch).then_some("cudart"));
        let links_driver = libraries.contains("driver");
        libraries.retain(|library| !is_torch || !["cublas", "cusolver", "cusparse"].contains(library));
        outline.list("cuda_libraries", &Vec::from_iter(libraries));
        cuda::name_architecture(outline, is_torch, !cmake.is_empty());
        let variables = cuda::variables(script);
        if let Some(note) = cuda::gpu_test(script, &variables) {
            outline.notes.push(note);
            outline.env.insert("FORCE_CUDA".to_owned(), "1".to_owned());
        }
        outline.notes.extend(native::asks_for_native_architecture(&format!("{script}{cmake}")));
        outline.env.extend(variables);
        let mut options = if cmake.is_empty() { Vec::new() } else { cuda::cmake_options(survey) };
        if let Some((option, note)) = cuda::without_link_time_optimisation(cmake) {
            options.push(option.to_owned());
            outline.notes.push(note.to_owned());
        }
        outline.env.extend((!options.is_empty()).then(|| ("CMAKE_ARGS".to_owned(), options.join(" "))));
        links_driver
    }

    fn add_build(&self, outline: &mut Outline, is_torch: bool) {
        let Self { survey, script, cmake, build_requires, undeclared } = self;
        let is_isolated = !is_torch && undeclared.is_empty();
        let mut tools: Vec<String> = Vec::new();
        if !is_isolated {
            let basics: &[&str] = if is_torch { &[] } else { &["setuptools", "wheel"] };
            let wanted = build_requires.iter().chain(undeclared).map(String::as_str).chain(basics.iter().copied());
            // torch brings these, and the matrix chooses torch.
            let is_brought =
                |item: &&str| pip_name(item) == "torch" || ["numpy", "setuptools", "wheel", "ninja"].contains(item);
            tools.extend(wanted.filter(|item| !is_torch || !is_brought(item)).map(String::from));
        }
        let builders = if cmake.is_empty() { Vec::new() } else { vec![native::cmake_requirement(cmake), "ninja"] };
        // pip's `cmake` is a script that imports its package, which an isolated build hides.
        let (mut programs, from_pip) = if is_isolated { (builders, Vec::new()) } else { (Vec::new(), builders) };
        tools.extend(from_pip.into_iter().map(String::from));
        programs.extend(survey.holds("Cargo.toml").then_some("rust"));
        outline.list("conda", &programs);
        let mut seen = std::collections::BTreeSet::new();
        tools.retain(|tool| seen.insert(tool.clone()));
        outline.list("pip", &tools);
        // OpenCV's usual wheels load these.
        if matches(r#"["']opencv.(contrib.)?python[^-]"#, &(survey.read("pyproject.toml") + script)) {
            outline.system.extend(["libgl1", "libglib2.0-0"].map(String::from));
        }
        let asks_git_for_version =
            matches(r"setuptools.scm|hatch.vcs|use_scm_version", &(build_requires.join(" ") + script));
        if asks_git_for_version && survey.read("PKG-INFO").is_empty() {
            // The source is copied without .git.
            outline.env.insert("SETUPTOOLS_SCM_PRETEND_VERSION".to_owned(), "0.0.0".to_owned());
        }
        let why = match (is_torch, is_isolated) {
            (true, _) => "An isolated build would fetch another torch, or have none.",
            (_, false) => "The build imports packages that it does not declare, which an isolated one would lack.",
            _ => "",
        };
        let find_torch = match is_torch && !cmake.is_empty() {
            true => "export CMAKE_PREFIX_PATH=$(python -c 'import torch; print(torch.utils.cmake_prefix_path)')\n",
            false => "",
        };
        let isolation = if is_isolated { "" } else { " --no-build-isolation" };
        let run = format!("{find_torch}pip wheel --verbose --no-deps{isolation} --wheel-dir /tmp/dist .");
        outline.step(why, "build", &run, "network = true");
    }
}

fn add_import(outline: &mut Outline, is_torch: bool, links_driver: bool, undeclared: &[String]) {
    if !undeclared.is_empty() {
        outline.notes.push(format!(
            "The package imports what it does not declare: {}. The step `install` adds that. Put it among the \
             package's dependencies, and take it out of the step.",
            undeclared.join(", ")
        ));
    }
    let added: String = undeclared.iter().map(|name| format!(" {name}")).collect();
    let (why, same_torch) = match is_torch {
        true => {
            ("Its dependencies may not replace the torch that it was built with.", " \"$(pip freeze | grep ^torch==)\"")
        }
        false => ("", ""),
    };
    outline.step(
        why,
        "install",
        &format!("pip install /tmp/dist/*.whl{added}{same_torch}\npip check"),
        "network = true",
    );
    let first = if is_torch { " torch" } else { "" };
    let run = format!("cd /tmp && python /work/.envrepro/import_wheel.py /tmp/dist/*.whl{first}");
    let stub = if links_driver { "env = { LD_LIBRARY_PATH = \"$CUDA_HOME/lib64/stubs\" }" } else { "" };
    outline.step("Away from the source, which would hide what the wheel lacks.", "import", &run, stub);
    outline.files.push(IMPORTER);
}

#[cfg(test)]
mod tests {
    #[test]
    fn torch_releases_follow_the_projects_age_and_limits() {
        let all = [("2.4.1", "2024-09-04"), ("2.5.1", "2024-10-29"), ("2.6.0", "2025-01-29"), ("2.7.1", "2025-06-04")];
        let chosen =
            |allowed: &[(&'static str, &str)], changed: &str| super::torches(allowed, changed.parse().unwrap());
        assert_eq!(chosen(&all, "2021-01-01"), ["2.5.1"]);
        assert_eq!(chosen(&all, "2025-03-01"), ["2.5.1", "2.6.0"]);
        assert_eq!(chosen(&all, "2026-01-01"), ["2.6.0", "2.7.1"]);
        assert_eq!(chosen(&all[..1], "2026-01-01"), ["2.4.1"]);
        assert_eq!(chosen(&all[3..], "2021-01-01"), ["2.7.1"]);
        assert!(chosen(&[], "2026-01-01").is_empty());
    }
}
