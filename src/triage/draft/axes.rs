//! The reporter's system and tools, and the nearest ones that the recipes can build.

use super::{Clues, Setting, Vary, releases, systems};
use crate::recipe::{Axes, Recipes};
use crate::version;

const DEFAULT_OS: &str = "debian:12";
/// Systems that have an image of the same name.
const IMAGES: [&str; 8] = ["ubuntu", "debian", "centos", "fedora", "rockylinux", "almalinux", "amazonlinux", "alpine"];
const DISTRO_PYTHONS: [(&str, &str); 3] = [("debian:11", "3.9"), ("debian:12", "3.11"), ("debian:13", "3.13")];
const DISTRO_GCCS: [(&str, &str); 3] = [("debian:11", "gcc-10"), ("debian:12", "gcc-12"), ("debian:13", "gcc-14")];
/// conda-forge has these, though no recipe lists them for `bisect` and `solve` to walk.
const OLD_PYTHONS: [&str; 3] = ["2.7", "3.4", "3.5"];
/// The axis, the programs that call for it, what its work leaves in a log, and the value to assume.
const TOOLS: [(&str, &[&str], &[&str], &str); 5] = [
    (
        "compiler",
        &["cc", "c++", "gcc", "g++", "clang", "clang++", "nvcc", "make", "cmake", "ninja"],
        &[
            ": fatal error: ",
            "error: command '",
            "compiler identification is",
            "Error building extension",
            ": error: ",
            "running build_ext",
            "gcc -",
            "g++ -",
            "C compiler for the host",
            "Building wheel for ",
            "Running setup.py install",
        ],
        "distro",
    ),
    ("cuda", &["nvcc"], &["nvcc fatal", "/bin/nvcc -", "crt/host_config.h"], "12.4"),
    (
        "python",
        &["python", "python2", "python3", "pip", "pip2", "pip3", "pytest", "uv"],
        &["Traceback (most recent call last)"],
        "distro",
    ),
    ("java", &["java", "javac", "mvn", "jshell"], &["Exception in thread \"", "Caused by: java."], "17"),
    ("r", &["r", "rscript"], &["R CMD INSTALL", "Error in library("], "4.4"),
];

#[derive(Default)]
pub struct Choice {
    /// For `[environment]`.
    pub reported: Vec<Setting>,
    /// For `[stand_in]`, each with a sentence in `differs`.
    pub replaced: Vec<Setting>,
    pub differs: Vec<String>,
    /// What will run.
    pub axes: Axes,
}

impl Choice {
    pub fn new(clues: &Clues, recipes: &Recipes) -> Self {
        let mut choice = Self::default();
        choice.add_system(clues, recipes);
        for (axis, programs, traces, assumed) in TOOLS {
            let words = clues.transcript.words();
            let is_used = words.iter().any(|word| programs.contains(&word.as_str()))
                || traces.iter().any(|trace| clues.text.contains(trace))
                || (axis == "compiler" && (clues.has_usual_system() || !releases::built(clues.text).is_empty()))
                || (clues.transcript.failing.is_none() && clues.fact(axis).is_some());
            // That a tool is absent can be the very fault.
            let is_lacking = match axis {
                "compiler" => {
                    clues.has_cause("missing-compiler") && !clues.entry().contains("fortran")
                        || clues.stored.is_some_and(|facts| facts.compilers.is_empty())
                }
                "cuda" => {
                    ["nvcc-not-found", "cuda-not-found", "root-not-found"].iter().any(|id| clues.entry().contains(id))
                }
                "python" => {
                    ["pip", "pip3"].iter().any(|pip| clues.error.ends_with(&format!("{pip}: command not found")))
                }
                _ => false,
            };
            if is_used && !is_lacking && recipes.has_axis(axis) {
                choice.add_tool(axis, assumed, clues, recipes);
            }
        }
        choice
    }

    fn keep(&mut self, key: &str, value: &str, guess: Option<String>) {
        self.reported.push(Setting { guess, ..Setting::text(key, value) });
        self.axes.insert(key.to_owned(), value.to_owned());
    }

    fn replace(&mut self, key: &str, value: &str, differs: String) {
        self.replaced.push(Setting::text(key, value));
        self.differs.push(differs);
        self.axes.insert(key.to_owned(), value.to_owned());
    }

    /// Debian stands in for the rest, since it can be built with no registry.
    fn add_system(&mut self, clues: &Clues, recipes: &Recipes) {
        let named = clues.fact("os").unwrap_or_default();
        let variant = |os: &str| recipes.resolve("os", os, &Axes::new()).ok();
        let glibc = |os: &str| variant(os)?.glibc?.split('.').nth(1)?.parse::<u32>().ok();
        let known = variant(named);
        if known.as_ref().is_some_and(|known| known.suite.is_some()) {
            return self.keep("os", named, None);
        }
        let key = match named.split_once(':') {
            _ if known.is_some() => "os",
            Some((name, release)) if IMAGES.contains(&name) && version::is_plain(release) => "image",
            _ => {
                let says = if named.is_empty() { "nothing".to_owned() } else { format!("only `{named}`") };
                return self.keep("os", DEFAULT_OS, Some(format!("the report says {says} of the system")));
            }
        };
        self.reported.push(Setting::text(key, named));
        let debians = recipes
            .values("os", &Axes::new())
            .into_iter()
            .filter(|os| variant(os).is_some_and(|os| os.suite.is_some()));
        let nearest = debians.filter_map(|os| Some((glibc(named)?.abs_diff(glibc(os)?), os))).min();
        let os = nearest.map_or(DEFAULT_OS, |(_, os)| os);
        let caveat = match known.and_then(|known| known.unavailable) {
            Some(_) => ", so a failure that belongs to that system will not show",
            None => ", with another glibc and other system packages",
        };
        self.replace("os", os, format!("{os} for {named}{caveat}."));
    }

