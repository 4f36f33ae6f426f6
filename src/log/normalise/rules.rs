//! The replacements, in the order in which they apply. `tests/normalise/` has samples of each.

use std::borrow::Cow;

use super::pattern::Pattern;

pub struct Rule {
    pub pattern: Pattern,
    replace: &'static str,
}

impl Rule {
    pub fn apply(&self, text: Vec<u8>) -> Vec<u8> {
        if self.pattern.could_match(&text)
            && let Cow::Owned(changed) = self.pattern.regex().replace_all(&text, self.replace.as_bytes())
        {
            return changed;
        }
        text
    }
}

const fn rule(needles: &'static [&'static str], pattern: &'static str, replace: &'static str) -> Rule {
    Rule { pattern: Pattern::new(needles, pattern), replace }
}

/// Lines that only say how far something has got.
static PROGRESS: [Rule; 9] = [
    rule(&["━", "█"], r"^.*(?:━━━|█).*\d(?:%|/\d| ?[kKMG]i?B).*\n", ""),
    rule(&["%|"], r"^.*\d%\|.*\|.*\n", ""),
    rule(&["=>", "==]", "##"], r"^.*(?:\d% *\[[=> ]+\]|\[[=>#. ]{8,}\] +\d+%|#{8,} +[\d.]+%).*\n", ""),
    rule(&["Progress ("], r"^Progress \(\d+\).*\n", ""),
    rule(&[" from "], r"^(?:\[INFO\] )?Download(?:ing|ed) from [\w.-]+: \w+://.*\n", ""),
    rule(&["(Reading database"], r"^\(Reading database \.\.\..*\n", ""),
    rule(
        &["Looking in ", "[notice]"],
        r"^ *(?:Looking in (?:indexes|links): |\[notice\] (?:A new release|To update)).*\n",
        "",
    ),
    rule(&["still running..."], r"^.*: still running\.\.\.\n", ""),
    rule(&["unfinished jobs"], r"^ *g?make(?:\[\d+\])?: \*\*\* Waiting for unfinished jobs.*\n", ""),
];

static TEMPORARY_PATHS: [Rule; 9] = [
    rule(&["pip-"], r"(pip-[a-z-]+-\[RANDOM\][/\\][\w.-]+_)[0-9a-f]{32}\b", "${1}[RANDOM]"),
    rule(
        &["pip-"],
        r"([/\\]pip-(?:install|build-env|build-tracker|build|req-build|req-tracker|wheel|unpack|download|target|record|metadata|modern-metadata|ephem-wheel-cache|pip-egg-info|egg-info|uninstall|standalone-pip)-)[a-z0-9_]{8}\b",
        "${1}[RANDOM]",
    ),
    rule(&["tmp/cc"], r"(tmp/cc)[A-Za-z0-9]{6}\.", "${1}[RANDOM]."),
    rule(&["tmpxft_"], r"tmpxft_[0-9a-f]{8}_[0-9a-f]{8}(?:-\d+)?", "tmpxft_[RANDOM]"),
    rule(&["/tmp/", " in "], r"((?:/tmp/| in )[\w.+-]+-)[0-9a-f]{6}(\.(?:o|s|bc|cubin))\b", "${1}[RANDOM]${2}"),
    rule(&["Rtmp", "R.INSTALL"], r"\b(Rtmp|R\.INSTALL)[A-Za-z0-9]{6,}", "${1}[RANDOM]"),
    rule(&["/tmp", r"\tmp", "/.tmp"], r"([/\\]\.?tmp[.-]?)(?:[A-Za-z0-9]{10}|[a-z0-9_]{8})\b", "${1}[RANDOM]"),
    rule(&["cmTC_", "TryCompile-"], r"\b(cmTC_|TryCompile-)[A-Za-z0-9]{5,6}\b", "${1}[RANDOM]"),
    rule(&["/tmp/"], r"(/tmp/[\w.-]*?)\d{15,}", "${1}[RANDOM]"),
];

