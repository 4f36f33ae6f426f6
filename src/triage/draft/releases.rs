//! Which release of a package the reporter had, and whether pip took its source.

use super::packages::is_plain;
use super::typed::{self, regex};
use super::{Clues, Vary};
use crate::packages::pip_name;

const SOURCES: [&str; 3] = [".tar.gz", ".zip", ".tar.bz2"];
const WHEELS: [&str; 2] = [".whl", ".whl.metadata"];
const MISSED_IN: &str =
    r"cannot import name \S+ from '(\w+)|module '(\w+)[\w.]*' has no attribute|No module named '?(\w+)\.\w";

/// The name and version of each file with one of these endings that the log shows pip fetching.
fn fetched<'a>(text: &'a str, endings: &'a [&str]) -> impl Iterator<Item = (String, &'a str)> {
    let lines = text.lines().filter(|line| line.contains("Downloading ") || line.contains("Using cached "));
    lines.flat_map(|line| line.split([' ', '/', '`'])).filter_map(|file| {
        let stem = endings.iter().find_map(|ending| file.strip_suffix(ending))?;
        let start =
            stem.match_indices('-').map(|(at, _)| at).find(|at| stem[at + 1..].starts_with(char::is_numeric))?;
        let (name, version) = (&stem[..start], stem[start + 1..].split('-').next()?);
        (is_plain(name, "._-") && is_plain(version, ".!")).then(|| (pip_name(name), version))
    })
}

/// The packages that pip built for the reporter, and for which a cell might get a wheel.
pub fn built(text: &str) -> Vec<String> {
    let mut names: Vec<String> = fetched(text, &SOURCES).map(|(name, _)| name).collect();
    let building = regex(r"/pip[-_](?:install|build)[-_][\w-]+/([A-Za-z0-9][\w.-]*?)(?:_[0-9a-f]{32})?(?:/|\s|$)");
    names.extend(building.captures_iter(text).map(|found| pip_name(&found[1])));
    names.retain(|name| !["overlay", "normal"].contains(&name.as_str()));
    names.sort();
    names.dedup();
    names
}

/// `name`, held to the version that the log or the reporter gives it.
pub fn pinned(name: &str, clues: &Clues) -> String {
    if !is_plain(name, "._-") || clues.stored.is_some() {
        return name.to_owned();
    }
    let mut logged = fetched(clues.text, &SOURCES).chain(fetched(clues.text, &WHEELS));
    let logged = logged.find(|file| file.0 == pip_name(name)).map(|file| file.1);
    let version = logged.or_else(|| stated(name, clues).filter(|_| clues.vary != Vary::Packages));
    version.map_or(name.to_owned(), |version| format!("{name}=={version}"))
}

/// The first that the reporter gives, other than of a release that works. Two numbers may be a whole series.
fn stated<'a>(name: &str, clues: &Clues<'a>) -> Option<&'a str> {
    if ["pip", "python"].contains(&name) {
        return None;
    }
    let name = regex::escape(name);
    let mention =
        regex(&format!(r"(?i)(?:^|[\s`*(]){name}[`*]*(?: version)?[ :=*`(v]{{1,5}}(\d+\.\d+\.\d+(?:\.\d+)?)\b"));
    let lines = clues.text.lines().filter(|line| !typed::tells_of_a_cure(line) && !line.contains("equire"));
    lines.filter_map(|line| mention.captures(line)?.get(1)).map(|version| version.as_str()).next()
}

/// Pins each package that a command of pip installs.
pub fn pinned_command(command: &str, clues: &Clues) -> String {
    match command.rsplit_once(" install ").filter(|(start, _)| start.contains("pip")) {
        Some((start, names)) => {
            format!(
                "{start} install {}",
                names.split(' ').map(|name| pinned(name, clues)).collect::<Vec<_>>().join(" ")
            )
        }
        None => command.to_owned(),
    }
}

/// For a varied guess: the command that takes the package which an import misses something in back a few series.
/// People install one package beside others that they have had for long, and the report's date gives only new ones.
pub fn step_back(clues: &Clues) -> Option<String> {
    let series = match clues.vary {
        Vary::Older => "1",
        Vary::MuchOlder => "1 2 3 4",
        _ => return None,
    };
    let module = regex(MISSED_IN).captures(clues.error).and_then(|found| found.iter().skip(1).flatten().next());
    // Python 2 does not say where it looked, but the traceback's last line does.
    let above = clues.text.split(clues.error).next().filter(|_| clues.error.contains("cannot import name"));
    let last_import = || regex(r"from (\w+)[\w.]* import").captures_iter(above?).last()?.get(1);
    let is_numpys =
        ["size changed", "API version", "numpy.core.multiarray"].iter().any(|sign| clues.error.contains(sign));
    let module = module.or_else(last_import).map(|module| module.as_str()).or(is_numpys.then_some("numpy"))?;
    let name = clues.look_up("python-distribution", module).unwrap_or(module);
    let is_open =
        clues.stored.is_none() && !clues.installs() && clues.diagnosis.environment.fact(&pip_name(name)).is_none();
    // A name that pip has not installed has no version, so nothing is fetched for it.
    let version = format!(r"$(python -m pip show {name} | sed -n 's/^Version: \([0-9]*\.[0-9]*\).*/\1/p')");
    let install = format!(r#"python -m pip install --no-deps --only-binary :all: "{name}<{version}""#);
    (is_open && is_plain(name, "._-")).then(|| format!("for series in {series}; do {install} || break; done"))
}
