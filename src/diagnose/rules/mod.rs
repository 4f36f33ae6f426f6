//! Findings that follow from facts: what is installed, as it was read or as it was pasted.

mod apply;
mod examples;
mod format;
mod reported;
mod same_error;
mod values;

use std::cmp::Reverse;

use apply::Fault;
pub use examples::check;
pub use format::Rule;
pub use reported::reported_error;
pub use same_error::{Comparison, compare, principal_error};
use values::Values;

use super::{Diagnoser, Diagnosis, Environment, Finding, Known, Shell};
use crate::error::Result;
use crate::facts::{Facts, Flaw};

/// Errors that a program's own mistake seldom raises inside a library.
const ENVIRONMENTAL: [&str; 6] =
    ["ImportError", "ModuleNotFoundError", "AttributeError", "OSError", "Bus error", "Segmentation fault"];
const MAX_FLAWS_OF_A_KIND: usize = 200;
/// How entries spell pip.
const PIPS: [&str; 3] = ["python3 -m pip install", "python -m pip install", "pip install"];

/// Where findings from facts go among the log's own.
#[derive(Clone, Copy, PartialEq)]
pub enum Rank {
    /// Those that explain the failure lead, and the others come last.
    ByRelevance,
    /// Only those that explain the failure are added, and they lead.
    BeforeText,
    /// Only those that explain the failure are added, and they lead only if the log has no finding.
    AfterText,
}

struct Judged {
    fault: Fault,
    priority: i32,
    /// It accounts for the failure.
    explains: bool,
}

/// What failed, as far as rules care.
struct Failure {
    /// The traceback's files and the error, in lower case.
    names: String,
    cause: Option<String>,
    is_environmental: bool,
}

