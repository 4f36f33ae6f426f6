//! The system's libraries that a project's native code is built against.

use std::collections::BTreeSet;

use super::survey::{Survey, captures};
use crate::error::Result;
use crate::knowledge::Knowledge;

/// A compiler, a Python or a `pip` list brings what these would.
const BROUGHT: [&str; 11] = [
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

/// Debian's packages for the headers that the project includes and does not hold, and for what `cmake` requires.
pub fn libraries(survey: &Survey, cmake: &str, knowledge: &Knowledge) -> Result<BTreeSet<String>> {
    let (headers, dependencies) =
        (knowledge.table("header-debian-package")?, knowledge.table("dependency-debian-package")?);
    let includes = survey.includes();
    let included = includes.iter().filter(|header| !survey.holds(header)).filter_map(|header| headers?.get(header));
    let required = captures(r"(?i)find_package\s*\(\s*(\w+)[^)]*\bREQUIRED", cmake);
    let required = required.into_iter().filter_map(|name| dependencies?.get(name));
    Ok(included.chain(required).filter(|package| !BROUGHT.contains(package)).map(String::from).collect())
}
