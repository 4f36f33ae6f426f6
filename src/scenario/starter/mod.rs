//! The first files of a project: a scenario that builds its source, and a nightly workflow.

mod cuda;
mod imports;
mod maven;
mod native;
mod outline;
mod python;
mod survey;
mod system;

use std::path::Path;

use outline::Outline;
use survey::Survey;

use super::ScenarioFile;
use crate::error::Result;
use crate::knowledge::Knowledge;

pub struct Starter {
    /// What the project was taken for.
    pub kind: &'static str,
    /// What its maintainer should know or change.
    pub notes: Vec<String>,
    /// By path under the root.
    pub files: Vec<(&'static str, String)>,
}

pub fn for_project(root: &Path, knowledge: &Knowledge) -> Result<Starter> {
    let survey = Survey::of(root);
    let has = |names: &[&str]| names.iter().any(|name| root.join(name).is_file());
    let outline = match () {
        () if has(&["setup.py"]) || survey.pyproject_builds() => python::outline(&survey, knowledge)?,
        () if has(&["CMakeLists.txt"]) => native::cmake(&survey, knowledge)?,
        () if has(&["pom.xml"]) => maven::outline(&survey),
        () if has(&["Makefile", "makefile", "GNUmakefile"]) => native::make(&survey, knowledge)?,
        () if has(&["pyproject.toml"]) => python::outline(&survey, knowledge)?,
        () if survey.is_native() => native::loose_sources(&survey),
        () => python::loose_scripts(&survey),
    };
    let mut files = vec![
        ("scenarios/build/scenario.toml", outline.to_toml()),
        ("scenarios/scenario.schema.json", format!("{:#}\n", schemars::schema_for!(ScenarioFile).as_value())),
        ("snapshots/.gitignore", "*.new\n".to_owned()),
        (".github/workflows/envrepro.yml", include_str!("workflow.yml").to_owned()),
    ];
    let Outline { kind, notes, files: helpers, .. } = outline;
    files.extend(helpers.into_iter().map(|(path, text)| (path, text.to_owned())));
    Ok(Starter { kind, notes, files })
}