impl Diagnoser<'_> {
    /// Diagnoses an environment that was read. `log` is the output of the command that failed in it, if one did.
    pub fn diagnose_with_facts(&self, facts: &Facts, log: Option<&str>, given: &Known) -> Result<Diagnosis> {
        let mut environment = Environment::of(facts);
        given.facts.iter().for_each(|(name, value)| environment.set(name, value));
        let known = Known { facts: environment.values(), platform: given.platform.clone() };
        let mut diagnosis = match log {
            Some(log) => self.diagnose(log.as_bytes(), &known)?,
            None => Diagnosis { shell: Shell::of(environment.platform().unwrap_or_default()), ..Diagnosis::default() },
        };
        // What was not found is absent, so there is nothing left to ask for.
        diagnosis.missing.clear();
        // Jars belong to a project and not to the machine, so only the log tells of them.
        environment
            .packages
            .extend(diagnosis.environment.packages.clone().into_iter().filter(|jar| jar.0.contains(':')));
        let values = Values::new(self.knowledge, &environment, Some(facts))?;
        use_own_pip(&mut diagnosis.findings, &values.get("install")?.unwrap_or_default());
        diagnosis.environment = environment;
        let failure = log.map(|log| Failure::of(log, &diagnosis));
        let judged = self.judge(&values, Some(&in_effect(facts, log.unwrap_or_default())), failure.as_ref())?;
        diagnosis.take(judged, failure.as_ref(), log.unwrap_or_default(), Rank::ByRelevance);
        for ask in diagnosis.ask.iter_mut().filter(|ask| ask.command.starts_with("envrepro check")) {
            ask.why = "What is installed does not settle it. This repeats the failure in a container and searches for a fix, from the file that `check --out` writes".to_owned();
            ask.command = "envrepro solve report.md".to_owned();
        }
        Ok(diagnosis)
    }

    /// For a log that has been diagnosed already, as a cell's has.
    pub fn add_fact_findings(&self, diagnosis: &mut Diagnosis, facts: &Facts, log: &str, rank: Rank) -> Result<()> {
        let facts = &in_effect(facts, log);
        let failure = Failure::of(log, diagnosis);
        let values = Values::new(self.knowledge, &Environment::of(facts), Some(facts))?;
        let judged = self.judge(&values, Some(facts), Some(&failure))?;
        diagnosis.take(judged, Some(&failure), log, rank);
        Ok(())
    }

    /// Runs the rules on the versions that a report shows, such as in a `pip list`.
    pub fn add_pasted_findings(&self, diagnosis: &mut Diagnosis, text: &str) -> Result<()> {
        let environment = &diagnosis.environment;
        if environment.packages.is_empty() && environment.cuda.is_none() {
            return Ok(());
        }
        let has_failed =
            !diagnosis.findings.is_empty() || !diagnosis.unknown.is_empty() || !diagnosis.wrappers.is_empty();
        let failure = has_failed.then(|| Failure::of(text, diagnosis));
        let mut judged =
            self.judge(&Values::new(self.knowledge, &environment.without_guesses(), None)?, None, failure.as_ref())?;
        if has_failed && !environment.guessed.is_empty() {
            let guessed = self.judge(&Values::new(self.knowledge, environment, None)?, None, failure.as_ref())?;
            judged.extend(guessed.into_iter().filter(|one| one.explains));
        }
        // A thread's listings may be anyone's, so a fault that has no part in the failure must not lead.
        judged.retain(|one| one.explains || !has_failed || !diagnosis.findings.is_empty());
        let own = diagnosis.findings.first().filter(|own| own.certain).map(|own| own.entry.clone());
        if !judged.is_empty() {
            diagnosis.take(judged, failure.as_ref(), text, Rank::ByRelevance);
        }
        // A listing knows better than a log that is sure of the same cause only when it names the package to change.
        let place = diagnosis.findings.iter().position(|found| found.certain && Some(&found.entry) == own.as_ref());
        if let Some(place) = place
            && diagnosis.findings[0].fixes.first().is_none_or(|fix| fix.replaces.is_empty())
        {
            diagnosis.findings[..=place].rotate_right(1);
        }
        Ok(())
    }

    fn judge(&self, values: &Values, facts: Option<&Facts>, failure: Option<&Failure>) -> Result<Vec<Judged>> {
        let flaws: Vec<_> = facts.iter().flat_map(|facts| &facts.flaws).map(|flaw| flaw.fields()).collect();
        let mut judged = Vec::new();
        for file in self.knowledge.rule_files() {
            let rule = Rule::read(file)?;
            let subjects = match &rule.each {
                None => vec![Ok(values.clone())],
                Some(kind) => {
                    let kind = ("kind".to_owned(), kind.get_ref().clone());
                    flaws
                        .iter()
                        .filter(|fields| fields.contains(&kind))
                        .take(MAX_FLAWS_OF_A_KIND)
                        .map(|fields| with_flaw(values, fields))
                        .collect()
                }
            };
            for values in subjects {
                let Some(fault) = rule.apply(file.stem(), values?, &|| self.proofs.of_entry(file.stem()))? else {
                    continue;
                };
                let explains = failure.is_some_and(|failure| failure.is_explained_by(&rule, &fault, facts));
                if explains || !rule.needs_failure {
                    judged.push(Judged { fault, priority: rule.priority, explains });
                }
            }
        }
        Ok(judged)
    }
}

fn with_flaw<'a>(values: &Values<'a>, fields: &[(String, String)]) -> Result<Values<'a>> {
    let mut with = values.clone();
    for (name, value) in fields {
        with.set(name, value);
        if ["package", "needs", "other"].contains(&name.as_str()) {
            with.set(&format!("{name}_module"), &likely_module(value));
            values.get(value)?.into_iter().for_each(|version| with.set(&format!("{name}_version"), &version));
            values
                .get(&format!("{value}_source"))?
                .into_iter()
                .for_each(|source| with.set(&format!("{name}_source"), &source));
        }
    }
    Ok(with)
}

/// A package that is not installed has no record to say what its module is called.
fn likely_module(package: &str) -> String {
    let module = package.trim_start_matches("python-").trim_end_matches("-py").replace("scikit-", "sk");
    match module.as_str() {
        "pillow" => "pil".to_owned(),
        "protobuf" => "google".to_owned(),
        "pyyaml" => "yaml".to_owned(),
        _ => module.replace('-', "_"),
    }
}

/// A command may leave the folder in which the facts were read, and then gets the installed package after all.
fn in_effect(facts: &Facts, log: &str) -> Facts {
    let is_idle =
        |flaw: &Flaw| matches!(flaw, Flaw::Shadow { module, .. } if log.contains(&format!("-packages/{module}/")));
    Facts { flaws: facts.flaws.iter().filter(|flaw| !is_idle(flaw)).cloned().collect(), ..facts.clone() }
}

