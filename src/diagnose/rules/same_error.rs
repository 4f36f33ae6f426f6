//! Whether two logs show the same error: the same exception or message, about the same things.

use std::sync::LazyLock;

use regex::Regex;

use crate::diagnose::{Diagnosis, Evidence};

pub(super) const MAX_ERROR_CHARS: usize = 400;

pub(super) fn regex(source: &str) -> Regex {
    Regex::new(source).expect("the tests use every expression")
}

/// Lines that say that something else failed, and warnings.
static SAYS_NOTHING: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?i)subprocess-exited-with-error|metadata-generation-failed|legacy-install-failure|failed-wheel-build|Failed building wheel",
        r"|Could not build wheels|Failed to build|Command errored out|did not run successfully|non-zero exit status",
        r"|(?:failed|exited) with (?:exit|error) (?:code|status)|ld returned \d|make(?:\[\d+\])?: \*\*\* \[|Error compiling objects",
        r"|Error building extension|error originates from|Configuring incomplete|build stopped|Failed cleaning build",
        r"|compilation failed for|configuration failed for|Complete output from|for full command output|warning\b",
        r"|^\s*(?:except|raise|class|from|import) |ExceptionInInitializerError\s*$",
    ))
});
/// The forms of an error line, the most telling first. Of Python's and Java's, the last in a log is the one that counts.
static FORMS: LazyLock<[(Regex, bool); 5]> = LazyLock::new(|| {
    [
        (r"(?:\S:\d+(?::\d+)?:|\(\d+\):|^\s*\S+:) (?:fatal )?error(?: C\d+)?: .|fatal error: \S+\.h|nvcc fatal|undefined reference to|ld: cannot find", false),
        (r"Original error was: .|Caused by: \S", true),
        (r#"^(?:E |Exception in thread "[^"]*")?[^A-Za-z]*(?:[\w.]+\.)?(?:\w*(?:Error|Exception)|DistributionNotFound|\w*VersionConflict|InvalidVersion|ResolutionImpossible)(?::|\s*$)"#, true),
        (r"(?i)^\W*(?:fatal |CMake |configure: )?error(?: in | at |:|\[)|[a-z]Error: \S|command not found|: not found|No module named|error while loading shared", false),
        (r"Segmentation fault|Bus error|Illegal instruction|Aborted", true),
    ]
    .map(|(source, last)| (regex(source), last))
});
/// The words before an error that stands in a title or a sentence. One word alone is a compiler's place.
static AFTER_PROSE: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"^(\S+ .*?[ `"])(?:[\w.]*\w(?:Error|Exception): |fatal error: )"#));
/// Errors whose words are the same whatever they are about.
static NAMES_NOTHING: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^(?:SyntaxError: invalid syntax|AssertionError|IndexError: \w+ index out of range|\w+Error: 'NoneType' object is not \w+)$",
    )
});
/// What differs between two machines that have the same error, and what takes its place.
static INCIDENTAL: LazyLock<[(Regex, &str); 13]> = LazyLock::new(|| {
    [
        (r"\(from versions:.*|\.? Did you (?:mean|forget).*|\(most likely due to a circular import\)|\(consider renaming .*|\(from -r .*", ""),
        (r"^.*?([\w.+-]+): (?:command )?not found$", "$1 not found"),
        (r"(Python(?: is| version|:) [23]\.\d+)\.\d+", "$1"),
        (r"partially initialized |\(unknown location\)|\(core dumped\)", ""),
        (r"\((?:[A-Za-z]:|~)?[\\/][^()]*\)| from '/[^']*\.py'", ""),
        (r"(?:[A-Za-z]:)?[^\s'\x22`‘’“”(=\[]*[\\/]", ""),
        (r"\.cpython-\w+-[\w-]+\.so|\.abi3\.so", ".so"),
        (r":\d+(?::\d+)?:|\(\d+\):|\bline \d+", ":"),
        (r"0x[0-9a-f]+|\btmp[\w]{6,}|\bpip-[a-z-]+-\w{8}\b|\[Errno \d+\]", ""),
        (r"ModuleNotFoundError", "ImportError"),
        (r"\b(?:[a-z_]\w*\.)+([A-Z]\w*:)", "$1"),
        (r"\b(?:x86_64|aarch64)-[\w-]*?(gcc|g\+\+|cc|ld)\b", "$1"),
        (r"\bpython[\d.]+\b", "python"),
    ]
    .map(|(source, replacement)| (regex(source), replacement))
});

#[derive(Clone, Debug)]
pub struct Comparison {
    pub same: bool,
    pub reported: String,
    /// The log's own error.
    pub seen: String,
}

impl Comparison {
    pub fn side_by_side(&self) -> [String; 2] {
        let shown = |error: &str| {
            if error.is_empty() { "no error that can be told from others".to_owned() } else { error.to_owned() }
        };
        [format!("reported: {}", shown(&self.reported)), format!("this run: {}", shown(&self.seen))]
    }
}