/// Links to documentation stay, since they are part of a message.
static MIRRORS: [Rule; 9] = [
    // A mirror may leave out yanked releases, and what each one requires. pip then does not print these notes.
    rule(
        &["Ignored the following "],
        r"^ *ERROR: Ignored the following (?:yanked versions|versions that require a).*\n",
        "",
    ),
    rule(&["(from versions: "], r"\(from versions: \d[^)\n]*\)", "(from versions: [VERSIONS])"),
    rule(
        &["://"],
        r#"\b(?:https?|ftp)://[^\s'"()<>]+/([^\s/'"()<>]+\.(?:whl|metadata|tar\.\w+|tgz|zip|conda|deb|jar|pom)|repodata\.json[.\w]*)\b(?:#\w+=\w+)?"#,
        "[MIRROR]/$1",
    ),
    rule(&["://"], r#"\bhttps?://[^\s'"()<>]+/(simple|conda-forge|maven2|dists|src/contrib)\b"#, "[MIRROR]/$1"),
    rule(&["://"], r"^(Get|Hit|Ign|Err):\d+ \w+://\S+", "$1 [MIRROR]"),
    rule(&["(http"], r"\b((?:from/to|in|from) [\w.-]+) \(https?://[^\s)]+\)", "$1 ([MIRROR])"),
    rule(&["(host='"], r"\(host='[^'\n]*', port=\d+\)", "([MIRROR])"),
    rule(&["[IP: "], r" \[IP: [^\]\n]+\]", ""),
    // Whether pip had a file already depends on earlier runs.
    rule(
        &["Using cached ", "Downloading [MIRROR]"],
        r"^( *)(?:Using cached |Downloading \[MIRROR\]/)",
        "${1}Downloading ",
    ),
];

static TIMES: [Rule; 6] = [
    rule(
        &[":"],
        r"\b(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d?:[0-5]\d:[0-5]\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?($|[\s\]),]|: |:$)",
        "[TIME]$1",
    ),
    rule(
        &["[TIME]"],
        r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? (?:\w{3} +\d+|\d+ \w{3} \d{4}) \[TIME\](?: [A-Z]{3,4})?(?: \d{4})?",
        "[TIME]",
    ),
    rule(&["[TIME]"], r"\b([IWEF])\d{4} \[TIME\] +\d+ ", "$1 [TIME] [PID] "),
    rule(
        &["in ", "took ", "after ", "ime", "lapsed", "one ("],
        r"\b((?:in|took|after|[Tt]ime:?|[Ee]lapsed:?) +|done \()(?:\d+ ?(?:h|min|m) ?)*\d[\d.:]* ?(?:s|ms|secs?|seconds?|min|minutes?)\b",
        "${1}[DURATION]",
    ),
    rule(&["s)", "s]"], r"([(\[]) *\d+(?:\.\d+)? ?m?s([)\]])", "${1}[DURATION]${2}"),
    rule(&["real", "user", "sys"], r"^(real|user|sys)[ \t]+\d+m[\d.]+s$", "$1 [DURATION]"),
];

static SIZES: [Rule; 3] = [
    rule(&["B/s"], r"\b\d[\d.,]* ?[kKMG]?i?B/s", "[SPEED]"),
    rule(
        &["B)", "B]", "bytes)"],
        r"^( *(?:Downloading|Get) .*[(\[])\d[\d.,]* ?(?:[kKMG]?i?B|bytes)([)\]])",
        "${1}[SIZE]${2}",
    ),
    rule(
        &["Fetched ", "Need to get ", "downloaded "],
        r"^(Fetched|Need to get|downloaded) \d[\d.,]* ?(?:[kKMG]?B|bytes)(?:/[\d.,]+ ?[kMG]?B)?",
        "$1 [SIZE]",
    ),
];

static ADDRESSES_AND_IDS: [Rule; 10] = [
    // Eight digits or fewer are an error code, such as 0xc0000135, unless the words around them say otherwise.
    rule(&["0x"], r"\b0x[0-9a-fA-F]{9,16}\b", "[ADDRESS]"),
    rule(&[" at 0x"], r" at 0x[0-9a-fA-F]+>", " at [ADDRESS]>"),
    rule(&["+0x"], r"(\(\.[\w.$]+)\+0x[0-9a-f]+\)", "$1+[OFFSET])"),
    rule(&["@"], r"\b(\w+\.[A-Z][\w$]*)@[0-9a-f]{6,8}\b", "$1@[ADDRESS]"),
    // Still a number, so that a scenario's own filter for it goes on matching.
    rule(&["unnamed module @"], r"unnamed module @(0x)?[0-9a-f]{1,8}\b", "unnamed module @${1}00000000"),
    rule(
        &[":err:", ":warn:", ":fixme:", ":trace:"],
        r"^(?:\d+\.\d{3}:)?(?:[0-9a-f]{4}:)+(err|warn|fixme|trace):",
        "[THREAD]:$1:",
    ),
    rule(&["pid", "PID", "tid", "rocess "], r"(\b(?:pid|PID|tid|[Pp]rocess)(?:=|: | )|hs_err_pid)\d+\b", "${1}[PID]"),
    rule(&[": line "], r"(: line \d+:) +\d+ ([A-Z][a-z]+)", "$1 [PID] $2"),
    rule(&["=="], r"^==\d+==", "==[PID]=="),
    rule(&["sha256="], r"(Created wheel for .*) size=\d+ sha256=[0-9a-f]+", "$1"),
];

static LAYOUT: [Rule; 4] = [
    rule(&["`"], r"(^|[ (])`([^`'\n]+)'", "$1'$2'"),
    // torch puts ninja's output in an exception's message, so that the first job shares a line with it.
    rule(&[": [1/"], r"^( *)(\S*(?:Error|Exception): .*:) (\[1/\d+\] )", "$1$2\n$1$3"),
    rule(&["%] "], r"^( *)\[ *\d+%\] ", "${1}[JOB] "),
    rule(&["FAILED: [code="], r"FAILED: \[code=\d+\] ", "FAILED: "),
];

pub fn all() -> impl Iterator<Item = &'static Rule> {
    [&PROGRESS[..], &TEMPORARY_PATHS, &MIRRORS, &TIMES, &SIZES, &ADDRESSES_AND_IDS, &LAYOUT].into_iter().flatten()
}

pub fn apply(text: String) -> String {
    let bytes = all().fold(unfold_bytes_literals(text).into_bytes(), |bytes, rule| rule.apply(bytes));
    String::from_utf8(bytes).unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned())
}

/// Some versions of torch quote ninja's whole output on one line, as Python's `b'…\n…'`.
fn unfold_bytes_literals(text: String) -> String {
    const OPENINGS: [&str; 2] = [": b'[1/", ": b\"[1/"];
    if !OPENINGS.iter().any(|opening| text.contains(opening)) {
        return text;
    }
    let unfold = |line: &str| match OPENINGS.iter().find_map(|opening| line.split_once(opening)) {
        Some((message, quoted)) => {
            let quoted = quoted.strip_suffix(['\'', '"']).unwrap_or(quoted);
            let escapes = [(r"\n", "\n"), (r"\'", "'"), (r"\xe2\x80\x98", "'"), (r"\xe2\x80\x99", "'")];
            escapes.iter().fold(format!("{message}: [1/{quoted}"), |text, (from, to)| text.replace(from, to))
        }
        None => line.to_owned(),
    };
    super::join_lines(text.lines().map(unfold))
}
