//! Reads the reporter's environment from the output of the usual tools, and from paths.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use memchr::memmem;

use super::{Environment, matching, packages};
use crate::knowledge::Expression;
use crate::log::Window;

/// A window with one of these is worth a survey.
pub const MARKERS: [&str; 12] = [
    "PyTorch version:",
    "-Python Info-",
    "NVIDIA-SMI ",
    "Cuda compilation tools",
    "R version ",
    "Runtime Environment",
    "<artifactId>",
    "maven-dependency-plugin",
    "Package Version",
    "packages in environment",
    "compiler identification is",
    "Successfully installed",
];

const PLACES_TRIED: usize = 6;

/// The fact; text to look for; a regex for where it is; and the value, in which `{v}` and `{w}` are captures.
/// An earlier rule is trusted over a later one: a tool's own answer, then a path, then the reporter's prose.
/// The `CUDA Version` of nvidia-smi is the most that the driver takes, and not what is installed.
#[rustfmt::skip]
const RULES: &[(&str, &str, &str, &str)] = &[
    ("os", "OS: ", r"^OS: (?:Microsoft )?(?<w>[A-Za-z ]+?)[ /][A-Za-z/ ]*(?:release )?(?<v>\d+(?:\.\d+)?)", "{w}:{v}"),
    ("os", "Running under: ", r"Running under: (?<w>[A-Za-z ]+?)[ /][A-Za-z/ ]*(?<v>\d+(?:\.\d+)?)", "{w}:{v}"),
    ("os", "PRETTY_NAME=", r#"PRETTY_NAME="(?<w>[A-Za-z]+)[A-Za-z/ ]*(?<v>\d+(?:\.\d+)?)"#, "{w}:{v}"),
    ("os", "-with-", r"-with-(?<w>Ubuntu|centos|redhat|fedora)-(?<v>\d+(?:\.\d+)?)", "{w}:{v}"),
    ("os", "Platform : ", r"Platform : (?<w>Windows|Darwin|macOS)", "{w}"),
    ("os", "OS name: ", r#"OS name: "(?<w>windows|mac)"#, "{w}"),
    ("os", ":\\", r"\b[A-Za-z]:\\+[A-Za-z]\w", "windows"),
    ("os", ":/", r"\b[A-Z]:/[A-Za-z]\w", "windows"),
    ("os", "WinError", "", "windows"),
    ("os", "DLL load failed", "", "windows"),
    ("os", "/Applications/Xcode", "", "macos"),
    ("os", "/Library/Developer/", "", "macos"),
    ("os", "/Library/Frameworks/", "", "macos"),
    ("os", "/opt/homebrew/", "", "macos"),
    ("os", "-darwin.so", "", "macos"),
    ("os", ".dylib", "", "macos"),
    ("os", "/Users/", r#"(?:^|[ '"(])/Users/"#, "macos"),
    ("os", "ubuntu", r"ubuntu\d*~(?<v>\d\d\.\d\d)", "ubuntu:{v}"),
    ("os", "buntu", r"\b[Uu]buntu(?: [Ss]erver| [Dd]esktop| LTS)?[ :-]?(?<v>\d\d\.(?:04|10))", "ubuntu:{v}"),
    ("os", "ebian", r"\b[Dd]ebian[ :](?:GNU/Linux )?(?<v>\d\d?)(?:[ ,)]|\.\d+ |$)", "debian:{v}"),
    ("os", "CentOS", r"CentOS (?:Linux |Stream )?(?:release )?(?<v>\d+)", "centos:{v}"),
    ("os", "Fedora", r"Fedora (?:Linux )?(?<v>\d\d)\b", "fedora:{v}"),
    ("os", "-redhat-linux/", "", "rhel"),
    ("os", "/dist-packages/", "", "debian"),
    ("os", "/usr/lib/x86_64-linux-gnu/", "", "debian"),
    ("os", "-linux-gnu", "", "linux"),
    ("os", "linux-x86_64", "", "linux"),
    ("os", "Platform : Linux", "", "linux"),
    ("os", "/home/", "", "linux"),
    ("os", "shared object file", "", "linux"),
    ("os", "Windows 1", r"Windows 1[01]\b", "windows"),
    ("os", "win_amd64", "", "windows"),
    ("os", "macosx", r"macosx[-_]1\d", "macos"),
    ("os", "for architecture ", r"for architecture (?:x86_64|arm64)", "macos"),
    ("arch", "Architecture: ", r"^Architecture: (?<v>x86_64|aarch64|arm64|ppc64le)", "{v}"),
    ("arch", "machine : ", r"^machine : (?<v>\w+)", "{v}"),
    ("arch", "Platform: ", r"^Platform: (?<v>x86_64|aarch64|i386)-", "{v}"),
    ("arch", "OS: ", r"^OS: [^()]*\((?<v>x86_64|aarch64|arm64)\)", "{v}"),
    ("cuda", "Cuda compilation tools", r"release (?<v>\d+\.\d+)", "{v}"),
    ("cuda", "CUDA runtime version: ", r"CUDA runtime version: (?<v>\d+\.\d+)", "{v}"),
    ("cuda", "identification is NVIDIA", r"is NVIDIA (?<v>\d+\.\d+)", "{v}"),
    ("cuda", "detected CUDA version", r"detected CUDA version \((?<v>\d+\.\d+)", "{v}"),
    ("driver_cuda", "CUDA Version: ", r"Driver Version: [\d.]+ CUDA Version: (?<v>\d+\.\d+)", "{v}"),
    ("driver_cuda", "(found version ", r"too old \(found version (?<v>\d\d?)0(?<w>\d)0\)", "{v}.{w}"),
    ("torch_cuda", "CUDA used to build PyTorch", r"build PyTorch: (?<v>\d+\.\d+)", "{v}"),
    ("torch_cuda", "ROCM used to build PyTorch: N/A", r"CUDA used to build PyTorch: (?:None|Could not collect) ROCM used to build PyTorch: N/A", "none"),
    ("torch_cuda", "PyTorch (", r"used to compile PyTorch \((?<v>\d+\.\d+)\)", "{v}"),
    ("cudnn", "cuDNN version: ", r"cuDNN version: (?<v>\d+\.\d[\d.]*)", "{v}"),
    ("cudnn", "libcudnn.so.", r"libcudnn\.so\.(?<v>\d+\.\d+\.\d+)", "{v}"),
    ("compiler", "CXX compiler identification is ", r"is (?<w>GNU|Clang|AppleClang|MSVC) (?<v>\d+\.\d+)", "{w}-{v}"),
    ("compiler", "GCC version: ", r"GCC version: (?:\([^)]*\) )?(?<v>\d+\.\d+)", "gcc-{v}"),
    ("compiler", "gcc version ", r"^gcc version (?<v>\d+\.\d+)", "gcc-{v}"),
    ("compiler", "gcc (", r"^gcc \([^)]*\) (?<v>\d+\.\d+)", "gcc-{v}"),
    ("compiler", "++ (", r"^[cg]\+\+ \([^)]*\) (?<v>\d+\.\d+)", "gcc-{v}"),
    ("compiler", "lang version", r"(?<w>Apple clang|[Cc]lang) version:? (?<v>\d+\.\d+)", "{w}-{v}"),
    ("compiler", "Optimizing Compiler Version", r"Version (?<v>\d+\.\d+)", "msvc-{v}"),
    ("compiler", "MSVC", r"MSVC[\\/]+14\.(?<v>\d+)", "msvc-19.{v}"),
    ("compiler", "/include/c++/", r"/include/c\+\+/(?<v>\d+(?:\.\d+)?)[./]", "gcc-{v}"),
    ("compiler", "/lib/gcc/", r"/lib/gcc/[\w-]+/(?<v>\d+(?:\.\d+)?)[./]", "gcc-{v}"),
    ("python", "Python version", r"^[-* ]*Python version:? (?<v>[23]\.\d+)", "{v}"),
    ("python", "-Python Info-", r"Info-+ \(?'?Version :'?,? '?(?<v>[23]\.\d+)", "{v}"),
    ("python", "Python ", r"^(?:Using )?C?Python (?<v>[23]\.\d+)\.\d", "{v}"),
    ("python", "/python", r"/lib(?:64)?/python(?<v>[23]\.\d+)/", "{v}"),
    ("python", "ython3", r"[\\/][Pp]ython3(?<v>\d\d?)[\\/-]", "3.{v}"),
    ("python", "cpython-3", r"cpython-3(?<v>\d\d?)", "3.{v}"),
    ("python", "-cp3", r"-cp3(?<v>\d\d?)-cp3", "3.{v}"),
    ("python", "(python ", r"\(python (?<v>[23]\.\d+)\)", "{v}"),
    ("python", "-cp27-", "", "2.7"),
    ("python", "linux-x86_64-", r"\.linux-x86_64-(?<v>[23]\.\d+)\b", "{v}"),
    ("python", "/python", r"/(?:include|bin)/python(?<v>[23]\.\d+)", "{v}"),
    ("python", ".egg", r"-py(?<v>[23]\.\d+)[\w-]*\.egg", "{v}"),
    ("java", " version \"", r#"(?:openjdk|java) version "(?:1\.)?(?<v>\d+)"#, "{v}"),
    ("java", "Java version: ", r"Java version: (?:1\.)?(?<v>\d+)", "{v}"),
    ("java", "JRE version: ", r"JRE version: .{0,60}?\((?<v>\d+)\.", "{v}"),
    ("java", "/jvm/java-", r"/jvm/java-(?:1\.)?(?<v>\d+)", "{v}"),
    ("java", "jdk", r"[\\/]jdk-?(?:1\.)?(?<v>\d+)[.\\/]", "{v}"),
    ("r", "R version ", r"^R version (?<v>\d\.\d+)", "{v}"),
    ("r", "-library/", r"(?:win|gnu)-library/(?<v>\d\.\d+)/", "{v}"),
    ("r", "R.framework/", r"R\.framework/Versions/(?<v>\d\.\d+)", "{v}"),
    ("r", "R-", r"[\\/]R[\\/]+R-(?<v>\d\.\d+)", "{v}"),
    ("driver", "Driver Version: ", r"Driver Version: (?<v>\d+\.[\d.]+)", "{v}"),
    ("driver", "Nvidia driver version: ", r"driver version: (?<v>\d+\.[\d.]+)", "{v}"),
    ("driver", "Kernel Module", r"Kernel Module (?:for \w+ )?(?<v>\d+\.[\d.]+)", "{v}"),
    ("gpu", "GPU 0: ", r"GPU 0: (?<v>[A-Z][\w -]*\w)(?: \(UUID|$)", "{v}"),
    ("gpu", "| 0 ", r"^\| 0 (?<v>[A-Z][\w .-]*?) (?:On|Off|WDDM|TCC) \|", "{v}"),
    ("gpu", " with CUDA capability", r"(?<v>(?:NVIDIA|GeForce|Tesla|Quadro)[\w -]{0,40}?) with CUDA capability", "{v}"),
    ("torch", "PyTorch version: ", r"PyTorch version: (?<v>\d[\w.+]+)", "{v}"),
    ("tensorflow", "TensorFlow version", r"TensorFlow version(?: \([^)]*\))?:? v?(?<v>\d+\.\d[\w.]*)", "{v}"),
    ("mxnet", "-MXNet Info-", r"MXNet Info-+ \(?'?Version :'?,? '?(?<v>\d[\w.]+)", "{v}"),
    ("pip", "-Pip Info-", r"Pip Info-+ \(?'?Version :'?,? '?(?<v>\d[\w.]+)", "{v}"),
    ("cmake", "ake version", r"^(?:CMake version: version|cmake version) (?<v>\d[\d.]+)", "{v}"),
    ("glibc", "Libc version: ", r"Libc version: glibc-(?<v>\d[\d.]+)", "{v}"),
];

/// The same, for what is only likely. These are tried after all the others.
#[rustfmt::skip]
const GUESSES: &[(&str, &str, &str, &str)] = &[
    ("cuda", "/cuda-", r"/(?:local|opt)/cuda-(?<v>\d+\.\d+)", "{v}"),
    ("cuda", "GPU Computing Toolkit", r"CUDA[\\/]+v(?<v>\d+\.\d+)", "{v}"),
    ("cuda", "CUDA", r"(?:\b(?:on|using|have) CUDA ?|^[-* ]*CUDA(?: version)?: ?)(?<v>\d+\.\d+)", "{v}"),
    ("os", "buntu", r"\b[Uu]buntu ?(?<v>1[468]|2[0246])\b", "ubuntu:{v}.04"),
    ("python", "ython", r"\b[Pp]ython(?: [Vv]ersion)?(?: \([^)]*\))?(?: is)?[ :=*|`v]{0,6}(?<v>2\.7|3\.\d\d?)\b", "{v}"),
    ("python", "pip3.", r"\bpip(?<v>3\.\d\d?) ", "{v}"),
    ("r", "R ", r"\bR(?: version)?[ :=]+(?<v>[34]\.\d)\.\d", "{v}"),
];

static EXPRESSIONS: LazyLock<Vec<Expression>> =
    LazyLock::new(|| RULES.iter().chain(GUESSES).map(|(_, _, regex, _)| Expression::new(regex)).collect());

#[derive(Default)]
pub struct Survey {
    /// With the rule that gave each.
    facts: BTreeMap<&'static str, (usize, String)>,
    packages: packages::Packages,
}

impl Survey {
    pub fn read(&mut self, window: &Window) {
        for (rule, &(fact, literal, regex, template)) in RULES.iter().chain(GUESSES).enumerate() {
            if self.facts.get(fact).is_some_and(|(better, _)| *better <= rule) {
                continue;
            }
            let value = memmem::find_iter(window.text(), literal).take(PLACES_TRIED).find_map(|at| {
                if regex.is_empty() {
                    return Some(template.to_owned());
                }
                let found = matching::find(&EXPRESSIONS[rule], window, window.line_at(at), |_| true)?;
                let fill =
                    |text: String, (name, value): (&String, &String)| text.replace(&format!("{{{name}}}"), value);
                canonical(fact, found.values.iter().fold(template.to_owned(), fill))
            });
            self.facts.extend(value.map(|value| (fact, (rule, value))));
        }
        self.packages.read(window);
    }

    pub fn finish(self) -> Environment {
        let (packages, guessed) = self.packages.finish();
        let mut environment = Environment { packages, guessed, ..Environment::default() };
        for (fact, (rule, value)) in &self.facts {
            environment.set(fact, value);
            match *rule < RULES.len() {
                true => environment.guessed.remove(*fact),
                false => environment.guessed.insert((*fact).to_owned()),
            };
        }
        if environment.torch_cuda.is_none() {
            environment.torch_cuda = environment.packages.get("torch").and_then(|version| cuda_of_label(version));
            if environment.guessed.contains("torch") {
                environment.guessed.insert("torch_cuda".to_owned());
            }
        }
        environment
    }
}

/// `11.8` for `2.1.0+cu118`.
fn cuda_of_label(version: &str) -> Option<String> {
    match version.split_once('+')?.1 {
        "cpu" => Some("none".to_owned()),
        label => {
            let number: u32 = label.strip_prefix("cu")?.parse().ok()?;
            Some(format!("{}.{}", number / 10, number % 10))
        }
    }
}

/// A value as a scenario's axis would have it.
pub(super) fn canonical(fact: &str, value: String) -> Option<String> {
    let lower = value.to_ascii_lowercase();
    let major = |version: &str| version.split('.').next().unwrap_or_default().to_owned();
    Some(match fact {
        "os" => {
            let (name, version) = lower.split_once(':').unwrap_or((&lower, ""));
            let name = match name {
                "windows" => return Some(name.to_owned()),
                "mac" | "macos" | "darwin" | "os" | "osx" => return Some("macos".to_owned()),
                "red" | "redhat" => "rhel",
                "amazon" => "amazonlinux",
                "rocky" => "rockylinux",
                "linux" => return Some(name.to_owned()),
                "ubuntu" | "alpine" => return Some(lower),
                "debian" | "centos" | "rhel" | "fedora" | "almalinux" | "opensuse" | "suse" | "arch" => name,
                _ => return None,
            };
            if version.is_empty() { name.to_owned() } else { format!("{name}:{}", major(version)) }
        }
        "compiler" => match lower.rsplit_once('-')? {
            ("msvc", _) => lower,
            ("gcc" | "gnu", version) if version.starts_with("4.") => format!("gcc-{version}"),
            ("gcc" | "gnu", version) => format!("gcc-{}", major(version)),
            ("clang", version) => format!("clang-{}", major(version)),
            (_, version) => format!("apple-clang-{}", major(version)),
        },
        _ => value,
    })
}

#[cfg(test)]
#[test]
fn every_rule_compiles() {
    EXPRESSIONS.iter().for_each(|expression| drop(expression.compile(false).unwrap()));
}
