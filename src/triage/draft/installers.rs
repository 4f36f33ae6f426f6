//! The reporter's pip and setuptools. A cell's Python has today's whatever the date, and an old pip takes other wheels.

use std::sync::LazyLock;

use regex::Regex;

use super::packages::is_plain;
use super::typed::regex;
use super::{Clues, Vary, systems};

/// What a log may hold, and the first pip that no longer prints it. The oldest comes first.
const WORDINGS: [(&str, &str); 9] = [
    ("Downloading/unpacking ", "6"),
    ("/tmp/pip_build_", "6"),
    ("/tmp/pip-build-[A-Za-z0-9_]{6,8}/", "10"),
    ("Running setup.py bdist_wheel for ", "19"),
    (r#"(?m)^\W*(?:Command "python setup.py egg_info" failed|Could not find a version that)"#, "19.1"),
    ("Complete output from command ", "19.2"),
    ("but you'll have |/tmp/pip-install-\\w+/[A-Za-z0-9.-]+/setup.py", "20.3"),
    ("Command errored out with exit status", "22"),
    ("legacy-install-failure|Running setup.py install for ", "23.1"),
];
/// An error that shows a package of a cell's Python to be absent from the reporter's.
const ABSENT: [(&str, &str); 2] = [
    (r"No module named '?(?:setuptools|pkg_resources|distutils)'?$", "setuptools"),
    (r"invalid command 'bdist_wheel'|No module named '?wheel'?$", "wheel"),
];

static PIP_VERSION: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)\b(?:pip version[\s:*|`]+|of pip (?:is )?available: |pip )(\d\d?\.\d(?:\.\d)?)(?:[^.\d]|\.?$|\.\s)")
});
static SYSTEMS_PIP: LazyLock<Regex> = LazyLock::new(|| regex(r"/usr/lib/python[\d.]+/(?:dist|site)-packages/pip\b"));

/// A release that the log's wording shows its pip to be older than.
pub fn pip_before(log: &str) -> Option<&'static str> {
    WORDINGS.iter().find(|(wording, _)| regex(wording).is_match(log)).map(|(_, release)| *release)
}

/// The command that installs them into `python`, which is not a system's own.
pub fn command(clues: &Clues, python: &str, is_dated: bool) -> Option<String> {
    let in_log = || Some(PIP_VERSION.captures(clues.text)?[1].to_owned());
    let stated = clues.stored.map_or_else(in_log, |facts| facts.packages.get("pip").cloned());
    let stated = stated.filter(|version| is_plain(version, ".")).map(|version| format!("pip=={version}"));
    if clues.stored.is_some() {
        return Some(format!("python -m pip install {}", stated.filter(|_| clues.vary != Vary::Packages)?));
    }
    let is_systems = clues.vary == Vary::Installers || SYSTEMS_PIP.is_match(clues.text);
    let system = systems::with_python(python, clues).filter(|_| is_systems);
    let bounds = pip_before(clues.text).map(|release| format!("<{release}")).into_iter();
    let bounds: Vec<String> = bounds.chain(system.map(|system| format!("<={}", system.pip))).collect();
    let pip = stated.or((!bounds.is_empty()).then(|| format!("'pip{}'", bounds.join(","))));
    let setuptools = system.map_or("setuptools".to_owned(), |system| format!("'setuptools<={}'", system.setuptools));
    let wanted = match is_dated || system.is_some() {
        true => format!("--force-reinstall {} {setuptools} wheel", pip.as_deref().unwrap_or("pip")),
        false => pip?,
    };
    Some(format!("python -m pip install {wanted}"))
}

/// The command that takes away what the reporter's Python lacked.
pub fn removal(clues: &Clues) -> Option<String> {
    let (_, name) = ABSENT.iter().find(|(error, _)| clues.stored.is_none() && regex(error).is_match(clues.error))?;
    Some(format!("python -m pip uninstall --yes {name}"))
}
