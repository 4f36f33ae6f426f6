//! The reporter's packages as a scenario's lists. Only plain names and versions get in, so none can be an option,
//! an address or a placeholder.

use std::collections::BTreeSet;

use super::typed::regex;
use super::{Clues, Setting, Vary, quoted, releases};
use crate::packages::pip_name;
use crate::recipe::Axes;

/// A listing up to this long is installed as it stands.
const MAX_EXACT: usize = 40;
/// Old releases set no upper bound on these, so their versions matter whatever the traceback shows.
const OFTEN_TOO_NEW: [&str; 2] = ["numpy", "protobuf"];
const FRAMEWORKS: [&str; 3] = ["torch", "tensorflow", "jaxlib"];
/// They come with Python, or are facts that only look like packages.
const BUILT_IN: [&str; 8] = ["pip", "wheel", "setuptools", "python", "pytorch", "glibc", "cmake", "cudatoolkit"];
const NO_MAKE: &str = r"\bmake\b|MAKE_PROGRAM";
/// What a desktop or a server has, and a slim image lacks, each with a pattern for an error about its absence.
const COMMON: [(&str, &str); 11] = [
    ("git", r"\bgit\b"),
    ("make", NO_MAKE),
    ("pkg-config", "pkg-config"),
    ("libgomp1", "libgomp"),
    ("libgl1", "libGL"),
    ("libglib2.0-0", "libg"),
    ("zlib1g-dev", "zlib"),
    ("libbz2-dev", "bz"),
    ("liblzma-dev", "lzma"),
    ("libssl-dev", "ssl"),
    ("libffi-dev", "ffi"),
];
const MODULES: [(&str, &str); 5] = [
    ("scikit-learn", "sklearn"),
    ("opencv-python", "cv2"),
    ("pillow", "pil"),
    ("pyyaml", "yaml"),
    ("protobuf", "google/protobuf"),
];

/// What pip is to install before the reporter's commands.
pub struct PipLists {
    pub setting: Setting,
    /// The same, each for one run of pip. Empty if the setting is a whole listing, which takes no resolver.
    pub resolved: Vec<Vec<String>>,
}

pub fn is_plain(text: &str, others: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.len() <= 120
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || others.contains(letter))
}

fn array(items: &[String]) -> String {
    let items: Vec<String> = items.iter().map(|item| quoted(item)).collect();
    match items.join(", ") {
        line if line.len() <= 80 => format!("[{line}]"),
        _ => format!("[\n  {},\n]", items.join(",\n  ")),
    }
}

fn list(key: &str, mut items: Vec<String>, guess: Option<&str>) -> Option<Setting> {
    items.sort();
    items.dedup();
    (!items.is_empty()).then(|| Setting { key: key.to_owned(), value: array(&items), guess: guess.map(String::from) })
}

pub fn apt(clues: &Clues, axes: &Axes) -> Option<Setting> {
    let has = |axis: &str, value: &str| axes.get(axis).is_some_and(|own| own == value);
    // The names of Python's own packages differ from one system to the next, and the `python` axis stands for them.
    let typed = clues.transcript.apt.iter().filter(|name| is_plain(name, ".+-") && !name.starts_with("python"));
    let mut names: Vec<String> = typed.filter(|_| clues.vary != Vary::Packages).cloned().collect();
    names.extend(clues.supplies.apt.iter().cloned());
    if axes.contains_key("compiler") && !releases::built(clues.text).is_empty() && !regex(NO_MAKE).is_match(clues.error)
    {
        names.push("make".to_owned());
    }
    let needed =
        clues.stored.iter().flat_map(|facts| &facts.libraries).filter(|library| !clues.error.contains(*library));
    let needed = needed.filter_map(|library| clues.look_up("debian-library-package", library));
    names.extend(needed.filter(|name| !["libstdc++6", "libgcc-s1", "zlib1g"].contains(name)).map(String::from));
    if axes.contains_key("compiler") && has("python", "distro") && !clues.lacks_pythons_headers() {
        names.push("python3-dev".to_owned());
    }
    if clues.transcript.failing.iter().chain(&clues.transcript.before).any(|command| command.contains("git+")) {
        names.push("git".to_owned());
    }
    if has("r", "distro") && !clues.error.contains("no package called") {
        let loaded =
            clues.transcript.failing.iter().filter_map(|command| command.split_once("library(")?.1.split(')').next());
        let loaded = loaded.map(|name| name.trim_matches('"').to_lowercase()).filter(|name| is_plain(name, "."));
        names.extend(loaded.map(|name| format!("r-cran-{name}")));
    }
    if clues.has_usual_system() {
        names.extend(
            COMMON.iter().filter(|(_, sign)| !regex(sign).is_match(clues.error)).map(|(name, _)| (*name).to_owned()),
        );
    }
    let is_guessed = clues.stored.is_none() && names.iter().any(|name| !clues.transcript.apt.contains(name));
    list("apt", names, is_guessed.then_some("the reporter's system had these"))
}

