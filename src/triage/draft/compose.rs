//! The text of a drafted scenario. Whatever comes from the report is a TOML string or part of one comment line.

use std::sync::LazyLock;

use regex::Regex;

use super::axes::Choice;
use super::packages::{self, is_plain};
use super::typed::regex;
use super::{Clues, Guess, Setting, Vary, installers, quoted, releases};
use crate::diagnose::Finding;
use crate::log::mask;
use crate::recipe::Recipes;

const STEP: &str = "reported";
const NO_COMMAND: &str = "echo 'The report shows no command. Put the one that fails in this step.' >&2; exit 1";
/// Variables whose values mean the same on another machine, unless they hold a path.
const PORTABLE: [&str; 6] =
    ["CFLAGS", "CXXFLAGS", "LDFLAGS", "TORCH_CUDA_ARCH_LIST", "CUDA_VISIBLE_DEVICES", "PYTHONNOUSERSITE"];
const CONFLICTS: [&str; 2] = ["but you'll have", "but you have"];
/// Before this year, many releases cannot be built by the installers that a `pip` list is given.
const FIRST_YEAR_OF_LISTS: i16 = 2022;

static CLASS_PATH: LazyLock<Regex> =
    LazyLock::new(|| regex(r#" (?:-cp|-classpath|--class-path) +(?:"[^"]*"|'[^']*'|\S+)"#));

pub fn compose(clues: &Clues, recipes: &Recipes) -> Guess {
    let transcript = &clues.transcript;
    let mut draft = Guess {
        varies: clues.vary.describe(),
        files: transcript.files.clone(),
        has_command: transcript.failing.is_some(),
        ..Guess::default()
    };
    let (choice, finding) = (Choice::new(clues, recipes), clues.diagnosis.findings.first());
    draft.comment("Drafted from a report. Its commands and packages are the reporter's: read them before you run it.");
    if clues.vary != Vary::Nothing {
        draft.guess(&format!("this one tries {}", clues.vary.describe()));
    }
    let title = finding.map_or("A reported failure".to_owned(), |finding| mask(&finding.title));
    draft.set(&Setting::text("title", &title.replace(char::is_control, " ")));
    draft.scenario += "tags = [\"draft\"]\n";
    let maven = packages::maven(clues).filter(|_| choice.axes.contains_key("java"));
    let later = draft.environment(clues, &choice, maven.as_ref());
    draft.source(clues);
    if let Some(python) = choice.axes.get("python").filter(|python| *python != "distro") {
        draft.installers(clues, python, &later);
    }
    draft.steps(clues, maven.is_some());

    draft.scenario += "\n[[expect]]\n";
    draft.set(&Setting::text("step", STEP));
    if clues.error.is_empty() {
        draft.guess(
            "the report does not show what went wrong, so no failure can be called the same; ask for the whole log",
        );
    }
    draft.set(&Setting::text("error", clues.error));
    // What a rule found in the reporter's facts is no claim about the log.
    let is_of_log = |finding: &&Finding| clues.stored.is_none() && clues.knowledge.entry(&finding.entry).is_some();
    if let Some(finding) = finding.filter(is_of_log) {
        draft.set(&Setting::text("cause", &finding.cause));
        // On another system the same cause is worded differently.
        if choice.replaced.iter().all(|setting| setting.key != "os") {
            draft.set(&Setting::text("entry", &finding.entry));
        }
    }
    draft
}

impl Guess {
    /// The same with today's packages, if it has a date.
    pub fn undated(&self) -> Option<Self> {
        let scenario = self.scenario.replacen(&format!("\nas_of = \"{}\"\n", self.date?), "\n", 1);
        Some(Self { scenario, date: None, varies: Vary::Date.describe(), ..self.clone() })
    }

    /// Comments aside.
    pub fn equals(&self, other: &Self) -> bool {
        self.scenario.parse::<toml::Table>().ok() == other.scenario.parse().ok()
    }

    fn comment(&mut self, text: &str) {
        self.scenario += &format!("# {}\n", text.replace(char::is_control, " "));
    }

    fn guess(&mut self, why: &str) {
        self.comment(&format!("GUESS: {why}"));
        self.guesses.push(why.to_owned());
    }

    fn set(&mut self, Setting { key, value, guess }: &Setting) {
        guess.iter().for_each(|why| self.guess(why));
        self.scenario += &format!("{key} = {value}\n");
    }

    fn set_guessed(&mut self, key: &str, value: &str, why: &str) {
        self.set(&Setting { key: key.to_owned(), value: value.to_owned(), guess: Some(why.to_owned()) });
    }

    fn run(&mut self, command: &str) {
        self.set(&Setting::text("run", command));
        self.commands.push(command.to_owned());
    }

    fn setup(&mut self, why: &str, command: &str) {
        self.scenario += "\n[[setup]]\n";
        self.guess(why);
        self.run(command);
    }

    /// `later` has the lists that wait for the reporter's installers.
    fn installers(&mut self, clues: &Clues, python: &str, later: &[Vec<String>]) {
        let transcript = &clues.transcript;
        let failing_installs = clues.installs() && transcript.failing.iter().any(|command| command.contains("pip"));
        let earlier_install = clues.stored.is_none() && transcript.before.iter().any(|command| command.contains("pip"));
        let wanted = installers::command(clues, python, self.date.is_some());
        if let Some(command) = wanted.filter(|_| failing_installs || earlier_install || !later.is_empty()) {
            self.setup("these are the installers that the reporter had", &command);
        }
        for list in later {
            let list = shlex::try_join(list.iter().map(String::as_str)).unwrap_or_default();
            self.setup("the failure involves these packages", &format!("python -m pip install {list}"));
        }
        if let Some(command) = installers::removal(clues) {
            self.setup("the reporter's Python came without this", &command);
        }
    }

    /// Gives the lists of pip that it left for the set-up.
    fn environment(&mut self, clues: &Clues, choice: &Choice, maven: Option<&Setting>) -> Vec<Vec<String>> {
        self.scenario += "\n[environment]\n";
        choice.reported.iter().for_each(|setting| self.set(setting));
        let is_set = |name: &str| name == "os" || choice.reported.iter().any(|setting| setting.key == name);
        let unused = clues.diagnosis.environment.facts().filter(|fact| !is_set(fact.0));
        let unused: Vec<String> = unused.map(|(name, value)| format!("{name} {value}")).collect();
        if !unused.is_empty() {
            self.comment(&format!("Also reported, and not set here: {}", unused.join(", ")));
        }
        let python = choice.axes.get("python");
        let pip = python.and_then(|_| packages::pip(clues));
        let leaves_choices = clues.installs()
            || clues.stored.is_none()
                && (!clues.transcript.before.is_empty()
                    || !clues.transcript.conda.is_empty()
                    || pip.as_ref().is_some_and(|pip| pip.setting.value.starts_with('[')));
        if let Some(date) = clues.date.filter(|_| python.is_some() && leaves_choices && clues.vary != Vary::Date) {
            let is_earlier = clues.vary == Vary::DayBefore && date.is_exact;
            let day = date.day.yesterday().ok().filter(|_| is_earlier).unwrap_or(date.day);
            let why = format!("the date is {}{}", if is_earlier { "the eve of " } else { "" }, date.source);
            self.set_guessed("as_of", &quoted(&day.to_string()), &why);
            self.date = Some(day);
        }
        let has_own_python = python.is_some_and(|python| python != "distro");
        let conda = has_own_python.then(|| packages::conda(clues)).flatten();
        let is_old = has_own_python && self.date.is_some_and(|day| day.year() < FIRST_YEAR_OF_LISTS);
        let (pip, later) = match pip {
            Some(pip) if is_old && !pip.resolved.is_empty() => (None, pip.resolved),
            pip => (pip.map(|pip| pip.setting), Vec::new()),
        };
        for list in [packages::apt(clues, &choice.axes), conda, pip].iter().flatten().chain(maven) {
            self.set(list);
            self.commands.push(format!(
                "{} = {}",
                list.key,
                list.value.split_whitespace().collect::<Vec<_>>().join(" ")
            ));
        }
        self.variables(clues, python.is_some_and(|python| python == "distro"));
        if !choice.replaced.is_empty() {
            self.scenario += "\n[stand_in]\n";
            choice.replaced.iter().for_each(|setting| self.set(setting));
            let differs = choice.differs.join(" ");
            self.set(&Setting::text("differs", &differs));
            self.differs = Some(differs);
        }
        later
    }

    fn variables(&mut self, clues: &Clues, has_system_python: bool) {
        let is_portable =
            |value: &str| value.chars().all(|letter| letter.is_ascii_alphanumeric() || " ._=+,;-".contains(letter));
        let reported = clues.stored.iter().flat_map(|facts| &facts.variables);
        let reported = reported.filter(|(name, value)| PORTABLE.contains(&name.as_str()) && is_portable(value));
        let mut pairs: Vec<String> = reported.map(|(name, value)| format!("{name} = {}", quoted(value))).collect();
        if has_system_python && !clues.is_externally_managed() {
            self.guess("pip could install into the reporter's Python");
            pairs.push("PIP_BREAK_SYSTEM_PACKAGES = \"1\"".to_owned());
        }
        if clues.stored.is_none() && clues.transcript.words().iter().any(|word| word == "uv") {
            pairs.push("UV_SYSTEM_PYTHON = \"1\"".to_owned());
        }
        if !pairs.is_empty() {
            self.scenario += &format!("env = {{ {} }}\n", pairs.join(", "));
        }
    }

    fn source(&mut self, clues: &Clues) {
        let Some(address) = &clues.transcript.repository else { return };
        self.scenario += "\n[source]\n";
        self.set(&Setting::text("git", address));
        let reference = clues.transcript.reference.as_ref().filter(|reference| is_plain(reference, "._/-"));
        match reference {
            Some(reference) => self.set(&Setting::text("ref", reference)),
            None => self.guess("the report names no commit, so this is the repository as it is today"),
        }
        self.commands
            .push(format!("git clone {address} {}", reference.map_or("", String::as_str)).trim_end().to_owned());
        self.repository = Some(address.clone());
    }

    fn steps(&mut self, clues: &Clues, has_jars: bool) {
        let transcript = &clues.transcript;
        // The `maven` list sets the class path, and there is no project for Maven itself to work on.
        let adapted = |command: &str| {
            if has_jars {
                CLASS_PATH.replace_all(command, "").into_owned()
            } else {
                releases::pinned_command(command, clues)
            }
        };
        // An install that stands before another in a report may be no more than an earlier try.
        let goes_alone = clues.vary == Vary::Packages && clues.stored.is_none() && clues.installs();
        let is_needed =
            |command: &&String| !(has_jars && command.starts_with("mvn ") || goes_alone && command.contains("pip"));
        for (at, command) in transcript.before.iter().filter(is_needed).enumerate() {
            // The source comes after the set-up.
            match transcript.repository {
                Some(_) => self.scenario += &format!("\n[[step]]\nname = \"before-{}\"\nnetwork = true\n", at + 1),
                None => self.scenario += "\n[[setup]]\n",
            }
            match clues.stored {
                Some(_) => self.comment("This leaves the packages as the report describes them."),
                None => self.guess("the failing command needs this earlier one"),
            }
            self.run(&adapted(command));
        }
        if let Some(command) = releases::step_back(clues).filter(|_| transcript.repository.is_none()) {
            self.setup("the reporter had this package from before", &command);
        }
        self.scenario += "\n[[step]]\n";
        self.set(&Setting::text("name", STEP));
        let Some(typed) = &transcript.failing else {
            return self.set_guessed(
                "run",
                &quoted(NO_COMMAND),
                "the report shows no command; put the one that fails here",
            );
        };
        transcript.guess.iter().for_each(|why| self.guess(why));
        let command = adapted(typed);
        if command != *typed {
            self.guess(match has_jars {
                true => "the reporter's class path was dropped, for the jars of `maven`",
                false => "the version is the one that the report gives",
            });
        }
        for file in transcript.missing_files().iter().take(5).filter(|_| transcript.repository.is_none()) {
            self.guess(&format!("the report does not show {file}; put it beside this file"));
        }
        self.run(&command);
        if clues.installs() {
            self.set_guessed("network", "true", "the command downloads something");
        }
        if let Some(words) = CONFLICTS.iter().find(|words| clues.installs() && clues.error.contains(*words)) {
            self.set_guessed("output_lacks", &quoted(words), "pip tells of this conflict, and still exits with 0");
        }
        if clues.has_cause("permission-denied") {
            self.set_guessed("user", "\"reporter\"", "root would have had the permission");
        }
        let built = releases::built(clues.text).join(",");
        if clues.vary == Vary::Source && clues.installs() && clues.stored.is_none() && !built.is_empty() {
            let why = "the reporter's pip found no wheel of these that it could use";
            self.set_guessed("env", &format!("{{ PIP_NO_BINARY = {} }}", quoted(&built)), why);
        }
        let home = clues.stored.filter(|facts| facts.python.as_ref().is_some_and(|python| python.error.is_some()));
        if let Some(home) = home
            .and_then(|facts| facts.variables.get("PYTHONHOME"))
            .filter(|home| is_plain(home.trim_start_matches('/'), "._/-"))
        {
            self.scenario += &format!("env = {{ PYTHONHOME = {} }}\n", quoted(home));
        }
    }
}
