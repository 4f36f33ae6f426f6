//! What a project's build takes from the system: libraries, and programs other than its C compiler.

use std::collections::BTreeSet;

use super::outline::Outline;
use super::survey::{Survey, captures};
use crate::error::Result;
use crate::knowledge::Knowledge;

/// A compiler, a Python or a list brings what these would, or a build does without them.
const BROUGHT: [&str; 21] = [
    "g++",
    "libc++-dev",
    "binutils",
    "cargo",
    "ccache",
    "cmake",
    "cython3",
    "meson",
    "ninja-build",
    "perl",
    "default-jdk",
    "default-jdk-headless",
    "gcc-multilib",
    "libc6-dev",
    "libcrypt-dev",
    "libgtest-dev",
    "libomp-dev",
    "linux-libc-dev",
    "pybind11-dev",
    "python3-dev",
    "r-base-dev",
];

const FORTRAN: [&str; 7] = ["f", "F", "f90", "F90", "f95", "f03", "pyf"];

/// Adds Debian's packages for what `build`, the text of the build scripts, calls or links, and for the headers that
/// the project includes and does not hold.
pub fn add(outline: &mut Outline, survey: &Survey, build: &str, knowledge: &Knowledge) -> Result<()> {
    let packages = |table: &str, keys: Vec<&str>| -> Result<BTreeSet<String>> {
        let table = knowledge.table(table)?;
        let found = keys.into_iter().filter_map(|key| table?.get(key));
        Ok(found.filter(|package| !BROUGHT.contains(package)).map(String::from).collect())
    };
    let includes = survey.includes();
    let included = includes.iter().map(String::as_str).filter(|header| !survey.holds(header)).collect();
    let required = captures(r"(?i)find_package\s*\(\s*(\w+)[^)]*\bREQUIRED", build);
    let asked = captures(
        r#"\bdependency\(\s*'([\w.-]+)'|pkg_check_modules\s*\(\s*\w+ REQUIRED (?:IMPORTED_TARGET )?([\w.-]+)"#,
        build,
    );
    // A script that calls pkg-config keeps the names that it asks for in strings of their own.
    let quoted = build.contains("pkg-config").then(|| captures(r#"["']([a-z][\w.-]+)(?: *>=[^"']*)?["']"#, build));
    let lists = captures(r"\blibraries\s*\+?=\s*\[([^\]]*)", build);
    let listed = lists.into_iter().flat_map(|list| captures(r#"["'](\w+)["']"#, list));
    let linked = captures(r#"[\s"'=]-l(\w+)"#, build).into_iter().chain(listed).collect();

    let mut libraries = packages("header-debian-package", included)?;
    libraries
        .extend(packages("dependency-debian-package", [required.clone(), asked, quoted.unwrap_or_default()].concat())?);
    libraries.extend(packages("link-debian-package", linked)?);
    // It needs the system's C compiler beside it, as a library does.
    libraries.extend(survey.has_source(&FORTRAN).then(|| "gfortran".to_owned()));
    outline.has_system_libraries = !libraries.is_empty();
    outline.system.extend(libraries.into_iter().chain(outline.has_system_libraries.then(|| "pkg-config".to_owned())));

    let called = captures(r#"[\[(]\s*f?["']([\w-]+)["' ]"#, build);
    let implied = [
        ("swig", survey.has_source(&["i"])),
        ("git", build.contains("GIT_REPOSITORY")),
        ("make", build.contains("--build")),
    ];
    let implied = implied.into_iter().filter(|tool| tool.1).map(|tool| tool.0);
    outline
        .system
        .extend(packages("tool-debian-package", called.into_iter().chain(required).chain(implied).collect())?);
    Ok(())
}
