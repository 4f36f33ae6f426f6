//! The reporter's own code: files that the report shows, and what a traceback tells of a program that it does not.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::typed::{PROMPT, Typed, regex};
use crate::log::mask;
use crate::scenario::FILE_NAME;

const MAX_FILES: usize = 20;
const MAX_FILE_LINES: usize = 2000;
/// In a traceback, these mean that the installer or a build was running.
const INSTALLER_FRAMES: [&str; 8] =
    ["setup.py", "/pip/", "/pip-", "bin/pip", "pyproject_hooks", "pep517", "build_meta", "/distutils/"];
/// What pip and uv print above the output of a build that failed.
const INSTALLER_FAILS: [&str; 4] =
    ["did not run successfully", "Complete output", "Command errored out", "Failed to build"];
/// Installed packages whose frames stand above those of the program that they run.
const HOSTS: [&str; 7] =
    ["IPython", "ipykernel", "ipykernel_launcher", "_pytest", "pluggy", "pkg_resources", "traitlets"];
/// Words that follow "import" in a sentence.
const NOT_MODULES: [&str; 16] = [
    "a",
    "error",
    "errors",
    "fails",
    "failed",
    "from",
    "in",
    "is",
    "issue",
    "it",
    "name",
    "of",
    "statement",
    "the",
    "this",
    "with",
];

static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^[\s>]*(?:>>> |-*> *\d+ |In \[\d+\]: )?(?<code>import [\w.]+|from \w[\w.]* import [\w*]+)(?: as \w+|,.*)?(?:\s+#.*|\s*)$",
    )
});
static SPOKEN_IMPORT: LazyLock<Regex> =
    LazyLock::new(|| regex(r"`(?<code>import [\w.]+|from \w[\w.]* import \w+)(?: as \w+)?`"));
static LOADED: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"-packages/(?:[\w.-]+\.egg/)?(?<module>[A-Za-z]\w*)(?:/|\.py\b|\.[\w.-]*so\b)"#));
static IMPORT_IN_PROSE: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(?i)\bimport(?:ing)? [`"']?(?<module>[A-Za-z]\w*(?:\.\w+)*)"#));
static OWN_FRAME: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"File "(?:[^"]*/)?(?<module>[A-Za-z]\w{0,40})\.py", line \d+, in <module>"#));
static NO_MODULE: LazyLock<Regex> = LazyLock::new(|| regex(r#"No module named ['"]?(?<module>[A-Za-z][\w.]*\w)"#));

pub fn shown_files(lines: &[&str], typed: &[Typed]) -> BTreeMap<String, String> {
    let file =
        |typed: &Typed| Some((file_name(typed.command.strip_prefix("cat ")?)?, content(&lines[typed.line + 1..])));
    typed.iter().filter_map(file).take(MAX_FILES).collect()
}

/// Up to the next prompt or the end of the block.
fn content(lines: &[&str]) -> String {
    let inside =
        lines.iter().take(MAX_FILE_LINES).take_while(|line| !line.starts_with("```") && !PROMPT.is_match(line));
    inside.map(|line| mask(line) + "\n").collect()
}

/// A plain name in the scenario's own folder: no path, nothing hidden, and not the scenario itself.
pub fn file_name(given: &str) -> Option<String> {
    let name = given.trim().trim_start_matches("./");
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
        && name.ends_with(|last: char| last.is_ascii_alphanumeric())
        && name.len() <= 64
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter));
    (is_plain && !name.eq_ignore_ascii_case(FILE_NAME)).then(|| name.to_owned())
}

/// The report's only block of Markdown in the language of files with this ending.
pub fn only_block(lines: &[&str], ending: &str) -> Option<String> {
    let is_opening = |at: &usize| {
        let Some(language) = lines[*at].trim().strip_prefix("```").map(str::to_lowercase) else { return false };
        let starts_as_python =
            || lines.get(at + 1).is_some_and(|first| !first.starts_with(['>', ' ']) && IMPORT.is_match(first));
        language == ending
            || [("py", "python"), ("cu", "cuda"), ("cpp", "c++")].contains(&(ending, &language))
            || ending == "py" && language.is_empty() && starts_as_python()
    };
    let blocks = (0..lines.len()).filter(is_opening).map(|line| content(&lines[line + 1..]));
    let mut blocks = blocks.filter(|block| !block.contains("Traceback (most") && !block.contains(">>> "));
    blocks.next().filter(|_| blocks.next().is_none())
}