/// `reported` is an error as [`principal_error`] gives it, or a longer text that holds one.
pub fn compare(reported: &str, log: &str) -> Comparison {
    let log = anstream::adapter::strip_str(log).to_string();
    let own = |text: &str| find(text, None).map(|error| error.text);
    let reported =
        own(reported).filter(|_| reported.trim().contains('\n')).unwrap_or_else(|| reported.trim().to_owned());
    let (wanted, lines): (_, Vec<&str>) = (words(&reported), log.lines().collect());
    let longest = wanted.iter().filter(|word| !word.ends_with("error")).max_by_key(|word| word.len());
    let is_it = |at: &usize| {
        let is_warning = lines[*at].to_lowercase().contains("warning") && !reported.to_lowercase().contains("warning");
        let text = joined(&lines, *at);
        longest.is_some_and(|word| text.to_lowercase().contains(word.trim_end_matches(".so")))
            && !is_warning
            && words(&text).windows(wanted.len()).any(|part| part == wanted)
    };
    // One plain word could be any error.
    let is_telling =
        !NAMES_NOTHING.is_match(&reported) && (wanted.len() > 1 || wanted.iter().any(|word| word.contains('-')));
    let same = (0..lines.len()).rfind(is_it).filter(|_| is_telling);
    let last = || lines.iter().rfind(|line| !line.trim().is_empty()).map(|line| clip(line));
    let seen = same.map(|at| clip(&joined(&lines, at))).or_else(|| own(&log)).or_else(last).unwrap_or_default();
    Comparison { same: same.is_some(), reported, seen }
}

/// The line that says what went wrong. `None` if the text has only lines that say that something did.
pub fn principal_error(text: &str, diagnosis: &Diagnosis) -> Option<Evidence> {
    telling_line(text, diagnosis).map(|error| Evidence { text: after_prose(&error.text).to_owned(), ..error })
}

pub(super) fn telling_line(text: &str, diagnosis: &Diagnosis) -> Option<Evidence> {
    let shown =
        diagnosis.findings.iter().map(|finding| &finding.evidence).find(|lines| lines.iter().any(|line| line.line > 0));
    let numbers: Vec<u64> = shown.into_iter().flatten().map(|line| line.line).collect();
    let first = || shown?.iter().find(|line| line.line > 0 && !SAYS_NOTHING.is_match(&line.text)).cloned();
    find(text, Some(&numbers)).or_else(first).or_else(|| find(text, None))
}

pub(super) fn is_error(line: &str) -> bool {
    FORMS.iter().any(|(form, _)| form.is_match(line))
}

pub(super) fn after_prose(line: &str) -> &str {
    let own_words = AFTER_PROSE.captures(line).filter(|found| !found[1].contains("rror"));
    own_words.map_or(line, |found| &line[found[1].len()..])
}

/// `among` has the numbers of the only lines to look at.
pub(super) fn find(text: &str, among: Option<&[u64]>) -> Option<Evidence> {
    let lines: Vec<&str> = text.lines().collect();
    let allowed = (0..lines.len()).filter(|at| among.is_none_or(|numbers| numbers.contains(&(*at as u64 + 1))));
    let candidates: Vec<usize> = allowed.filter(|at| lines[*at].len() < 4000).collect();
    FORMS.iter().find_map(|(form, takes_last)| {
        let mut found =
            candidates.iter().filter(|at| form.is_match(lines[**at]) && !SAYS_NOTHING.is_match(lines[**at]));
        let at = *if *takes_last { found.next_back() } else { found.next() }?;
        let text = clip(&joined(&lines, at));
        // A shell puts its own name and the process's number before a signal's name, and the command after it.
        let signal =
            FORMS[4].0.find(&text).map(|signal| signal.as_str().to_owned()).filter(|_| std::ptr::eq(form, &FORMS[4].0));
        Some(Evidence { line: at as u64 + 1, text: signal.unwrap_or(text) })
    })
}

/// A line that ends with a colon has its message on the next. One that names nothing is told by the code that raised it.
pub(super) fn joined(lines: &[&str], at: usize) -> String {
    let plain = |line| str::trim(line).trim_start_matches(['>', '│', '`', '#', ' ']).trim_end_matches('`');
    let line = plain(lines[at]);
    if NAMES_NOTHING.is_match(line) {
        let mut above = lines[..at]
            .iter()
            .rev()
            .take(6)
            .map(|line| plain(line))
            .filter(|line| line.contains(char::is_alphanumeric));
        if let (Some(code), true) = (above.next(), above.next().is_some_and(|frame| frame.starts_with("File \""))) {
            return format!("{line}, at {code}");
        }
    }
    match lines[at + 1..].iter().take(3).find(|next| !next.trim().is_empty()).filter(|_| line.ends_with(':')) {
        Some(next) => format!("{line} {}", next.trim_matches(['`', ' '])),
        None => line.to_owned(),
    }
}

