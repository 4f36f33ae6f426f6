//! What a project's files say. They are only read: nothing of the project runs on the host.

use std::path::{Path, PathBuf};
use std::process::Command;

use jiff::Timestamp;
use jiff::civil::Date;
use regex::Regex;

const MAX_FILES: usize = 50_000;
const MAX_FILE_BYTES: u64 = 2 << 20;
const NATIVE: [&str; 9] = ["c", "cc", "cpp", "cxx", "cu", "pyx", "pxd", "f90", "rs"];
const HEADERS: [&str; 4] = ["h", "hh", "hpp", "cuh"];
/// Folders that a build does not usually compile.
const ASIDE: [&str; 12] = [
    "bench",
    "benchmark",
    "benchmarks",
    "doc",
    "docs",
    "example",
    "examples",
    "scenarios",
    "site-packages",
    "test",
    "tests",
    "node_modules",
];

pub struct Survey {
    root: PathBuf,
    /// From the root, with `/` between their parts.
    files: Vec<String>,
    pub pyproject: toml::Table,
}

/// The first group of each match.
pub fn captures<'t>(pattern: &str, text: &'t str) -> Vec<&'t str> {
    let regex = Regex::new(pattern).expect("the pattern is a constant");
    regex
        .captures_iter(text)
        .filter_map(|found| found.iter().skip(1).flatten().next())
        .map(|part| part.as_str())
        .collect()
}

pub fn matches(pattern: &str, text: &str) -> bool {
    Regex::new(pattern).expect("the pattern is a constant").is_match(text)
}

fn has_ending(path: &str, endings: &[&str]) -> bool {
    path.rsplit_once('.').is_some_and(|(_, ending)| endings.contains(&ending))
}

impl Survey {
    pub fn of(root: &Path) -> Self {
        let walk = ignore::WalkBuilder::new(root).require_git(false).parents(false).sort_by_file_name(Ord::cmp).build();
        let relative = |entry: ignore::DirEntry| {
            let path = entry.path().strip_prefix(root).ok().filter(|_| entry.path().is_file())?;
            Some(path.to_str()?.replace(std::path::MAIN_SEPARATOR, "/"))
        };
        let mut files: Vec<String> = walk.flatten().take(MAX_FILES).filter_map(relative).collect();
        files.retain(|path| !path.split('/').any(|part| ASIDE.contains(&part)));
        let mut survey = Self { root: root.to_owned(), files, pyproject: toml::Table::new() };
        survey.pyproject = survey.read("pyproject.toml").parse().unwrap_or_default();
        survey
    }

    /// Empty if it cannot be read.
    pub fn read(&self, path: &str) -> String {
        let full = self.root.join(path);
        let fits = full.metadata().is_ok_and(|found| found.is_file() && found.len() <= MAX_FILE_BYTES);
        let bytes = fits.then(|| std::fs::read(full).ok()).flatten().unwrap_or_default();
        encoding_rs::UTF_8.decode(&bytes).0.into_owned()
    }

    /// The files of these paths one after another, less the lines that are `#` comments.
    pub fn scripts(&self, wanted: impl Fn(&str) -> bool) -> String {
        let texts: Vec<String> = self.files.iter().filter(|path| wanted(path)).map(|path| self.read(path)).collect();
        let lines = texts.iter().flat_map(|text| text.lines()).filter(|line| !line.trim_start().starts_with('#'));
        lines.flat_map(|line| [line, "\n"]).collect()
    }

    pub fn cmake(&self) -> String {
        self.scripts(|path| path.ends_with("CMakeLists.txt") || path.ends_with(".cmake"))
    }

    pub fn makefiles(&self) -> String {
        self.scripts(|path| path.to_lowercase().ends_with("makefile"))
    }

    pub fn has_source(&self, endings: &[&str]) -> bool {
        self.files.iter().any(|path| has_ending(path, endings))
    }

    pub fn is_native(&self) -> bool {
        self.has_source(&NATIVE)
    }

    /// Whether `pyproject.toml` is there for a build, and not only for the settings of linters.
    pub fn pyproject_builds(&self) -> bool {
        self.pyproject.contains_key("build-system") || self.pyproject.contains_key("project")
    }

    pub fn in_pyproject(&self, keys: &[&str]) -> Option<&toml::Value> {
        keys[1..].iter().try_fold(self.pyproject.get(keys[0])?, |table, key| table.get(key))
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(String::as_str)
    }

    /// Whether a path of the project ends with these parts.
    pub fn holds(&self, tail: &str) -> bool {
        self.files.iter().any(|path| Path::new(path).ends_with(tail))
    }

    /// The headers that its native code includes.
    pub fn includes(&self) -> Vec<String> {
        let include = Regex::new(r#"(?m)^\s*(?:#\s*include\s*[<"]|cdef extern from "<?)([^>"]+)"#)
            .expect("the pattern is a constant");
        let sources = self.files.iter().filter(|path| has_ending(path, &NATIVE) || has_ending(path, &HEADERS));
        let of_file = |path: &String| {
            include.captures_iter(&self.read(path)).map(|found| found[1].to_owned()).collect::<Vec<_>>()
        };
        sources.flat_map(of_file).collect()
    }

    /// The day on which it was last worked on. A clone's files are as new as the clone, and the one commit made of an
    /// unpacked release is newer than its files, so the earlier of the two is right.
    pub fn last_changed(&self) -> Date {
        let modified = |path: &String| Timestamp::try_from(self.root.join(path).metadata().ok()?.modified().ok()?).ok();
        let is_code = |path: &&String| {
            has_ending(path, &NATIVE) || has_ending(path, &["py", "java"]) || *path == "pyproject.toml"
        };
        let committed = || {
            let mut git = Command::new("git");
            git.args(["log", "-1", "--no-show-signature", "--format=%ct"]).current_dir(&self.root);
            Timestamp::from_second(String::from_utf8(git.output().ok()?.stdout).ok()?.trim().parse().ok()?).ok()
        };
        let times = [self.files.iter().filter(is_code).filter_map(modified).max(), committed(), Some(Timestamp::now())];
        crate::calendar::day_of(times.into_iter().flatten().min().unwrap_or_default())
    }
}
