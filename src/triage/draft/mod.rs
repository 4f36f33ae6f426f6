//! Writes scenarios from a report. Nothing from the report is run here.

mod axes;
mod clues;
mod compose;
mod date;
mod folder;
mod installers;
mod packages;
mod program;
mod recreate;
mod releases;
mod supplies;
mod systems;
mod transcript;
mod typed;

use std::collections::BTreeMap;
use std::path::Path;

use clues::Clues;
pub use clues::Vary;
use date::Dated;
use serde::Serialize;
pub use supplies::Supplies;
use transcript::Transcript;

use super::github::Download;
use super::input::{Input, Source};
use super::stored::Found;
use crate::diagnose::rules;
use crate::diagnose::{Diagnoser, Diagnosis, Evidence, Known};
use crate::error::{Error, Result};
use crate::log::mask;
use crate::scenario::{Catalogue, FILE_NAME};

const ASK_FOR_REPORT: &str = "ask for the file that `envrepro check --out report.md -- COMMAND` writes";
const MAX_REPORT_BYTES: usize = 32 << 20;

/// A guess that was written to a folder.
#[derive(Serialize)]
pub struct Draft {
    pub name: String,
    pub root: String,
    pub path: String,
    /// Files that the report shows, written beside the scenario.
    pub files: Vec<String>,
    pub guesses: Vec<String>,
    /// How the stand-in differs, if there is one.
    pub differs: Option<String>,
    /// Whether the report shows a command to run.
    pub has_command: bool,
    pub repository: Option<String>,
    /// How it differs from the first.
    pub varies: &'static str,
    /// All that it installs or runs on the reporter's word.
    pub commands: Vec<String>,
}

/// One scenario that may reproduce a report.
#[derive(Clone, Debug, Default)]
pub struct Guess {
    /// How it differs from the first.
    pub varies: &'static str,
    /// All that the stranger's report makes it install or run, to show before asking.
    pub commands: Vec<String>,
    /// What it would clone.
    pub repository: Option<String>,
    /// The text of its `scenario.toml`.
    pub scenario: String,
    pub files: BTreeMap<String, String>,
    pub guesses: Vec<String>,
    pub differs: Option<String>,
    pub has_command: bool,
    /// Its `as_of`.
    pub date: Option<jiff::civil::Date>,
}

/// A whole report, decoded. Standard input can be read only once, and a draft needs the text as well as its diagnosis.
pub struct Report {
    name: String,
    text: String,
    pub diagnosis: Diagnosis,
    found: Option<Found>,
    error: Option<Evidence>,
    /// Of a GitHub issue.
    opened: Option<jiff::civil::Date>,
    repository: Option<String>,
}

impl Report {
    /// `argument` is a file, `-` or a GitHub issue.
    pub fn open(diagnoser: &Diagnoser, argument: &Path, known: &Known) -> Result<Self> {
        let issue = Download::of(argument)?;
        let Input::One(source) = issue.as_ref().map_or_else(|| Input::resolve(argument), |issue| Ok(issue.input()))?
        else {
            return Err(Error::invalid("a draft takes one report, and this is not one").hint("name a single file"));
        };
        let (opened, repository) =
            issue.as_ref().map(|issue| (issue.date, Some(issue.repository.clone()))).unwrap_or_default();
        Ok(Self { opened, repository, ..Self::read(diagnoser, &source, known)? })
    }

    fn read(diagnoser: &Diagnoser, source: &Source, known: &Known) -> Result<Self> {
        let Some(text) = super::decode(source, source.open()?, MAX_REPORT_BYTES)? else {
            return Err(
                Error::invalid(format!("{} is binary, not text", source.name)).hint("give a report as text or gzip")
            );
        };
        if text.len() > MAX_REPORT_BYTES {
            return Err(Error::invalid(format!("{} is too long to draft from", source.name))
                .hint("keep the environment's listing, the command and the error"));
        }
        let (diagnosis, found) = super::examine(diagnoser, &text, text.as_bytes(), known)?;
        super::require_text(source, diagnosis.content)?;
        let text = visible(found.as_ref().and_then(|found| found.log.as_deref()).unwrap_or(&text));
        let is_known = |part: &str| diagnoser.diagnose(part.as_bytes(), known).is_ok_and(|it| !it.findings.is_empty());
        let error = rules::reported_error(&text, &diagnosis, &is_known)
            .map(|error| Evidence { text: mask(&error.text), ..error });
        Ok(Self { name: source.name.clone(), text, diagnosis, found, error, opened: None, repository: None })
    }

    /// The line that a reproduction must match.
    pub fn error(&self) -> Result<&str> {
        self.error.as_ref().map(|error| error.text.as_str()).ok_or_else(|| {
            Error::invalid(format!("{} shows no error that can be told from others", self.name)).hint(ASK_FOR_REPORT)
        })
    }

