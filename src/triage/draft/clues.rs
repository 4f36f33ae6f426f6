//! What a report gives a draft to go on, and which of its guesses a draft varies.

use super::date::Dated;
use super::supplies::Supplies;
use super::transcript::Transcript;
use crate::diagnose::Diagnosis;
use crate::facts::Facts;
use crate::knowledge::Knowledge;

pub struct Clues<'a> {
    pub text: &'a str,
    pub diagnosis: &'a Diagnosis,
    pub knowledge: &'a Knowledge,
    /// The environment as `check` read it.
    pub stored: Option<&'a Facts>,
    pub transcript: Transcript,
    /// The facts that the first finding depends on.
    pub needs: &'a [String],
    /// Empty if the report has only lines that say that something failed.
    pub error: &'a str,
    pub date: Option<Dated>,
    pub vary: Vary,
    pub supplies: &'a Supplies,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Vary {
    Nothing,
    System,
    Installers,
    Source,
    Older,
    MuchOlder,
    DayBefore,
    Python,
    Packages,
    Date,
}

impl Vary {
    pub const IN_ORDER: [Self; 10] = [
        Self::Nothing,
        Self::System,
        Self::Installers,
        Self::Source,
        Self::Older,
        Self::MuchOlder,
        Self::DayBefore,
        Self::Python,
        Self::Packages,
        Self::Date,
    ];

    pub fn describe(self) -> &'static str {
        match self {
            Self::Nothing => "the first guess",
            Self::System => "a system with a compiler and common libraries",
            Self::Installers => "the pip and setuptools that came with the system",
            Self::Source => "a build from source of the packages that the reporter's pip built",
            Self::Older => "an older release of the package that the error is about",
            Self::MuchOlder => "a much older release of the package that the error is about",
            Self::DayBefore => "the packages of the day before, since a fix may have come out that day",
            Self::Date => "today's packages, in place of those of the report's date",
            Self::Python => "another Python",
            Self::Packages => "another choice of the packages that the report lists",
        }
    }
}

impl Clues<'_> {
    /// Only if it is plain enough to be the value of an axis.
    pub fn fact(&self, name: &str) -> Option<&str> {
        let listed =
            self.transcript.conda.iter().find_map(|spec| spec.strip_prefix("python=")).filter(|_| name == "python");
        let listed = listed
            .map(|version| version.trim_start_matches('='))
            .map(|version| version.match_indices('.').nth(1).map_or(version, |(end, _)| &version[..end]));
        let value = self.diagnosis.environment.facts().find(|fact| fact.0 == name).map(|fact| fact.1).or(listed)?;
        let is_plain =
            value.len() <= 40 && value.chars().all(|letter| letter.is_ascii_alphanumeric() || ".:-".contains(letter));
        is_plain.then_some(value)
    }

    pub fn has_usual_system(&self) -> bool {
        // A build that went well for the reporter found all that it looks for.
        let has_built = self.stored.is_none() && !self.installs() && !super::releases::built(self.text).is_empty();
        self.vary == Vary::System || self.supplies.usual_system || has_built
    }

    pub fn lacks_pythons_headers(&self) -> bool {
        ["Python.h", "pyconfig.h"].iter().any(|header| self.error.contains(header))
    }

    pub fn entry(&self) -> &str {
        self.diagnosis.findings.first().map_or("", |finding| &finding.entry)
    }

    pub fn has_cause(&self, cause: &str) -> bool {
        self.diagnosis.findings.first().is_some_and(|finding| finding.cause == cause)
    }

    pub fn is_externally_managed(&self) -> bool {
        self.has_cause("externally-managed-environment")
    }

    /// Whether the failing command fetches packages.
    pub fn installs(&self) -> bool {
        let mut words =
            self.transcript.failing.iter().flat_map(|command| command.split([' ', '\n', '(', '.', '"', '\'']));
        words.any(|word| ["install", "download", "wheel", "mvn", "/gradlew", "clone", "develop"].contains(&word))
    }

    /// A table's row for a key that came from the report.
    pub fn look_up(&self, table: &str, key: &str) -> Option<&str> {
        self.knowledge.table(table).ok()??.get(key)
    }
}
