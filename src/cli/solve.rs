//! `envrepro solve`

use std::num::NonZeroUsize;
use std::time::Duration;

use serde_json::{Value, json};

use super::global::{Format, Global};
use super::workbench::{Bench, Target, budget, show};
use super::{output, solve_report};
use crate::error::{Error, Result};
use crate::report;
use crate::workbench::pick::pick;
use crate::workbench::solve::{Bounds, Ending, Solution, save, solve};

#[derive(clap::Args)]
#[command(after_help = "The scenario needs no [[expect]]. The exit code is 1 if no script is found.
NAME can also be a bug report: a file, a GitHub issue, or `-`. It is reproduced first, and the result is a reply to post.

Examples:
  envrepro solve mxnet-slim-debian
  envrepro solve nvcc-gcc --where cuda=12.0,compiler=gcc-13
  envrepro solve my-build --budget 30m --max-tries 100 >fix.sh
  envrepro solve my-build --format markdown
  envrepro solve report.md
  envrepro solve 'owner/repo#123' --yes")]
pub struct Args {
    #[command(flatten)]
    pub(super) target: Target,
    /// Run a report's commands without asking first
    #[arg(long, short)]
    pub(super) yes: bool,
    /// For a report: stop once its error is reproduced, and print the scenario. --save then keeps that
    #[arg(long)]
    pub(super) reproduce_only: bool,
    /// The most moves to make one upon another
    #[arg(long, value_name = "N", default_value = "8")]
    max_fixes: NonZeroUsize,
    /// The most moves to try in all
    #[arg(long, value_name = "N", default_value = "40")]
    max_tries: NonZeroUsize,
    /// How long to search. The cell's first run and the answer's last are never cut short
    #[arg(long, value_name = "TIME", default_value = "15m", value_parser = budget)]
    pub(super) budget: Duration,
    /// Wait for long builds from source, of releases that have wheels only for other Pythons
    #[arg(long)]
    from_source: bool,
    /// Keep a solved case as the scenario NAME, with a draft entry for the knowledge base
    #[arg(long, value_name = "NAME")]
    pub(super) save: Option<String>,
}

pub fn run(args: &Args, global: &Global) -> Result<u8> {
    let catalogue = global.catalogue()?;
    args.save.iter().try_for_each(|name| save::check(&catalogue.project, name))?;
    if solve_report::is_meant(args.target.name(), &catalogue) {
        return solve_report::run(args, global, &catalogue);
    }
    if args.reproduce_only {
        let hint = format!("`envrepro scenario {}` runs a scenario", args.target.name());
        return Err(Error::invalid("--reproduce-only is for a report").hint(hint));
    }
    let scenario = catalogue.load(args.target.name())?;
    let bench = args.target.bench(catalogue, scenario)?;
    let solution = args.search(global, &bench)?;
    let render = if global.format == Format::Markdown { report::solve::markdown } else { report::solve::text };
    show(global, &document(&solution), &render(&solution))?;
    args.conclude(&bench, &solution)
}

pub(super) fn document(solution: &Solution) -> Value {
    let mut document = json!(solution);
    document["script"] = json!((solution.result == Ending::Solved).then(|| report::solve::script(solution)));
    document
}

impl Args {
    pub(super) fn search(&self, global: &Global, bench: &Bench) -> Result<Solution> {
        let bounds = Bounds {
            fixes: self.max_fixes.get(),
            tries: self.max_tries.get(),
            time: self.budget,
            from_source: self.from_source,
        };
        bench.run(global, |runner| solve(pick(runner, &bench.scenario, &bench.cells)?, bounds))
    }

    /// Saves the case if that was asked for, and gives the exit code.
    pub(super) fn conclude(&self, bench: &Bench, solution: &Solution) -> Result<u8> {
        if let Some(name) = self.save.as_ref().filter(|_| solution.result == Ending::Solved) {
            let written = save::save(&bench.catalogue.project, name, &bench.scenario, solution)?;
            output::remark(&format!("Saved as {}.", written.join(" and ")));
        }
        match solution.result {
            Ending::Solved | Ending::AlreadyPasses => Ok(0),
            Ending::NoFixWorks | Ending::OutOfBounds => Ok(1),
            Ending::Interrupted => Err(Error::interrupted()),
        }
    }
}
