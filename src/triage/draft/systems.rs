//! The Python and the installers that a reporter is likely to have had, where the report does not say.

use jiff::civil::Date;

use super::{Clues, installers};
use crate::version;

pub struct System {
    os: &'static str,
    python: &'static str,
    pub pip: &'static str,
    pub setuptools: &'static str,
}

const fn system(os: &'static str, python: &'static str, pip: &'static str, setuptools: &'static str) -> System {
    System { os, python, pip, setuptools }
}

/// Of those with one Python, the commonest comes first.
const SYSTEMS: [System; 13] = [
    system("ubuntu:14.04", "3.4", "1.5.4", "3.3"),
    system("ubuntu:16.04", "3.5", "8.1.1", "20.7.0"),
    system("ubuntu:18.04", "3.6", "9.0.1", "39.0.1"),
    system("ubuntu:20.04", "3.8", "20.0.2", "45.2.0"),
    system("ubuntu:22.04", "3.10", "22.0.2", "59.6.0"),
    system("ubuntu:24.04", "3.12", "24.0", "68.1.2"),
    system("debian:8", "3.4", "1.5.6", "5.5.1"),
    system("debian:9", "3.5", "9.0.1", "33.1.1"),
    system("debian:10", "3.7", "18.1", "40.8.0"),
    system("debian:11", "3.9", "20.3.4", "52.0.0"),
    system("debian:12", "3.11", "23.0.1", "66.1.1"),
    system("centos:7", "3.6", "9.0.3", "39.2.0"),
    system("centos:8", "3.6", "9.0.3", "39.2.0"),
];
/// Only pip 1 says this, and that had all but gone from other systems.
const OLDEST_PIP: &str = "Downloading/unpacking ";
/// From this release on, a plain `pip` or `python` is no longer Python 2.
const FIRST_WITHOUT_PYTHON_2: &str = "3.8";
const LAST_YEAR_OF_PYTHON_2: i16 = 2018;

fn reported(clues: &Clues) -> Option<&'static System> {
    let named = SYSTEMS.iter().find(|system| clues.fact("os") == Some(system.os));
    named.or(SYSTEMS.first().filter(|_| clues.text.contains(OLDEST_PIP)))
}

/// The system whose installers `python` would have come with.
pub fn with_python(python: &str, clues: &Clues) -> Option<&'static System> {
    let has_python_2 = |system: &System| version::compare(system.python, FIRST_WITHOUT_PYTHON_2).is_lt();
    let own = reported(clues).filter(|system| system.python == python || python == "2.7" && has_python_2(system));
    own.or(SYSTEMS.iter().find(|system| system.python == if python == "2.7" { "3.6" } else { python }))
}

/// The likeliest first.
pub fn likely_pythons(clues: &Clues) -> Vec<&'static str> {
    let (system, day) = (reported(clues), clues.date.map(|date| date.day));
    let says_3 = clues.transcript.words().iter().any(|word| word == "pip3" || word == "python3");
    let is_of_its_time = match system {
        Some(system) => version::compare(system.python, FIRST_WITHOUT_PYTHON_2).is_lt(),
        None => day.is_some_and(|day| day.year() <= LAST_YEAR_OF_PYTHON_2),
    };
    // Python 3 puts the name between quotes.
    let name = ["No module named ", "cannot import name "].iter().find_map(|words| clues.error.split_once(words));
    let may_be_2 = name.map_or(!says_3, |(_, name)| !name.starts_with(['\'', '‘', '"']));
    let mut likely = Vec::from_iter((may_be_2 && is_of_its_time).then_some("2.7"));
    likely.extend(system.map(|system| system.python));
    let lingers = may_be_2 && day.is_some_and(|day| day.year() <= LAST_YEAR_OF_PYTHON_2 + 2);
    // An old pip is most often that of an old system.
    let has_that_pip = |system: &&System| {
        installers::pip_before(clues.text).is_some_and(|release| version::compare(system.pip, release).is_lt())
    };
    let of_pip = SYSTEMS.iter().filter(has_that_pip).map(|system| system.python).max_by(|a, b| version::compare(a, b));
    likely.extend(day.map(usual_python).into_iter().chain(of_pip).min_by(|a, b| version::compare(a, b)));
    likely.extend(lingers.then_some("2.7"));
    likely.extend((!clues.transcript.conda.is_empty()).then_some("3.11"));
    likely.dedup();
    likely
}

/// The Python 3 that most people used in that year.
fn usual_python(day: Date) -> &'static str {
    match day.year() {
        ..=2015 => "3.4",
        2016 => "3.5",
        2017 | 2018 => "3.6",
        2019 => "3.7",
        2020 | 2021 => "3.8",
        2022 => "3.9",
        2023 => "3.10",
        2024 => "3.11",
        _ => "3.12",
    }
}