/// An entry's `pip` is whichever the shell finds, which need not be that of the Python that failed.
fn use_own_pip(findings: &mut [Finding], install: &str) {
    let actions = findings.iter_mut().flat_map(|finding| &mut finding.fixes).filter_map(|fix| fix.action.as_mut());
    for line in actions.flat_map(|action| &mut action.run) {
        if let Some(rest) = PIPS.iter().find_map(|pip| line.strip_prefix(pip)) {
            *line = format!("{install}{rest}");
        }
    }
}

impl Failure {
    fn of(log: &str, diagnosis: &Diagnosis) -> Self {
        let error = principal_error(log, diagnosis).map(|error| error.text).unwrap_or_default();
        let frames = log.lines().filter(|line| line.trim_start().starts_with("File ") || line.contains("-packages/"));
        // An environment's own folder may be named after any package.
        let frames = frames.map(|line| line.rsplit("-packages").next().unwrap_or(line));
        let evidence =
            diagnosis.findings.iter().take(1).flat_map(|finding| &finding.evidence).map(|line| line.text.as_str());
        let names = frames.chain(evidence).chain([error.as_str()]).collect::<Vec<_>>().join("\n").to_lowercase();
        let cause = diagnosis.findings.first().map(|finding| finding.cause.clone());
        Self {
            names,
            is_environmental: cause.is_some() || ENVIRONMENTAL.iter().any(|kind| error.contains(kind)),
            cause,
        }
    }

    fn is_explained_by(&self, rule: &Rule, fault: &Fault, facts: Option<&Facts>) -> bool {
        let modules = |name: &String| facts.and_then(|facts| facts.modules.get(name)).cloned().unwrap_or_default();
        let mut names =
            fault.about.iter().flat_map(|name| [modules(name), vec![name.replace('-', "_"), name.clone()]].concat());
        // A crash names nothing, and only a damaged file is known to cause one.
        let is_crash = self.names.contains("bus error") && rule.cause.get_ref() == "broken-install";
        let fits = match &self.cause {
            Some(cause) => {
                cause == rule.cause.get_ref() || rule.explains.iter().any(|other| other == cause || other == "*")
            }
            None => self.is_environmental || rule.explains.iter().any(|other| other == "*"),
        };
        is_crash || fits && names.any(|name| self.mentions(&name.to_lowercase()))
    }

    fn mentions(&self, name: &str) -> bool {
        let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        let is_whole =
            |(at, _)| !self.names[..at].ends_with(is_word) && !self.names[at + name.len()..].starts_with(is_word);
        !name.is_empty() && self.names.match_indices(name).any(is_whole)
    }
}

impl Diagnosis {
    fn take(&mut self, mut judged: Vec<Judged>, failure: Option<&Failure>, log: &str, rank: Rank) {
        judged.sort_by_key(|one| (!one.explains, Reverse(one.priority)));
        let error = failure.and_then(|_| principal_error(log, self));
        let (mut leading, mut rest, mut seen) = (Vec::new(), Vec::new(), Vec::new());
        for Judged { fault: Fault { mut finding, about }, explains, .. } in judged {
            // One finding for each thing at fault, and one for each cure.
            let cure = finding.fixes.first().and_then(|fix| fix.action.as_ref()).map(|action| action.script());
            let keys = [about.first().cloned(), cure];
            if keys.iter().flatten().any(|key| seen.contains(key)) {
                continue;
            }
            seen.extend(keys.into_iter().flatten());
            finding.certain = failure.is_none() || explains && leading.is_empty();
            if explains {
                finding.evidence.splice(0..0, error.clone());
                leading.push(finding);
            } else if rank == Rank::ByRelevance {
                rest.push(finding);
            }
        }
        if rank == Rank::AfterText && !self.findings.is_empty() {
            leading.iter_mut().for_each(|finding| finding.certain = false);
            return self.findings.extend(leading);
        }
        if let Some(first) = leading.first() {
            self.unknown.clear();
            self.missing.clear();
            // The facts have settled what the log's guesses about this line left open.
            let is_on_error = |other: &Finding| {
                other.evidence.iter().any(|line| Some(line.line) == error.as_ref().map(|error| error.line))
            };
            self.findings.retain(|other| other.certain && other.cause == first.cause || !is_on_error(other));
            self.findings.iter_mut().for_each(|other| other.certain &= other.cause == first.cause);
        }
        self.findings = [leading, std::mem::take(&mut self.findings), rest].concat();
        match failure {
            Some(_) => self.ask_if_unsure(),
            None => self.ask.clear(),
        }
    }
}