pub fn conda(clues: &Clues) -> Option<Setting> {
    let is_wanted = |spec: &&String| {
        is_plain(spec.trim_start_matches('_'), "._-=<>*+!") && !["python", "pip"].contains(&pip_name(spec).as_str())
    };
    let specs = clues.transcript.conda.iter().filter(is_wanted).cloned().collect();
    list("conda", specs, clues.stored.is_none().then_some("conda-forge has the reporter's conda packages"))
}

pub fn pip(clues: &Clues) -> Option<PipLists> {
    let (words, text) = (clues.transcript.words(), clues.text.to_lowercase().replace('\\', "/"));
    let environment = &clues.diagnosis.environment;
    // A rule's evidence is facts, such as `torch 2.3.0`.
    let facts = || clues.diagnosis.findings.iter().take(1).flat_map(|first| &first.evidence).filter(|it| it.line == 0);
    let is_needed = |name: &str| {
        clues.needs.iter().any(|need| need == name) || facts().any(|fact| fact.text.split(' ').next() == Some(name))
    };
    let is_typed = |name: &str| words.iter().any(|word| word.replace('_', "-") == name);
    let is_left_out = |name: &str| match clues.stored {
        Some(facts) => {
            let source = facts.sources.get(name).map_or("", String::as_str);
            let is_brought = source == "conda" && !clues.transcript.conda.is_empty();
            // A system has hundreds of its own, many of which are in no index.
            let is_out_of_reach =
                source == "local" || source == "system" && !text.contains(&format!("-packages/{name}/"));
            !facts.packages.contains_key(name) || name == "pip" || is_brought || is_out_of_reach
        }
        // The failing command is to install these itself.
        None => {
            clues.installs() && is_typed(name)
                || BUILT_IN.contains(&name) && !is_needed(name) && !environment.guessed.contains(name)
        }
    };
    let listed = environment.packages.iter().filter_map(|(name, version)| {
        let public = version.split('+').next()?;
        let is_wanted = is_plain(name, "._-") && is_plain(public, ".!") && !is_left_out(name);
        // People write 2.1 for any release of that series.
        let series = if environment.guessed.contains(name) && public.matches('.').count() < 2 { ".*" } else { "" };
        is_wanted.then(|| (name.as_str(), format!("{name}=={public}{series}")))
    });
    let listed: Vec<(&str, String)> = listed.collect();
    let is_labelled = |name: &str| environment.packages.get(name).is_some_and(|version| version.contains('+'));
    let labels = listed.iter().any(|(name, _)| is_labelled(name));
    let labels = labels.then_some("labels such as +cu118 were dropped, as they need their maker's own `index`");
    let pins = |wanted: &dyn Fn(&str) -> bool| -> Vec<String> {
        listed.iter().filter(|(name, _)| wanted(name)).map(|(_, pin)| pin.clone()).collect()
    };

    let lists_all =
        |line: &str| line.split_whitespace().take(2).eq(["package", "version"]) || line.ends_with("pip freeze");
    let is_exact = clues.stored.is_some() || text.lines().any(lists_all) && listed.len() <= MAX_EXACT;
    if !listed.is_empty() && is_exact != (clues.vary == Vary::Packages) {
        // With no resolver, since a set that pip would refuse is often the fault.
        let exact = format!("{{ no_deps = true, packages = {} }}", array(&pins(&|_| true)));
        // The build that the default index has needs libraries that the labelled one holds in itself.
        let torch = pins(&|name| name == "torch" && is_labelled(name));
        let value = if torch.is_empty() { exact } else { format!("[{{ packages = {} }}, {exact}]", array(&torch)) };
        let setting = Setting { key: "pip".to_owned(), value, guess: labels.map(str::to_owned) };
        return Some(PipLists { setting, resolved: Vec::new() });
    }
    let is_involved = |name: &str| {
        let module =
            MODULES.iter().find(|known| known.0 == name).map_or(name.replace('-', "_"), |known| known.1.to_owned());
        is_typed(name)
            || is_typed(&module)
            || text.contains(&format!("-packages/{module}/"))
            || text.contains(&format!("-packages/{module}-"))
            || text.contains(&format!("already satisfied: {name}")) && clues.vary != Vary::Packages
            || environment.guessed.contains(name)
    };
    let comes_last = |name: &str| is_needed(name) || OFTEN_TOO_NEW.contains(&name);
    let mut first = pins(&|name| is_involved(name) && !comes_last(name));
    // Versions that do not go together must be in separate lists, with what the others depend on last.
    let ranks = [0, 1, 2].map(|rank| {
        let rank_of = |name: &str| if OFTEN_TOO_NEW.contains(&name) { 2 } else { u8::from(FRAMEWORKS.contains(&name)) };
        pins(&|name| comes_last(name) && rank_of(name) == rank)
    });
    if !clues.installs()
        && clues.transcript.repository.is_none()
        && !clues.transcript.before.iter().any(|line| line.contains(" install "))
    {
        let is_new = |name: &String| {
            listed.iter().all(|known| known.0 != pip_name(name))
                && clues.transcript.conda.iter().all(|spec| pip_name(spec) != pip_name(name))
        };
        first.extend(imported(clues, &words, &text).filter(is_new).map(|name| releases::pinned(&name, clues)));
    }
    let mut supplied: Vec<String> = clues.supplies.pip.iter().cloned().collect();
    supplied
        .extend(in_build_frames(clues).filter(|name| clues.installs() && listed.iter().all(|known| known.0 != name)));
    supplied.extend(words.iter().any(|word| word == "uv").then(|| "uv".to_owned()));
    let resolved: Vec<Vec<String>> =
        [supplied, first].into_iter().chain(ranks).filter(|list| !list.is_empty()).collect();
    let lists: Vec<String> = resolved.iter().map(|list| format!("{{ packages = {} }}", array(list))).collect();
    let guess =
        ["only the packages that the failure involves; pip chooses their dependencies"].into_iter().chain(labels);
    let guess = Some(guess.collect::<Vec<_>>().join("; "));
    let setting = Setting { key: "pip".to_owned(), value: format!("[{}]", lists.join(", ")), guess };
    (!lists.is_empty()).then_some(PipLists { setting, resolved })
}

