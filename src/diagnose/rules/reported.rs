//! The error of a report that a person wrote, where titles and sentences quote it.

use std::sync::LazyLock;

use regex::Regex;

use super::same_error::{MAX_ERROR_CHARS, after_prose, find, is_error, joined, regex, telling_line, words};
use crate::diagnose::{Diagnosis, Evidence};

const MAX_LINES_OF_A_MESSAGE: usize = 12;
const MAX_LINES_TO_REPEAT: usize = 2000;

/// A message of several words that a sentence quotes.
static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(?:^|[\s(:])(?:`+([^`]+ [^`]+ [^`]+)(?:`|$)|["“]([^"”]+ [^"”]+ [^"”]+)(?:["”]|$))"#));

/// `is_known` says whether an entry matches a part of a line.
pub fn reported_error(text: &str, diagnosis: &Diagnosis, is_known: &dyn Fn(&str) -> bool) -> Option<Evidence> {
    let lines: Vec<&str> = text.lines().collect();
    let error = telling_line(text, diagnosis).or_else(|| setup_scripts_message(&lines))?;
    // A title often cuts the error short, or goes on after it.
    let is_title = error.line == 1 && lines.get(1).is_some_and(|next| next.is_empty());
    let body: Vec<u64> = (2..=lines.len() as u64).collect();
    let in_body = || repeated(&error.text, &lines).or_else(|| find(text, Some(&body)));
    let error = is_title.then(in_body).flatten().unwrap_or(error);
    Some(Evidence { text: without_sentence(&error.text, is_known).to_owned(), ..error })
}

/// A script that gives up in its own words does so before it builds anything, so they follow pip's heading.
fn setup_scripts_message(lines: &[&str]) -> Option<Evidence> {
    let heading =
        lines.iter().position(|line| line.contains("Complete output") || line.contains(" lines of output]"))?;
    let at = (heading + 1..lines.len()).find(|at| !lines[*at].trim().is_empty())?;
    let is_short =
        lines[at..].iter().take(MAX_LINES_OF_A_MESSAGE).any(|line| line.contains("-----") || line.contains("[end of"));
    let text = joined(lines, at);
    (is_short && words(&text).len() > 4 && !text.to_lowercase().contains("warning"))
        .then(|| Evidence { line: at as u64 + 1, text })
}

/// The line of the body that a title quotes.
fn repeated(title: &str, lines: &[&str]) -> Option<Evidence> {
    let title = words(title);
    let is_quoted = |line: &&str| {
        let own = if line.len() <= MAX_ERROR_CHARS { words(line) } else { return false };
        own.len() > 3 && !line.contains("install ") && title.windows(own.len()).any(|part| part == own)
    };
    let at = lines.iter().take(MAX_LINES_TO_REPEAT).skip(1).position(is_quoted)? + 1;
    Some(Evidence { line: at as u64 + 1, text: joined(lines, at) })
}

/// The tool's words alone, where they stand among the reporter's.
fn without_sentence<'a>(line: &'a str, is_known: &dyn Fn(&str) -> bool) -> &'a str {
    let quotes = QUOTED.captures_iter(line).filter_map(|found| found.iter().skip(1).flatten().next());
    // GNU tools open their quotes with a backtick, and close them with an apostrophe.
    let is_gnus = |quote: &str| quote.split(' ').next().is_some_and(|word| word.ends_with('\''));
    let mut quotes = quotes.filter(|quote| !is_error(&line[..quote.start()]) && !is_gnus(quote.as_str()));
    if let Some(quote) = quotes.find(|quote| is_error(quote.as_str()) || is_known(quote.as_str())) {
        return quote.as_str().trim();
    }
    after_prose(line)
}

#[cfg(test)]
#[test]
fn the_reporters_own_words_are_no_part_of_the_error() {
    for (report, expected) in [
        ("It stops with `KeyError: no such flux` and nothing else.", "KeyError: no such flux"),
        ("I ran \"pip install six\", and got \"KeyError: no such flux\". Why?", "KeyError: no such flux"),
        ("Build error: a.h is gone since Monday\n\nerror: a.h is gone", "error: a.h is gone"),
        (
            "Complete output (2 lines):\n\n  Acme 3 wants a later Python than this\n  -------",
            "Acme 3 wants a later Python than this",
        ),
        ("KeyError: no key \"a b c\" here", "KeyError: no key \"a b c\" here"),
    ] {
        assert_eq!(reported_error(report, &Diagnosis::default(), &|_| false).unwrap().text, expected);
    }
}
