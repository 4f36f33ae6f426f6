//! What `solve REPORT` shows before it runs anything, and its reply to the reporter.

use crate::diagnose::Diagnosis;
use crate::report::layout::join;
use crate::report::markup::{fenced, plain, prose};
use crate::report::reply;
use crate::report::text::{axes, one_line, printable};
use crate::scenario::AS_OF;
use crate::triage::draft::{Guess, Vary};
use crate::workbench::reproduce::Attempt;

const REPRODUCED: &str = "Your report was reproduced: a clean container gives the same error.";

/// All that any of the guesses takes from the report, so that one answer covers them.
pub fn commands(guesses: &[Guess]) -> String {
    let indented = |text: &str| printable(text).lines().map(|line| format!("    {line}\n")).collect::<String>();
    let Some(first) = guesses.first() else { return String::new() };
    let mut text = "This runs the reporter's commands and packages, in containers that have a network:\n\n".to_owned();
    text.extend(first.commands.iter().map(|command| indented(command)));
    let mut shown: Vec<&String> = first.commands.iter().collect();
    for command in guesses.iter().flat_map(|guess| &guess.commands) {
        if !shown.contains(&command) {
            text += if shown.len() == first.commands.len() { "\nIf that does not reproduce it, also:\n\n" } else { "" };
            text += &indented(command);
            shown.push(command);
        }
    }
    text.extend(
        first.files.iter().map(|(name, code)| format!("\nThe file {} holds:\n\n{}", one_line(name), indented(code))),
    );
    text + "\n"
}

/// `solution` is the search's own reply.
pub fn reproduced(attempt: &Attempt, solution: &str) -> String {
    let dated = attempt.environment.get(AS_OF).map(|day| {
        format!("The error comes with the packages of {} and not with today's, so upgrading may be enough.", plain(day))
    });
    join([REPRODUCED.to_owned(), solution.to_owned()].into_iter().chain(caveats(attempt)).chain(dated))
}

pub fn only_reproduced(attempt: &Attempt, guess: &Guess) -> String {
    let files =
        guess.files.iter().flat_map(|(name, text)| [format!("Beside it, {}:", plain(name)), fenced("text", text)]);
    join([REPRODUCED.to_owned(), fenced("toml", &guess.scenario)].into_iter().chain(files).chain(caveats(attempt)))
}

fn caveats(attempt: &Attempt) -> impl Iterator<Item = String> {
    let varied = (attempt.varies != Vary::Nothing.describe()).then(|| format!("It took {}.", attempt.varies));
    attempt.differs.iter().map(|differs| format!("It ran on a stand-in: {}", prose(differs))).chain(varied)
}

/// The diagnosis of the text follows, since it is all that there is to go on.
pub fn not_reproduced(error: &str, attempts: &[Attempt], diagnosis: &Diagnosis, is_from_check: bool) -> String {
    let mut blocks =
        vec!["### Not reproduced".to_owned(), "Your report has this error:".to_owned(), fenced("text", error)];
    for attempt in attempts {
        blocks.push(format!("With {} ({}):", attempt.varies, plain(&axes(&attempt.environment))));
        blocks.push(fenced("text", &attempt.seen));
    }
    if !is_from_check {
        blocks.push("To show what differs on your machine, please run this and post `report.md`:".to_owned());
        blocks.push(fenced("sh", "envrepro check --out report.md -- <the failing command>"));
    }
    if !diagnosis.findings.is_empty() {
        blocks.push("What follows comes from reading your report, and was not tested on it.".to_owned());
        blocks.push(reply::reply(diagnosis));
    }
    join(blocks)
}