/// Well-known packages that a failing build ran code of, and did not get from its own isolated environment.
fn in_build_frames(clues: &Clues) -> impl Iterator<Item = String> {
    let frames = clues.text.lines().filter(|line| !line.contains("/pip-") && !line.contains("/.cache/"));
    let modules = frames.filter_map(|line| line.split_once("-packages/")?.1.split('/').next());
    let names = modules.filter_map(|module| clues.look_up("python-distribution", module)).map(pip_name);
    names.filter(|name| !BUILT_IN.contains(&name.as_str())).collect::<BTreeSet<_>>().into_iter()
}

/// The packages of the modules that the program imports, if the report or a table shows them to be packages.
fn imported(clues: &Clues, words: &[String], text: &str) -> impl Iterator<Item = String> {
    let modules = words.windows(2).filter(|pair| pair[0] == "import" || pair[0] == "from").map(|pair| pair[1].as_str());
    let is_absent = |module: &str| {
        clues.error.contains(&format!("named '{module}'")) || clues.error.ends_with(&format!("named {module}"))
    };
    let package = |module: &str| {
        let known = MODULES.iter().find(|known| known.1 == module).map(|known| known.0);
        let name = regex::escape(module);
        let signs = format!(
            r"-packages/{name}[/.-]|/{name}-\d|install(?:ed|ing)? [`'\x22]?{name}\b|\b{name}(?: version)?[ :=]+\d+\.\d"
        );
        let is_the_project =
            clues.transcript.project.as_ref().is_some_and(|project| project.replace('-', "_") == module);
        let lacks_a_part = clues.error.to_lowercase().replace('\'', "").contains(&format!("no module named {module}."));
        let seen = (is_the_project || lacks_a_part || regex(&signs).is_match(text)).then_some(module);
        known.or(clues.look_up("python-distribution", module)).or(seen).map(String::from)
    };
    let names = modules.filter(|module| is_plain(module, "_") && !is_absent(module)).filter_map(package);
    names.filter(|name| is_plain(name, "._-")).collect::<BTreeSet<_>>().into_iter()
}

/// Nothing if the report shows its `pom.xml`, which says it better.
pub fn maven(clues: &Clues) -> Option<Setting> {
    let mut artifacts = Vec::new();
    for (name, version) in &clues.diagnosis.environment.packages {
        let is_valid =
            name.split(':').count() == 2 && name.split(':').chain([version.as_str()]).all(|part| is_plain(part, "._-"));
        if !is_valid || version.ends_with("SNAPSHOT") {
            continue;
        }
        artifacts.push(format!("{name}:{version}"));
        // Native libraries are in jars with a classifier, which Maven lists as GROUP:ARTIFACT:jar:CLASSIFIER:VERSION.
        let start = format!("{name}:jar:");
        let classifiers = clues.text.split(&start).skip(1).filter_map(|rest| rest.split(':').next());
        let classifiers = classifiers.filter(|word| word.starts_with(char::is_alphabetic) && is_plain(word, "_-"));
        artifacts.extend(classifiers.take(20).map(|classifier| format!("{name}:{version}:{classifier}")));
    }
    artifacts.sort();
    artifacts.dedup();
    let is_wanted = !artifacts.is_empty() && !clues.transcript.files.contains_key("pom.xml");
    is_wanted.then(|| Setting { key: "maven".to_owned(), value: array(&artifacts), guess: None })
}
