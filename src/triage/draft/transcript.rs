//! What the reporter did: the command that failed, and what the earlier ones prepared for it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::program;
use super::typed::{self, Typed, regex};

const SOURCE_ENDINGS: [&str; 9] = [".py", ".java", ".cu", ".cpp", ".cc", ".c", ".R", ".sh", ".txt"];
const MAX_LINES_BETWEEN_STEPS: usize = 25;
const PROGRAM_FILE: &str = "reported.py";

/// Commands that only show something, or that make an environment which the cell already is.
static IDLE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"^(?:cat|head|ls|type|which|uname|lsb_release|nvidia-smi|pwd|echo|source|workon|virtualenv|deactivate)\b|^\. ",
        r"|^\S+ (?:--?version|-V)$|\b(?:pip3?|conda) (?:list|freeze|show|info|check|activate)\b|collect_env|dependency:(?:tree|list)",
        r"|-m (?:venv|virtualenv)\b|^uv venv|^apt(?:-get)? up|^env(?:$| \|)",
    ))
});
/// Commands whose results a later one may need.
static PREPARES: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^(?:(?:javac|jar|gcc|g\+\+|cc|c\+\+|clang|clang\+\+|nvcc|make|cmake|mvn|mkdir) |make$)|\bpip3? (?:un)?install |setup\.py |install\.packages",
    )
});
static INSTALL: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\bpip3? install (?<what>.*)|setup\.py (?:install|develop|build)"));
static NEEDS_SOURCE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"setup\.py |install .*(?:-r |-e ['"]?\.)|install (?:.* )?['"]?\.(?:$|[ \[/])|^cmake |^make\b"#)
});
/// What pip says of a package that it was asked for. Of a dependency, it goes on to say `(from …)`.
static COLLECTING: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^\s*Collecting (?<requirement>[A-Za-z0-9][\w.-]*(?:==\d[\w.]*)?)\s*$"));
/// How the rest of pip's output names the package that it stopped at.
static FAILED_ON: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?:[Bb]uilding wheel for |setup\.py (?:install|bdist_wheel) for |No matching distribution found for |/pip-install-\w+/)",
        r"(?<requirement>[A-Za-z0-9][\w.-]*?(?:==\d[\w.]*)?)(?:_[0-9a-f]{32})?(?:[ /]|$)",
    ))
});
/// These install into a project that the report does not show, and their builds fail as pip's do.
static OTHER_INSTALLER: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(?:pipenv install|pipx install|poetry add|uv add)(?: -\S+)*(?<what>(?: [^-\s]\S*)+).*"));
static REPOSITORY: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(?:https://|git@)(?<host>\w[\w.-]+)[/:](?<path>\w[\w./-]*?)(?:\.git)?/?$"));

#[derive(Clone, Debug, Default)]
pub struct Transcript {
    /// `None` if the report shows none.
    pub failing: Option<String>,
    /// How the failing command was arrived at, unless it simply stood after a prompt.
    pub guess: Option<&'static str>,
    /// Earlier commands that it may depend on.
    pub before: Vec<String>,
    pub files: BTreeMap<String, String>,
    /// Names and match specs that the reporter installed.
    pub apt: Vec<String>,
    pub conda: Vec<String>,
    /// An https address.
    pub repository: Option<String>,
    pub reference: Option<String>,
    /// The last part of the address of the repository that the report was sent to, in lower case.
    pub project: Option<String>,
    /// `export` and `cd`, which each later command is run after.
    context: Vec<String>,
}

impl Transcript {
    /// `error` is the index of the line on which the failure shows. `home` is the repository that the report was sent to.
    pub fn read(lines: &[&str], error: usize, home: Option<&str>) -> Self {
        let (above, typed) = (&lines[..error.min(lines.len())], typed::commands(lines));
        let project = home.and_then(|address| address.rsplit('/').next()).map(str::to_lowercase);
        let mut transcript = Self { files: program::shown_files(lines, &typed), project, ..Self::default() };
        let acts = |typed: &&Typed| parts(&typed.command).any(|part| !IDLE.is_match(part));
        let is_work =
            |typed: &&Typed| acts(typed) && parts(&typed.command).any(|part| !Self::default().take_setting(part));
        let earlier = || typed.iter().filter(is_work).filter(|typed| typed.line < error);
        // A title or a form may give the error before the steps. Commands further on are later attempts.
        let steps: Vec<&Typed> = typed.iter().filter(is_work).collect();
        let steps = steps.chunk_by(|one, next| next.line - one.line <= MAX_LINES_BETWEEN_STEPS).next();
        let last = earlier()
            .rfind(|typed| typed.has_prompt)
            .or(earlier().next_back())
            .or(steps.and_then(|steps| steps.last().copied()));
        let until = last.map_or(error, |last| last.line);
        let prior = typed.iter().filter(|typed| typed.line < until).flat_map(|typed| parts(&typed.command));
        for part in prior.filter(|part| !IDLE.is_match(part)) {
            let is_repeated = last.is_some_and(|last| is_same_work(part, &last.command));
            if !transcript.take_setting(part) && PREPARES.is_match(part) && !is_repeated {
                transcript.before.push(transcript.in_context(part));
            }
        }
        transcript.before.dedup();
        match last {
            Some(last) => transcript.take_failing(last),
            None => transcript.take_collected(lines, above),
        }
        let error_line = lines.get(error).unwrap_or(&"").trim();
        let since = &above[last.map_or(0, |last| last.line).min(above.len())..];
        let has_installed = transcript
            .failing
            .as_ref()
            .is_some_and(|command| INSTALL.is_match(command) && !command.contains("python -c"));
        if has_installed && program::ran_after_install(since, error_line) {
            let install = transcript.failing.take();
            transcript.take_program(lines, above, error_line);
            match transcript.failing {
                Some(_) => transcript.before.extend(install),
                None => transcript.failing = install,
            }
        } else {
            transcript.take_program(lines, above, error_line);
        }
        transcript.take_source(home);
        transcript
    }

    fn take_failing(&mut self, last: &Typed) {
        let work: Vec<&str> = parts(&last.command)
            .filter(|part| !IDLE.is_match(part))
            .skip_while(|part| self.take_setting(part))
            .collect();
        self.failing = Some(self.in_context(&work.join(" && ")));
        self.guess =
            (!last.has_prompt).then_some("the report has no prompt, and this is the command nearest to the error");
        if let Some(other) = OTHER_INSTALLER.captures(&work.join(" && ")) {
            let isolates = if other[0].starts_with("pip") { "" } else { " --use-pep517" };
            self.failing = Some(self.in_context(&format!("pip install{isolates}{}", &other["what"])));
            self.guess = Some("pip stands in for the reporter's installer, which needs a project");
        }
    }

    fn take_collected(&mut self, lines: &[&str], above: &[&str]) {
        let named = |regex: &Regex, lines: &[&str]| {
            Some(lines.iter().find_map(|line| regex.captures(line))?["requirement"].to_owned())
        };
        if let Some(requirement) = named(&COLLECTING, above).or_else(|| named(&FAILED_ON, lines)) {
            self.failing = Some(format!("pip install {requirement}"));
            self.guess = Some("the report shows no command, and this is what pip was installing");
        }
    }

    fn in_context(&self, command: &str) -> String {
        self.context.iter().map(String::as_str).chain([command]).collect::<Vec<_>>().join("\n")
    }

    /// Takes a command that becomes a part of the scenario, and is not run as it stands.
    fn take_setting(&mut self, command: &str) -> bool {
        let words = shlex::split(command).unwrap_or_default();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let valued = ["-n", "--name", "-c", "--channel", "-p", "--prefix", "-b", "--branch", "--depth", "--file"];
        let operands = |from: usize| {
            let plain =
                (from..words.len()).filter(|at| !words[*at].starts_with('-') && !valued.contains(&words[at - 1]));
            plain.map(|at| words[at]).filter(|word| *word != "install").map(String::from).collect::<Vec<_>>()
        };
        match words[..] {
            ["export", ..] => self.context.push(command.to_owned()),
            ["cd", folder] => {
                let is_clone = self.repository.as_ref().is_some_and(|url| url.ends_with(folder.trim_end_matches('/')));
                let is_made = self.before.iter().any(|earlier| earlier.contains("mkdir ") && earlier.ends_with(folder));
                let is_in_source = self.repository.is_some() && !is_clone && !folder.starts_with(['/', '~', '$']);
                self.context.extend((is_made || is_in_source).then(|| command.to_owned()));
            }
            ["apt" | "apt-get", ..] if words.contains(&"install") => self.apt.extend(operands(1)),
            ["conda" | "mamba", "install" | "create", ..] => self.conda.extend(operands(2)),
            ["git", "clone", ..] => {
                let address = operands(2).into_iter().next().unwrap_or_default();
                self.repository =
                    REPOSITORY.captures(&address).map(|found| format!("https://{}/{}", &found["host"], &found["path"]));
                self.reference =
                    words.windows(2).find(|pair| ["-b", "--branch"].contains(&pair[0])).map(|pair| pair[1].to_owned());
            }
            ["git", "checkout", reference] => self.reference = Some(reference.to_owned()),
            ["git", "submodule" | "pull", ..] => {}
            _ => return false,
        }
        true
    }

    /// Finds the Python code that failed, where the command does not hold it.
    fn take_program(&mut self, lines: &[&str], above: &[&str], error: &str) {
        if let [name] = self.missing_files()[..]
            && let Some(name) = program::file_name(name).filter(|name| name != "setup.py")
            && let Some(block) = program::only_block(lines, &name.rsplit('.').next().unwrap_or_default().to_lowercase())
        {
            self.files.insert(name, block);
            self.guess = Some("the report's only block of code was taken for the file that this names");
        }
        let command = self.failing.as_deref().and_then(|command| command.lines().next_back());
        let is_python = |command: &str| ["python", "ipython", "jupyter"].iter().any(|name| command.starts_with(name));
        let lacks_code =
            |command: &str| !command.contains(' ') || !self.missing_files().is_empty() && self.repository.is_none();
        if command.is_some_and(|command| !is_python(command) || !lacks_code(command) || command.contains("setup.py")) {
            return;
        }
        if let Some((name, code)) =
            program::shadowing_file(above, error).filter(|file| !self.files.contains_key(&file.0))
        {
            self.failing = Some(format!("python {name}"));
            self.guess = Some("the traceback shows one line of this file, which has the name of a package");
            return drop(self.files.insert(name, code));
        }
        // Where only the title has the error, the traceback comes after it.
        let above = if above.is_empty() { lines } else { above };
        let whole = || program::session(above).or_else(|| program::only_block(lines, "py"));
        if let Some(code) = whole().filter(|_| !program::fails_on_import(above)) {
            self.files.insert(PROGRAM_FILE.to_owned(), code);
            self.failing = Some(format!("python {PROGRAM_FILE}"));
            self.guess = Some("the report's code was taken for the program that failed");
        } else if let Some(import) =
            program::failing_import(above).or_else(|| program::implied_import(lines, error, self.project.as_deref()))
        {
            self.failing = Some(format!("python -c '{import}'"));
            self.guess = Some("the report does not show the program, so this is the import that failed in it");
        }
    }

    /// A command that builds "here" ran in the repository that the report was sent to, unless it names another.
    fn take_source(&mut self, home: Option<&str>) {
        let files = &self.files;
        let needs_source = |command: &String| {
            command.lines().any(|line| NEEDS_SOURCE.is_match(line)) && !files.keys().any(|file| command.contains(file))
        };
        if self.repository.is_none() && self.failing.iter().chain(&self.before).any(needs_source) {
            self.repository = home.map(String::from);
        }
        if self.repository.is_none() {
            self.before.retain(|command| !needs_source(command) || !INSTALL.is_match(command));
        }
    }

    /// Every word of the commands and of the program's imports, in lower case.
    pub fn words(&self) -> Vec<String> {
        let is_part = |letter: char| letter.is_ascii_alphanumeric() || "+_-".contains(letter);
        let code = self.files.values().flat_map(|text| text.lines()).filter(|line| line.contains("import "));
        let commands = self.failing.iter().chain(&self.before).map(String::as_str).chain(code);
        commands.flat_map(|command| command.split(|letter| !is_part(letter))).map(str::to_lowercase).collect()
    }

    /// Source files that the failing command names and the report does not show.
    pub fn missing_files(&self) -> Vec<&str> {
        let words = self.failing.iter().flat_map(|command| command.split_whitespace());
        let sources = words.filter(|word| SOURCE_ENDINGS.iter().any(|ending| word.ends_with(ending)));
        sources.filter(|name| !self.files.contains_key(name.trim_start_matches("./"))).collect()
    }
}

fn parts(command: &str) -> impl Iterator<Item = &str> {
    // Inside quotes, `&&` belongs to another shell.
    let separator = if command.contains(" -c ") { "\n" } else { " && " };
    command.split(separator).map(str::trim)
}

/// A reporter often gives the failing command twice, in words and in the log, and spelt differently.
fn is_same_work(one: &str, other: &str) -> bool {
    let installed = |command: &str| -> Option<Vec<String>> {
        let what = INSTALL.captures(command)?.name("what")?.as_str().split_whitespace();
        Some(
            what.filter(|word| !word.starts_with('-'))
                .map(|word| crate::packages::pip_name(word.trim_matches(['"', '\''])))
                .collect(),
        )
    };
    one == other
        || installed(one).zip(installed(other)).is_some_and(|(one, other)| one.iter().any(|name| other.contains(name)))
}

#[cfg(test)]
mod tests {
    use super::Transcript;

    fn read(report: &str) -> Transcript {
        let lines: Vec<&str> = report.lines().collect();
        Transcript::read(&lines, lines.iter().position(|line| line.contains("ERROR")).unwrap(), None)
    }

    #[test]
    fn the_failing_command_is_found_however_it_is_shown() {
        let traceback = "Traceback (most recent call last):\n  File \"a.py\", line 1\n    import cv2 as cv\nERROR";
        let build = "Traceback (most recent call last):\n  File \"/tmp/x/setup.py\", line 1\n    import torch\nERROR";
        for (report, expected) in [
            ("$ make\n$ nvcc --version\nERROR\n$ make clean", Some("make")),
            ("(env) ann@box:~/x$ sudo pip install \\\n>  six\nERROR", Some("pip install six")),
            ("[root@box x]# export A=1\n[root@box x]# ./run\nERROR", Some("export A=1\n./run")),
            ("PS C:\\Users\\ann> pip install six\nERROR", Some("pip install six")),
            ("I ran `pip install six` and got\nERROR", Some("pip install six")),
            ("When I do pip install six it stops\nERROR", Some("pip install six")),
            ("ERROR\nTo reproduce:\n!pip3.8 install six", Some("pip install six")),
            ("$ /home/ann/v/bin/python3 -m pip install six\nERROR", Some("python -m pip install six")),
            (&format!("$ python a.py\n{traceback}"), Some("python -c 'import cv2'")),
            (&format!("$ pip install opencv-python\n{traceback}"), Some("python -c 'import cv2'")),
            (">>> import torch\nTraceback (most recent call last):\nERROR", Some("python -c 'import torch'")),
            (">>> import torch\n>>> torch.f()\nTraceback (most recent call last):\nERROR", Some("python reported.py")),
            (&format!("```python\nimport cv2\n```\n$ python a.py\n{traceback}"), Some("python a.py")),
            (&format!("Collecting apex==0.1\nCollecting six (from apex)\n{build}"), Some("pip install apex==0.1")),
            ("  File \"a.py\", line 1\n    from jax import numpy\nERROR", Some("python -c 'from jax import numpy'")),
            ("> library(mxnet)\nERROR", Some("Rscript -e 'options(warn = 2); library(mxnet)'")),
            (
                "ERROR in the title\n$ pip install -U pip\n$ env CC=gcc pip install six",
                Some("env CC=gcc pip install six"),
            ),
            ("a.c: ERROR\n  Failed building wheel for py-rle", Some("pip install py-rle")),
            (&format!("/tmp/pip-install-a1/six_{}/a.c: ERROR", "0f".repeat(16)), Some("pip install six")),
            ("[ann ~]$ ./run\nERROR", Some("./run")),
            ("Step 7/13 : RUN pip install six attrs\nERROR", Some("pip install six attrs")),
            ("/ # ./run\nERROR", Some("./run")),
            ("pip install six is failed, why?\nERROR", Some("pip install six")),
            ("pip install fails on Linux\npip install gives this\nERROR", None),
            ("I ran \"sudo pip install six\", and got \"KeyError: 3\"\nERROR", Some("pip install six")),
            ("I ran `pip install six`.\n`pip install six==1.0` works.\nERROR", Some("pip install six")),
            ("$ poetry add six --group dev\nERROR", Some("pip install --use-pep517 six")),
            ("I cannot import six any more.\nImportError: ERROR in six", Some("python -c 'import six'")),
            ("OSError: /v/site-packages/acme/lib/a.so: ERROR", Some("python -c 'import acme'")),
            (
                "Traceback (most recent call last):\n  File \"a.py\", line 1\n    import mine\n  File \"mine.py\", line 1\n    \
                 from acme import b\n  File \"/v/site-packages/acme/b.py\", line 1\n    import c\nERROR",
                Some("python -c 'from acme import b'"),
            ),
            (
                "Traceback (most recent call last):\n  File \"/home/a/six.py\", line 2, in <module>\n    six.b()\nERROR: module 'six'",
                Some("python six.py"),
            ),
            ("python is slow, and it costs $ 5\nERROR", None),
        ] {
            assert_eq!(read(report).failing.as_deref(), expected, "{report}");
        }
    }

    #[test]
    fn earlier_commands_become_parts_of_the_scenario() {
        let transcript = read(
            "$ sudo apt-get install -y libhdf5-dev\n$ conda create -n x python=3.8 cmake\n$ pip install numpy\n\
             $ git clone -b v1.2 git@example.org:acme/net.git && cd net\n$ mkdir build && cd build\n$ cmake ..\nERROR",
        );
        assert_eq!(
            (transcript.apt, transcript.conda),
            (vec!["libhdf5-dev".into()], vec!["python=3.8".into(), "cmake".into()])
        );
        assert_eq!(transcript.repository.as_deref(), Some("https://example.org/acme/net"));
        assert_eq!(transcript.reference.as_deref(), Some("v1.2"));
        assert_eq!(transcript.before, ["pip install numpy", "mkdir build"]);
        assert_eq!(transcript.failing.as_deref(), Some("cd build\ncmake .."));
    }

    #[test]
    fn only_plainly_named_files_are_taken() {
        let names = ["a.c", "../a.c", "/etc/passwd", ".bashrc", "x/a.c", "Scenario.toml"];
        let report = names.map(|name| format!("$ cat {name}\ntext\n")).concat() + "$ javac A.java\n$ cc a.c\nERROR";
        let transcript = read(&report);
        assert_eq!(transcript.files, [("a.c".to_owned(), "text\n".to_owned())].into());
        assert_eq!(transcript.before, ["javac A.java"]);
    }
}
