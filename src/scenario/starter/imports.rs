//! The packages that a Python project imports as it loads, and does not declare.

use std::collections::BTreeSet;

use super::survey::{Survey, captures, matches};
use crate::error::Result;
use crate::knowledge::Knowledge;

/// Only well-known ones, so that no name is guessed.
pub fn undeclared(survey: &Survey, knowledge: &Knowledge) -> Result<BTreeSet<String>> {
    let Some(providers) = knowledge.table("python-distribution")? else { return Ok(BTreeSet::new()) };
    let listed = survey.in_pyproject(&["project", "dependencies"]).map(toml::Value::to_string);
    let poetry = survey.in_pyproject(&["tool", "poetry", "dependencies"]).map(toml::Value::to_string);
    let declared = match survey.read("PKG-INFO") {
        released if released.contains("\nRequires-Dist: ") => {
            captures(r"(?m)^Requires-Dist: ([^;\n]*)", &released).join(" ")
        }
        _ => survey.scripts(|path| ["setup.py", "setup.cfg"].contains(&path) || path.starts_with("requirements")),
    };
    let declared = [declared, listed.unwrap_or_default(), poetry.unwrap_or_default()].join(" ").replace('_', "-");
    let is_declared = |name: &str| matches(&format!(r"(?i)\b{}\b", regex::escape(&name.replace('_', "-"))), &declared);
    let modules = loaded_from_outside(survey);
    let names = modules.iter().filter_map(|module| providers.get(module));
    Ok(names.filter(|name| !is_declared(name)).map(String::from).collect())
}

/// Follows the unconditional imports from each top-level package, as far as they stay in the project.
fn loaded_from_outside(survey: &Survey) -> BTreeSet<String> {
    let starts = survey.paths().filter(|path| starts_a_package(path));
    let (mut waiting, mut seen, mut outside) =
        (Vec::from_iter(starts.map(String::from)), BTreeSet::new(), BTreeSet::new());
    while let Some(path) = waiting.pop() {
        if !seen.insert(path.clone()) {
            continue;
        }
        let top = if path.starts_with("src/") { "src/" } else { "" };
        for name in captures(r"(?m)^(?:from +([\w.]+) +import|import +([\w.]+))", &survey.read(&path)) {
            let module = name.trim_start_matches('.');
            let folder = match name.len() - module.len() {
                0 => top.to_owned(),
                dots => path.rsplitn(dots + 1, '/').nth(dots).unwrap_or_default().to_owned() + "/",
            };
            let stem = folder + &module.replace('.', "/");
            let files = [format!("{stem}.py"), format!("{stem}/__init__.py")];
            let first = name.split('.').next().unwrap_or_default();
            match files.into_iter().find(|file| survey.paths().any(|own| own == file)) {
                Some(file) => waiting.push(file),
                None if !survey.holds(&format!("{first}/__init__.py")) => drop(outside.insert(first.to_owned())),
                None => {}
            }
        }
    }
    outside
}

fn starts_a_package(path: &str) -> bool {
    path.trim_start_matches("src/").strip_suffix("/__init__.py").is_some_and(|package| !package.contains('/'))
}