    pub fn is_from_check(&self) -> bool {
        self.found.is_some()
    }

    /// The first guess, and then those that vary one thing in it. All differ.
    pub fn guesses(&self, catalogue: &Catalogue) -> Result<Vec<Guess>> {
        let mut guesses: Vec<Guess> = Vec::new();
        for vary in Vary::IN_ORDER {
            let guess = self.guess(catalogue, vary, &Supplies::default())?;
            if !guess.has_command {
                return Err(Error::invalid(format!("{} shows no command, so there is nothing to run", self.name))
                    .hint(ASK_FOR_REPORT));
            }
            if !guesses.iter().any(|earlier| earlier.equals(&guess)) {
                guesses.push(guess);
            }
        }
        Ok(guesses)
    }

    /// Writes the first guess, or with `all` each of them. `folder` is a project's root, its `scenarios`, or `scenarios/NAME`.
    pub fn draft(&self, folder: &Path, all: bool) -> Result<Vec<Draft>> {
        let fallback = self.diagnosis.findings.first().map_or("report", |finding| &finding.entry);
        let (root, name) = folder::destination(folder, &self.name, fallback)?;
        let catalogue = folder::catalogue(&root)?;
        let guesses = if all {
            self.guesses(&catalogue)?
        } else {
            vec![self.guess(&catalogue, Vary::Nothing, &Supplies::default())?]
        };
        let write = |(at, guess): (usize, Guess)| {
            let name = if at == 0 { name.clone() } else { format!("{name}-{}", at + 1) };
            guess.write(&catalogue, &catalogue.project, &name)?;
            let path = root.join("scenarios").join(&name).join(FILE_NAME).display().to_string();
            let Guess { files, guesses, differs, has_command, repository, varies, commands, .. } = guess;
            let (root, files) = (root.display().to_string(), files.into_keys().collect());
            Ok(Draft { name, root, path, files, guesses, differs, has_command, repository, varies, commands })
        };
        guesses.into_iter().enumerate().map(write).collect()
    }

    pub fn guess(&self, catalogue: &Catalogue, vary: Vary, supplies: &Supplies) -> Result<Guess> {
        let (knowledge, stored) = (&catalogue.knowledge, self.found.as_ref().map(|found| &found.stored));
        let entry = self.diagnosis.findings.first().and_then(|finding| knowledge.entry(&finding.entry));
        let lines: Vec<&str> = self.text.lines().collect();
        let shown = self.error.as_ref().or(self.diagnosis.unknown.first());
        let transcript = match stored.filter(|stored| stored.exit_code.is_some_and(|code| code != 0)) {
            Some(stored) => recreate::transcript(stored).visible(),
            None => Transcript::read(
                &lines,
                shown.map_or(lines.len(), |error| error.line as usize - 1),
                self.repository.as_deref(),
            ),
        };
        let given = [
            (stored.and_then(|stored| stored.date.parse().ok()), "the day of the report"),
            (self.opened, "the day on which the issue was opened"),
        ];
        let date = match given.into_iter().find_map(|(day, source)| Some(Dated { day: day?, source, is_exact: true })) {
            None => date::guess(&self.text, &self.diagnosis.environment, knowledge)?,
            given => given,
        };
        let clues = Clues {
            text: &self.text,
            diagnosis: &self.diagnosis,
            knowledge,
            stored: stored.map(|stored| &stored.facts),
            transcript,
            needs: entry.map(|entry| entry.body()).transpose()?.map_or(&[][..], |body| &body.needs),
            error: self.error.as_ref().map_or("", |error| &error.text),
            date,
            vary,
            supplies,
        };
        Ok(compose::compose(&clues, &catalogue.recipes))
    }
}

/// A maintainer must be able to see all that a draft would run.
fn visible(text: &str) -> String {
    let is_hidden = |letter: char| {
        (letter.is_control() && !"\n\t".contains(letter))
            || matches!(letter, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
    };
    text.lines().map(|line| anstream::adapter::strip_str(line).to_string().replace(is_hidden, "") + "\n").collect()
}

impl Transcript {
    fn visible(mut self) -> Self {
        self.failing.iter_mut().for_each(|command| *command = visible(command).trim_end().to_owned());
        self.files.values_mut().for_each(|text| *text = visible(text));
        self
    }
}

/// One line of TOML.
struct Setting {
    key: String,
    /// As TOML.
    value: String,
    guess: Option<String>,
}

impl Setting {
    fn text(key: &str, value: &str) -> Self {
        Self { key: key.to_owned(), value: quoted(value), guess: None }
    }
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}
