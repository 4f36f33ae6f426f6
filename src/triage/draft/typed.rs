//! Finds the commands in a report, and makes each fit to run in a cell.

use std::sync::LazyLock;

use regex::Regex;

use crate::log::mask;

const MAX_COMMAND_BYTES: usize = 4000;

pub fn regex(source: &str) -> Regex {
    Regex::new(source).expect("the tests use every expression")
}

pub static PROMPT: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"^(?:> )?\s*`?(?:\([\w.-]+\) ?)*(?:\[?[\w.-]+@[\w.-]+[: ][^$#%]*[$#%] ?|(?:(?:[\w.-]+:)?(?:~[\w/.-]* ?|/[\w/.-]* ?)|\[[^\]]{1,60}\]|(?:ba)?sh-[\d.]+)[$#] |➜ +\S+ (?:git:\S+ )?(?:✗ )?|[$❯] |(?:PS )?[A-Z]:\\[^>]*> ?)",
        r"\s*(?<command>[^\s`][^`]*)",
    ))
});
/// A command with no prompt: on a line of its own, between quotes, or in a notebook or a Dockerfile.
static BARE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?:^[\s>]*(?:[-*#%!+]|&&|(?:.{0,40}\s)?RUN|\d+\.|Run:?)?\s*|(?<quote>[`'\x22])[!$]? ?)(?<command>(?:sudo (?:-\w )?)?(?:env )?(?:[A-Z_]+=\S* )*(?:[\w./-]*/bin/)?",
        r"(?:(?:uv )?pip[\d.]* (?:--?[a-z-]+ )*(?:install|wheel) |(?:pipenv install|pipx install|poetry add|uv add) [A-Za-z]|python[\d.]* (?:-[cm] |\S+\.py\b)|nvcc -|cmake [-.]|mvn [a-z-]|java (?:-|\S+\.java\b)",
        r"|Rscript |R CMD |git (?:clone|checkout) |apt(?:-get)? (?:-y )?install |(?:conda|mamba) (?:install|create) |(?:cd|mkdir) \S+(?:$| &&)|make(?:$| -j)).*)",
    ))
});
/// The same in the middle of a sentence, where only one package can be told from the words after it.
static IN_PROSE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"[\s(](?<command>(?:pip[\d.]*) install (?:(?:-U|--upgrade|--user) )?[A-Za-z][\w.\[\]=-]*[\w\]])")
});
static R_CALL: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(?:^>? ?|`)(?<call>(?:install\.packages|library)\(["']?[A-Za-z][\w.]*["']?)[,)]"#));
/// A tool's own mention of a command, which the reporter did not type.
static NOT_TYPED: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)egg_info|did not run|^\W*command\b.*failed|to update, run|consider upgrading|^\s*Running (?:command|setup)",
    )
});
/// The same, where it stands before the command.
static TOOLS_LABEL: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)(?:error|hint|warning|notice)[:\]] "));
/// Words that go on with a sentence, and so end a command that has no quotes.
static PROSE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?i)(?:[,:?!]|\w\.)\s|[,:?!]$|\s\.\.\.|\s(?:a|after|all|and|an|are|as|but|by|can|cannot|command|did|does|doesn|errors?|fail\w*|for|from",
        r"|gives?|has|i|in|is|isn|issues?|it|not|of|on|or|problems?|results|returns|that|the|then|throws|to|under|using|via|was|when|which",
        r"|will|with|without|won|works?)(?:$|[\s,.:;'’!?])",
    ))
});
static CURE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)\b(?:works?|worked|fine|fix(?:ed|es)?|solution|(?:re)?solve[ds]|work-?around|is gone|needed to)\b")
});
static NO_CURE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)n['’]t\b|\b(?:not|no|fail\w*|but|still|how)\b"));
/// The reporter's own spelling of a program that a cell has under its plain name.
static SPELLINGS: LazyLock<[(Regex, &str); 2]> = LazyLock::new(|| {
    [
        (regex(r"(^|&& )sudo (?:-[EH] )*"), "$1"),
        (regex(r#"(^|[ '"])(?:[\w~./-]*/bin/(python|pip)[\d.]*|(python|pip)[23]\.\d+)( |$)"#), "$1$2$3$4"),
    ]
});

pub struct Typed {
    pub line: usize,
    pub command: String,
    pub has_prompt: bool,
}

/// Whether the reporter speaks of what works, and so not of what they did before the failure.
pub fn tells_of_a_cure(line: &str) -> bool {
    CURE.is_match(line) && !NO_CURE.is_match(line)
}

/// In the report's order.
pub fn commands(lines: &[&str]) -> Vec<Typed> {
    let at_line = |(line, text): (usize, &&str)| {
        let prompted = PROMPT.captures(text).map(|found| found["command"].to_owned());
        let has_prompt = prompted.is_some();
        let mut command = prompted.or_else(|| bare(text))?.trim_end().to_owned();
        for next in &lines[line + 1..] {
            let Some(start) = command.strip_suffix('\\').filter(|_| command.len() < MAX_COMMAND_BYTES) else { break };
            command = format!("{} {}", start.trim_end(), next.trim_start_matches("> ").trim());
        }
        Some(Typed { line, command: tidy(&command)?, has_prompt })
    };
    lines.iter().enumerate().filter(|(_, text)| text.len() <= MAX_COMMAND_BYTES).filter_map(at_line).collect()
}

fn bare(line: &str) -> Option<String> {
    if let Some(found) = R_CALL.captures(line) {
        let call = found["call"].replace('\'', "\"");
        let mirror = if call.starts_with("install") { ", repos = \"https://cloud.r-project.org\"" } else { "" };
        // A failed install is only a warning to R.
        return Some(format!("Rscript -e 'options(warn = 2); {call}{mirror})'"));
    }
    let found = BARE.captures(line).or_else(|| IN_PROSE.captures(line))?;
    let command = match found.name("quote") {
        Some(quote) => found["command"].split(quote.as_str()).next()?,
        None => found["command"].split(['`', '#']).next()?,
    };
    let is_sentence = line.trim() != command.trim() && tells_of_a_cure(&line.replace(command, ""));
    let is_a_tools = NOT_TYPED.is_match(line) || TOOLS_LABEL.is_match(&line[..found.name("command")?.start()]);
    (!is_a_tools && !is_sentence).then(|| without_prose(command)).flatten().map(String::from)
}

/// `None` if an install is left with nothing to install.
fn without_prose(command: &str) -> Option<&str> {
    let Some(start) = command.find(" install ").map(|at| at + " install".len()) else { return Some(command) };
    let end = PROSE.find_at(command, start).map_or(command.len(), |prose| {
        prose.start() + usize::from(prose.as_str().starts_with(|first: char| first.is_ascii_alphanumeric()))
    });
    command[start..end].split_whitespace().any(|word| !word.starts_with('-')).then(|| &command[..end])
}

/// Steps run as root, and a draft may be committed, so `sudo` and secrets go.
pub fn tidy(command: &str) -> Option<String> {
    let plain = |text: String, (regex, with): &(Regex, &str)| regex.replace_all(&text, *with).into_owned();
    (command.len() <= MAX_COMMAND_BYTES).then(|| mask(&SPELLINGS.iter().fold(command.trim().to_owned(), plain)))
}