/// At a word's end, since half a word would match nothing.
fn clip(line: &str) -> String {
    let line = line.trim();
    match line.char_indices().nth(MAX_ERROR_CHARS) {
        Some((end, _)) => line[..end].rsplit_once(' ').map_or(&line[..end], |(whole, _)| whole).to_owned(),
        None => line.to_owned(),
    }
}

pub(super) fn words(error: &str) -> Vec<String> {
    let plain =
        INCIDENTAL.iter().fold(error.to_owned(), |text, (regex, with)| regex.replace_all(&text, *with).into_owned());
    let words = plain.split(|letter: char| !letter.is_alphanumeric() && !"._-+".contains(letter));
    let words = words.map(|word| word.trim_matches(['.', '-']).to_lowercase()).filter(|word| !word.is_empty());
    // pip has not always put `ERROR:` before its errors, nor pytest `E`.
    words.skip_while(|word| word == "error" || word == "e").collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn machines_may_differ_and_things_may_not() {
        let name =
            "ImportError: cannot import name 'a' from 'b' (/home/ann/v/lib/python3.8/site-packages/b/__init__.py)";
        let symbol = "ImportError: /home/ann/x/_C.cpython-38-x86_64-linux-gnu.so: undefined symbol: _ZN2at1fE";
        let header = "src/a.c:12:10: fatal error: zlib.h: No such file or directory";
        for (reported, log, same) in [
            (
                name,
                "ImportError: cannot import name 'a' from 'b' (/opt/conda/lib/python3.9/site-packages/b/__init__.py)",
                true,
            ),
            (name, "ImportError: cannot import name 'c' from 'b' (/opt/b/__init__.py)", false),
            (symbol, "ImportError: /opt/x/_C.cpython-311-x86_64-linux-gnu.so: undefined symbol: _ZN2at1fE", true),
            (symbol, "ImportError: /opt/x/_C.cpython-311-x86_64-linux-gnu.so: undefined symbol: _ZN2at1gE", false),
            (
                header,
                "      /tmp/pip-install-ab12cd34/src/a.c:14:1: fatal error: zlib.h: No such file or directory",
                true,
            ),
            (header, "src/a.c:12:10: fatal error: png.h: No such file or directory", false),
            ("ImportError: No module named torch", "ModuleNotFoundError: No module named 'torch'", true),
            (
                "ModuleNotFoundError: No module named 'torch'",
                "ModuleNotFoundError: No module named 'torch._six'",
                false,
            ),
            ("No module named 'x'", "UserWarning: No module named 'x'\nKeyError: 3", false),
            ("AssertionError", "AssertionError", false),
            ("Bus error", "bash: line 1:  7 Bus error     (core dumped) python a.py", true),
            ("error: externally-managed-environment", "error: externally-managed-environment", true),
            ("sudo: cmake: command not found", "/bin/sh: 1: cmake: not found", true),
            ("sudo: cmake: command not found", "/bin/sh: 1: make: not found", false),
            ("a requires a different Python: 3.6.9 not in", "a requires a different Python: 3.6.15 not in", true),
            ("a requires a different Python: 3.6.9 not in", "a requires a different Python: 3.7.9 not in", false),
            ("", "", false),
        ] {
            assert_eq!(compare(reported, log).same, same, "{reported} against {log}");
        }
    }

    #[test]
    fn an_error_that_names_nothing_is_told_by_its_code() {
        let at = |code: &str| format!("  File \"a.py\", line 1\n    {code}\n       ^\nSyntaxError: invalid syntax");
        assert!(compare(&at("print 'a'"), &at("print 'a'")).same);
        assert!(!compare(&at("print 'a'"), &at("def f(a: str):")).same);
        assert!(!compare("SyntaxError: invalid syntax", &at("print 'a'")).same);
    }

    #[test]
    fn wrappers_are_nobodys_error() {
        let wrapped = "error: subprocess-exited-with-error\n  KeyError: 'CC'\nERROR: Failed building wheel for x";
        let error = |text| principal_error(text, &Diagnosis::default()).map(|error| error.text);
        assert_eq!(error(wrapped).as_deref(), Some("KeyError: 'CC'"));
        assert_eq!(
            error("Python 3.11: fatal error: a.h: No such file").as_deref(),
            Some("fatal error: a.h: No such file")
        );
        assert_eq!(error("a.c:1:2: fatal error: a.h: gone").as_deref(), Some("a.c:1:2: fatal error: a.h: gone"));
        assert_eq!(error("ERROR: Failed building wheel for x"), None);
        let other = compare(wrapped, &wrapped.replace("KeyError: 'CC'", "OSError: no nvcc"));
        assert_eq!(other.side_by_side(), ["reported: KeyError: 'CC'", "this run: OSError: no nvcc"]);
    }
}
