//! `envrepro solve REPORT`: drafts a report, asks, reproduces it, and hands the scenario to the search.

use std::path::Path;
use std::time::Instant;

use serde_json::json;

use super::global::Global;
use super::output;
use super::solve::Args;
use super::workbench::{Bench, show};
use crate::diagnose::{Diagnoser, Known};
use crate::error::{Error, IoContext, Result};
use crate::project::Project;
use crate::proof::Proofs;
use crate::report::{self, reproduction};
use crate::scenario::Catalogue;
use crate::triage::draft::{Guess, Report, Supplies, Vary};
use crate::workbench::pick::pick;
use crate::workbench::reproduce::{Attempt, attempt};

/// How often one guess is tried again, each time with what the try before it lacked.
const MAX_OBSTACLES: usize = 4;

/// A scenario wins over a file of its name.
pub fn is_meant(name: &str, catalogue: &Catalogue) -> bool {
    let looks_it =
        name == "-" || name.contains(['/', '\\', '#']) || [".md", ".txt", ".log"].iter().any(|end| name.ends_with(end));
    !catalogue.names(true).contains(&name) && (looks_it || Path::new(name).is_file())
}

pub fn run(args: &Args, global: &Global, catalogue: &Catalogue) -> Result<u8> {
    let proofs = Proofs::load(&catalogue.project)?;
    let diagnoser = Diagnoser::new(&catalogue.knowledge, &proofs);
    let report = Report::open(&diagnoser, Path::new(args.target.name()), &Known::default())?;
    let (guesses, error) = (report.guesses(catalogue)?, report.error()?);
    ask(&guesses, args.yes)?;

    let folder = tempfile::tempdir().on_path("write in", &std::env::temp_dir())?;
    let scratch = Project { root: folder.path().to_owned() };
    let mut drafts = Drafts { args, global, diagnoser: &diagnoser, scratch, tried: Vec::new(), attempts: Vec::new() };
    let found = drafts.first_that_reproduces(&report, catalogue)?;
    let about = |reproduced: bool, reply: &str| json!({ "reproduced": reproduced, "reported_error": error, "attempts": drafts.attempts, "reply": reply });
    let Some((bench, place)) = found else {
        let mut diagnosis = report.diagnosis.clone();
        diagnosis.mask();
        let reply = reproduction::not_reproduced(error, &drafts.attempts, &diagnosis, report.is_from_check());
        let mut document = about(false, &reply);
        (document["result"], document["axes"], document["replay"]) = (json!("not-reproduced"), json!({}), json!(null));
        return show(global, &document, &reply).map(|()| 1);
    };
    if args.reproduce_only {
        let (attempt, guess) = (&drafts.attempts[place], &drafts.tried[place]);
        if let Some(name) = &args.save {
            guess.write(catalogue, &catalogue.project, name)?;
            output::remark(&format!("Saved as scenarios/{name}."));
        }
        let reply = reproduction::only_reproduced(attempt, guess);
        let mut document = about(true, &reply);
        (document["result"], document["scenario_file"]) = (json!("reproduced"), json!(guess.scenario));
        return show(global, &document, &reply).map(|()| 0);
    }
    let solution = args.search(global, &bench)?;
    let reply = reproduction::reproduced(&drafts.attempts[place], &report::solve::markdown(&solution));
    let mut document = super::solve::document(&solution);
    about(true, &reply).as_object().into_iter().flatten().for_each(|(key, value)| document[key] = value.clone());
    show(global, &document, &reply)?;
    args.conclude(&bench, &solution)
}

fn ask(guesses: &[Guess], yes: bool) -> Result<()> {
    anstream::eprint!("{}", reproduction::commands(guesses));
    match if yes { Some(true) } else { output::ask("Run them?") } {
        Some(true) => Ok(()),
        Some(false) => {
            Err(Error::skipped("nothing was run").hint("`envrepro triage REPORT --draft .` writes a scenario to edit"))
        }
        None => Err(Error::invalid("these are a stranger's commands, and there is no terminal on which to ask")
            .hint("read them, and then add --yes")),
    }
}

struct Drafts<'a> {
    args: &'a Args,
    global: &'a Global,
    diagnoser: &'a Diagnoser<'a>,
    /// Where they are written, since the user's project is not to change.
    scratch: Project,
    tried: Vec<Guess>,
    /// One for each guess that was tried.
    attempts: Vec<Attempt>,
}

impl Drafts<'_> {
    /// With the place of its attempt.
    fn first_that_reproduces(&mut self, report: &Report, catalogue: &Catalogue) -> Result<Option<(Bench, usize)>> {
        let modules = catalogue.knowledge.table("python-distribution")?;
        let is_known = |name: &str| modules.is_some_and(|table| table.rows.values().any(|own| own == name));
        let (mut supplies, started) = (Supplies::default(), Instant::now());
        for vary in Vary::IN_ORDER {
            if vary == Vary::System {
                // More tools do not make a command fail. Where they got it further, the other guesses need them too.
                supplies.usual_system |= self.attempts.last().is_some_and(|last| last.obstacle.is_some());
                if !supplies.usual_system {
                    continue;
                }
            }
            for _ in 0..=MAX_OBSTACLES {
                let guess = report.guess(catalogue, vary, &supplies)?;
                let is_late = !self.tried.is_empty() && started.elapsed() > self.args.budget;
                if is_late || self.tried.iter().any(|tried| tried.equals(&guess)) {
                    break;
                }
                if let Some(found) = self.run(&guess)? {
                    // The reporter will run the answer today, so it is sought among today's packages if they fail too.
                    let today = guess.undated().filter(|_| !self.args.reproduce_only);
                    return Ok(today.map(|undated| self.run(&undated)).transpose()?.flatten().or(Some(found)));
                }
                let obstacle = self.attempts.last().and_then(|last| last.obstacle.as_ref());
                if !obstacle.is_some_and(|obstacle| supplies.overcome(obstacle, &report.diagnosis, &is_known)) {
                    break;
                }
            }
        }
        Ok(None)
    }

    fn run(&mut self, guess: &Guess) -> Result<Option<(Bench, usize)>> {
        let place = self.attempts.len();
        let name = if place == 0 { "report".to_owned() } else { format!("report-{}", place + 1) };
        let catalogue = self.global.catalogue()?;
        let scenario = guess.write(&catalogue, &self.scratch, &name)?;
        let bench = self.args.target.bench(catalogue, scenario)?;
        let made = bench.run(self.global, |runner| {
            attempt(pick(runner, &bench.scenario, &bench.cells)?, guess.varies, self.diagnoser)
        })?;
        let found = made.reproduced.then_some((bench, place));
        self.tried.push(guess.clone());
        self.attempts.push(made);
        Ok(found)
    }
}
