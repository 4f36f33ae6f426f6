//! The day on which a report's failure happened, where the report itself must tell it.

use std::sync::LazyLock;

use jiff::ToSpan;
use jiff::civil::Date;
use regex::Regex;

use super::typed::regex;
use crate::diagnose::Environment;
use crate::error::Result;
use crate::knowledge::Knowledge;

/// A version says only that it was no earlier. People stay on a release for about this long.
const MONTHS_IN_USE: i32 = 4;

static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)(?:^|[\s\[(])(20[12]\d-\d\d-\d\d)(?:[T\s\])]|$)"));
/// pip's version is the year and the quarter of its release.
static NEWEST_PIP: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?:however,? version|of pip (?:is )?available: \S+ ->) (\d\d)\.([0-3])"));

#[derive(Clone, Copy)]
pub struct Dated {
    pub day: Date,
    /// Worded to follow "the date is".
    pub source: &'static str,
    /// Whether it is known to the day.
    pub is_exact: bool,
}

pub fn guess(text: &str, environment: &Environment, knowledge: &Knowledge) -> Result<Option<Dated>> {
    let today = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).date();
    let stamps = TIMESTAMP.captures_iter(text).filter_map(|found| found[1].parse::<Date>().ok());
    let of_pip = NEWEST_PIP.captures(text).and_then(|found| {
        Date::new(2000 + found[1].parse::<i16>().ok()?, 3 * found[2].parse::<i8>().ok()? + 3, 28).ok()
    });
    let table = knowledge.table("release-month")?;
    let released = environment.packages.iter().filter_map(|(name, version)| {
        let series: Vec<&str> = version.split('.').take(2).collect();
        format!("{}-01", table?.get(&format!("{name} {}", series.join(".")))?).parse::<Date>().ok()
    });
    // Since 3.9, each October has brought a Python. It bounds a date, but people keep one for too long to give one.
    let minor = environment.python.as_deref().and_then(|python| python.split('.').nth(1)?.parse::<i16>().ok());
    let python = minor.filter(|minor| (9..100).contains(minor)).and_then(|minor| Date::new(2011 + minor, 10, 1).ok());
    let released = released.max().map(|released| python.map_or(released, |python| released.max(python)));
    // A tool's banner may hold the day on which it was built, long before.
    let stamp = stamps.filter(|day| *day <= today && released.is_none_or(|released| released <= *day)).take(1).next();
    let dates = [
        (stamp, "the first in the report"),
        (of_pip, "when the pip that the log offers was the newest"),
        (
            released.map(|day| day.saturating_add(MONTHS_IN_USE.months())),
            "a few months after the newest release that the report names",
        ),
    ];
    Ok(dates.into_iter().find_map(|(day, source)| Some(Dated { day: day?.min(today), source, is_exact: day == stamp })))
}