    fn add_tool(&mut self, axis: &str, assumed: &str, clues: &Clues, recipes: &Recipes) {
        // The value must do on the reported system as well as on its stand-in.
        let fits =
            |value: &str| recipes.lists(axis, value, &Axes::new()) || axis == "python" && OLD_PYTHONS.contains(&value);
        let has_apt = self.replaced.is_empty() || clues.diagnosis.environment.platform() == Some("debian");
        // Every other Python comes with its headers.
        if axis == "python" && has_apt && clues.lacks_pythons_headers() {
            return self.keep(axis, "distro", Some("only a system's own Python is without its headers".to_owned()));
        }
        let likely = (axis == "python").then(|| likely_python(clues)).flatten();
        // The `pip` that people run often belongs to another Python than the one that they name.
        let is_doubted = clues.vary == Vary::Python && clues.diagnosis.environment.guessed.contains(axis);
        if let Some(python) = likely.filter(|_| is_doubted) {
            return self.keep(axis, python, Some("the command may have run the system's Python".to_owned()));
        }
        let Some(named) = clues.fact(axis) else {
            let value =
                likely.into_iter().chain([assumed]).chain(recipes.values(axis, &Axes::new())).find(|value| fits(value));
            return value
                .into_iter()
                .for_each(|value| self.keep(axis, value, Some(format!("the report names no {axis}"))));
        };
        if axis == "python" && has_apt && self.takes_distro_python(named, clues) {
            return self.keep(axis, "distro", Some(format!("Python {named} was taken to be the system's own")));
        }
        let os = self.axes.get("os").map_or("", String::as_str);
        // Only the system's own compiler sees the system's headers.
        if axis == "compiler"
            && (DISTRO_GCCS.contains(&(os, named)) || clues.vary == Vary::System || !clues.supplies.apt.is_empty())
        {
            return self.keep(axis, "distro", Some(format!("the system's own compiler was taken for {named}")));
        }
        if fits(named) {
            return self.keep(axis, named, None);
        }
        let mut values = recipes.values(axis, &self.axes);
        values.extend(OLD_PYTHONS.into_iter().filter(|_| axis == "python"));
        let nearest = values.into_iter().filter_map(|value| Some((distance(named, value)?, value))).min();
        let value = nearest.map_or(assumed, |(_, value)| value);
        if recipes.resolve(axis, value, &self.axes).is_err() {
            return;
        }
        // Some versions can be had only on the reported system.
        let system = [("os".to_owned(), clues.fact("os").unwrap_or_default().to_owned())].into();
        if recipes.lists(axis, named, &system) {
            self.reported.push(Setting::text(axis, named));
        }
        self.replace(axis, value, format!("{axis} {value} for {named}, which no recipe provides there."));
    }

    /// conda's Python brings libraries that a system may lack, so it would hide some failures.
    fn takes_distro_python(&self, named: &str, clues: &Clues) -> bool {
        let os = self.axes.get("os").map_or("", String::as_str);
        let is_condas = ["conda3/", "/conda/", "forge3/", "mambaforge/"].iter().any(|path| clues.text.contains(path));
        let stored = clues.stored.and_then(|facts| facts.python.as_ref());
        // The system's Python cannot be without setuptools, as a virtual environment can.
        let lacks_tools =
            ["setuptools", "pkg_resources"].iter().any(|name| clues.error.contains(&format!("named '{name}'")));
        let is_likely = !is_condas
            && !lacks_tools
            && clues.transcript.conda.is_empty()
            && stored.is_none_or(|python| python.kind != "conda");
        clues.is_externally_managed()
            || DISTRO_PYTHONS.contains(&(os, named)) && is_likely != (clues.vary == Vary::Python)
    }
}

/// The varied guess takes the next likeliest after the one that the first took.
fn likely_python(clues: &Clues) -> Option<&'static str> {
    let likely = systems::likely_pythons(clues);
    let first = clues.fact("python").or(likely.first().copied()).filter(|_| clues.vary == Vary::Python);
    likely.into_iter().find(|python| Some(*python) != first).filter(|_| !clues.is_externally_managed())
}

/// How far apart two versions of one tool are, or `None` for different tools.
fn distance(named: &str, offered: &str) -> Option<u64> {
    let read = |value: &str| {
        let (family, version) = version::split(value);
        let mut numbers = version.split('.').map(|part| part.parse::<u32>().ok().map(u64::from));
        let size = numbers.next()?? * 100 + numbers.next().flatten().unwrap_or(0);
        Some((family.trim_start_matches("distro-").trim_start_matches("apple-").to_owned(), size))
    };
    let (named, offered) = (read(named)?, read(offered)?);
    (named.0 == offered.0).then(|| named.1.abs_diff(offered.1))
}
