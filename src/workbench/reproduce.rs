//! Runs a draft, and says whether it fails as its report does.

use std::collections::BTreeMap;

use serde::Serialize;

use super::pick::Picked;
use crate::diagnose::{Diagnoser, Diagnosis, Known};
use crate::error::{Kind, Result};
use crate::run::judge;

#[derive(Serialize)]
pub struct Attempt {
    /// How its draft differs from the first.
    pub varies: &'static str,
    pub environment: BTreeMap<String, String>,
    /// How its stand-in differs from what was reported.
    pub differs: Option<String>,
    pub reproduced: bool,
    /// Its error, or why it had none.
    pub seen: String,
    /// Of the failure that came in place of the reported one, or of the set-up's. `None` if the command passed.
    #[serde(skip)]
    pub obstacle: Option<Diagnosis>,
}

pub fn attempt(mut picked: Picked, varies: &'static str, diagnoser: &Diagnoser) -> Result<Attempt> {
    let (scenario, secrets) = (picked.trial.scenario, picked.trial.runner.installers().secrets());
    let (reproduced, seen, obstacle) = match picked.take_run().map(|run| run.failure) {
        Ok(None) => (false, "The command passes.".to_owned(), None),
        Ok(Some(failure)) => match judge::compare_errors(scenario, &failure) {
            Some(errors) => (errors.same, errors.seen, Some(failure.diagnosis)),
            None => (false, format!("An earlier command fails: {}", failure.headline()), Some(failure.diagnosis)),
        },
        // A guess may name a package or a version that is not to be had, which the next one may do without.
        Err(error) if error.kind == Kind::Setup => {
            crate::interrupt::check()?;
            let known = Known { platform: Some("debian".to_owned()), ..Known::default() };
            let log = std::fs::File::open(picked.trial.log("setup")).ok();
            let diagnosis = log.map(|log| diagnoser.diagnose(log, &known)).transpose()?.unwrap_or_default();
            let why = diagnosis.findings.first().map_or(String::new(), |finding| format!(". {}", finding.title));
            (
                false,
                secrets.redact(&format!("It cannot be set up: {}{why}", error.message)).to_string(),
                Some(diagnosis),
            )
        }
        Err(error) => return Err(error),
    };
    picked.trial.note(&if reproduced { "reproduced".to_owned() } else { format!("not reproduced: {seen}") });
    let differs = scenario.stand_in.as_ref().filter(|_| picked.cell.stand_in).map(|stand_in| stand_in.differs.clone());
    Ok(Attempt { varies, environment: picked.cell.environment.axes, differs, reproduced, seen, obstacle })
}
