//! What the reporter must have had, since a try without it stopped at an error that they got past.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::packages::is_plain;
use super::typed::regex;
use crate::diagnose::Diagnosis;

static APT: LazyLock<Regex> = LazyLock::new(|| regex(r"apt-get install ([^&|;]+)"));
static PIP: LazyLock<Regex> = LazyLock::new(|| regex(r"pip install ([A-Za-z][\w. -]*)$"));

#[derive(Clone, Default, PartialEq)]
pub struct Supplies {
    /// A compiler and the common libraries.
    pub usual_system: bool,
    pub apt: BTreeSet<String>,
    pub pip: BTreeSet<String>,
}

impl Supplies {
    /// The packages that the best finding's first fix would add. Each name comes from the knowledge base.
    fn that_cure(diagnosis: &Diagnosis, is_known_module: &dyn Fn(&str) -> bool) -> Self {
        let fixes = diagnosis.findings.iter().take(1).flat_map(|finding| &finding.fixes);
        let actions = fixes.filter_map(|fix| fix.action.as_ref()).filter(|action| action.unfilled.is_empty());
        let lines: Vec<&String> = actions.flat_map(|action| &action.run).collect();
        let names = |installer: &Regex| -> BTreeSet<String> {
            let list = lines.iter().find_map(|line| installer.captures(line)?.get(1));
            let names = list.into_iter().flat_map(|list| list.as_str().split_whitespace());
            names.filter(|name| is_plain(name, ".+_-")).map(String::from).collect()
        };
        let pip = names(&PIP).into_iter().filter(|name| is_known_module(name)).collect();
        Self { usual_system: false, apt: names(&APT), pip }
    }

    /// Adds what would get a try past `obstacle`, unless it would cure the reported error too. Gives whether it grew.
    pub fn overcome(&mut self, obstacle: &Diagnosis, reported: &Diagnosis, is_known: &dyn Fn(&str) -> bool) -> bool {
        let (wanted, absent) = (Self::that_cure(obstacle, is_known), Self::that_cure(reported, is_known));
        let before = self.clone();
        self.apt.extend(wanted.apt.difference(&absent.apt).cloned());
        // One missing tool is seldom the last, and each would cost a try.
        self.usual_system |= !self.apt.is_empty();
        self.pip.extend(wanted.pip.difference(&absent.pip).cloned());
        *self != before
    }
}