/// The lines of the last traceback above the error, from the one before its heading.
fn traceback<'a>(above: &'a [&'a str]) -> Option<&'a [&'a str]> {
    let is_heading = |line: &&str| line.contains("Traceback (most recent call last)");
    let is_chained = |at: &usize| above[at.saturating_sub(3)..*at].iter().any(|line| line.contains("above exception"));
    let heading = (0..above.len()).rfind(|at| is_heading(&above[*at]) && !is_chained(at));
    let start = heading.or_else(|| above.iter().position(|line| line.trim_start().starts_with("File \"")))?;
    Some(&above[start.saturating_sub(1)..])
}

/// Whether the error came from a program, and not from installing one. `above` starts at the install command.
pub fn ran_after_install(above: &[&str], error: &str) -> bool {
    if above.iter().any(|line| INSTALLER_FAILS.iter().any(|words| line.contains(words))) {
        return false;
    }
    match traceback(above) {
        Some(frames) => !frames.iter().skip(1).any(|line| INSTALLER_FRAMES.iter().any(|frame| line.contains(frame))),
        None => {
            let error = error.trim_start_matches(|letter: char| !letter.is_alphabetic());
            let is_import =
                ["ImportError", "ModuleNotFoundError", "OSError"].iter().any(|kind| error.starts_with(kind));
            is_import && above.iter().any(|line| line.to_lowercase().contains("import"))
        }
    }
}

/// The installed package that a line's path lies in.
fn package_of(line: &str) -> Option<String> {
    Some(LOADED.captures(line)?["module"].to_owned()).filter(|module| !HOSTS.contains(&module.as_str()))
}

/// The import by which the last traceback enters an installed package, or the one typed or spoken of before it.
pub fn failing_import(above: &[&str]) -> Option<String> {
    let code = |regex: &Regex, line: &&str| Some(regex.captures(line)?["code"].to_owned());
    let frames = traceback(above).unwrap_or_default();
    let entered = frames.iter().enumerate().find_map(|(at, line)| Some((at, package_of(line)?)));
    let own = &frames[..entered.as_ref().map_or(frames.len(), |entered| entered.0)];
    // A notebook shows the lines around the one that failed, and points at that one.
    let points = own.iter().any(|line| line.contains("-> "));
    let mut imports = own.iter().filter(|line| !points || line.contains("-> ")).filter_map(|line| code(&IMPORT, line));
    let said = || above.iter().rev().find_map(|line| code(&SPOKEN_IMPORT, line).or_else(|| code(&IMPORT, line)));
    let last = if frames.is_empty() { None } else { imports.next_back() };
    last.or(entered.map(|(_, module)| format!("import {module}"))).or_else(said)
}

/// For an error of loading that has no traceback: the import that the report's words or the error itself point to.
pub fn implied_import(lines: &[&str], error: &str, project: Option<&str>) -> Option<String> {
    let in_prose = || {
        let modules = lines.iter().flat_map(|line| IMPORT_IN_PROSE.captures_iter(line));
        modules.map(|found| found["module"].to_owned()).find(|module| {
            let top = module.split('.').next().unwrap_or_default().to_lowercase();
            let mentions = lines.iter().filter(|line| line.to_lowercase().contains(&top)).count();
            !NOT_MODULES.contains(&top.as_str()) && (mentions > 1 || project == Some(&top))
        })
    };
    let absent = || Some(NO_MODULE.captures(error)?["module"].to_owned());
    let module = error.contains("Error").then(|| in_prose().or_else(|| package_of(error)).or_else(absent))??;
    Some(format!("import {module}"))
}

/// A file of the reporter's that has the name of the module which the error is about, as far as its frame shows it.
pub fn shadowing_file(above: &[&str], error: &str) -> Option<(String, String)> {
    traceback(above)?.windows(2).rev().find_map(|pair| {
        let frame =
            OWN_FRAME.captures(pair[0]).filter(|_| !pair[0].contains("/lib") && !pair[1].contains("File \""))?;
        let module = &frame["module"];
        let is_about_it = ["'", "."].iter().any(|end| error.contains(&format!("'{module}{end}")));
        let code = format!("import {module}\n{}\n", mask(pair[1].trim_start_matches('>').trim()));
        (is_about_it && !error.ends_with(&format!("named '{module}'"))).then(|| (format!("{module}.py"), code))
    })
}

/// Whether the program failed on an import of its own, so that nothing else of it is needed.
pub fn fails_on_import(above: &[&str]) -> bool {
    traceback(above).is_some_and(|frames| frames.iter().take(4).any(|line| IMPORT.is_match(line)))
}

/// What was typed at Python's prompt.
pub fn session(above: &[&str]) -> Option<String> {
    let typed = above.iter().filter_map(|line| line.trim_start().strip_prefix(">>> ").or(line.strip_prefix("... ")));
    Some(typed.take(MAX_FILE_LINES).map(|line| mask(line) + "\n").collect::<String>()).filter(|code| !code.is_empty())
}
