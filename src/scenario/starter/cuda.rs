//! What a project's CUDA code needs: libraries, architectures, and the switches that build it where there is no GPU.

use std::collections::{BTreeMap, BTreeSet};

use super::outline::Outline;
use super::survey::{Survey, captures, matches};

pub const TOOLKITS: [&str; 2] = ["12.4", "12.8"];
/// How a header's or a library's name begins, in lower case, and its name in `cuda_libraries`.
const LIBRARIES: [(&str, &str); 19] = [
    ("cublas", "cublas"),
    ("cuda_driver", "driver"),
    ("cuda_profiler", "profiler"),
    ("cudaprofiler", "profiler"),
    ("cudnn", "cudnn"),
    ("cufft", "cufft"),
    ("cufile", "cufile"),
    ("cupti", "cupti"),
    ("curand", "curand"),
    ("cusolver", "cusolver"),
    ("cusparse", "cusparse"),
    ("nccl", "nccl"),
    ("npp", "npp"),
    ("nvjitlink", "nvjitlink"),
    ("nvjpeg", "nvjpeg"),
    ("nvml", "nvml"),
    ("nvrtc", "nvrtc"),
    ("nvtoolsext", "nvtx"),
    ("nvtx", "nvtx"),
];
/// A test for a GPU stands this near the call that reads its architecture, if that is all it is for.
const LINES_TO_ITS_USE: usize = 6;
/// Words of a switch that turns CUDA on, and of names that look like one and are something else.
const TURNS_ON: &str = r"(?i)FORCE_BUILD|BUILD_EXT|(^|_)(CUDA|GPU)$|(FORCE|WITH|USE|BUILD|ENABLE)\w*_(CUDA|GPU)|CUDA_(EXT|FORCE|ENABLE|SUPPORT|BUILD)";
const IS_OTHER: &str = r"(?i)(^|_)(NO|WITHOUT)_|SKIP|DISABLE|CPU|ARCH|HOME|PATH|ROOT|DIR|VERSION|FLAGS|DEBUG|ROCM|HIP|TEST|BENCH|EXAMPLE|STATIC|SHARED|CLANG|MPI|CUDA_?[^_]*GRAPH";

/// `build` is the text of its build scripts.
pub fn libraries(survey: &Survey, build: &str) -> BTreeSet<&'static str> {
    let includes = survey.includes();
    let linked = captures(r#"CUDA::(\w+)|\bCUDA_(\w+)_LIBRAR|(?:\s|["'])-l(\w+)"#, build);
    let lists = captures(r"(?s)(?:target_link_libraries\s*\(|libraries\s*\+?=\s*\[)([^)\]]*)", build);
    let listed =
        lists.iter().flat_map(|list| list.split(|letter: char| letter.is_whitespace() || ",'\"".contains(letter)));
    let names = includes.iter().map(String::as_str).chain(linked).chain(listed).map(str::to_lowercase);
    let library = |name: String| match name.as_str() {
        "cuda" => Some("driver"),
        name => LIBRARIES.iter().find(|(start, _)| name.starts_with(start)).map(|(_, library)| *library),
    };
    let mut libraries: BTreeSet<_> = names.filter_map(library).collect();
    // Its headers include theirs.
    if libraries.contains("cusolver") {
        libraries.extend(["cublas", "cusparse"]);
    }
    libraries
}

/// With no GPU to ask, each tool must be told. Every toolkit from 11 to 13 has this architecture.
pub fn name_architecture(outline: &mut Outline, for_torch: bool, for_cmake: bool) {
    let variables = [("TORCH_CUDA_ARCH_LIST", "8.0", for_torch), ("CUDAARCHS", "80", for_cmake)];
    outline.env.extend(variables.iter().filter(|own| own.2).map(|own| (own.0.to_owned(), own.1.to_owned())));
}

/// A project with no kernels of its own may still use the toolkit's headers and libraries.
pub fn cmake_wants_toolkit(script: &str) -> bool {
    matches(r"(?i)(find_package|enable_language)\s*\(\s*CUDA|\bproject\s*\([^)]*\sCUDA[\s)]", script)
}

fn is_switch(name: &str) -> bool {
    matches(TURNS_ON, name) && !matches(IS_OTHER, name)
}

/// The value for a variable that names a GPU architecture, in the form that the script seems to expect.
fn architecture(name: &str, script: &str) -> Option<&'static str> {
    let is_one = matches(r"(CUDA|GPU|SM)_?ARCH|COMPUTE_CAP|CUDA_SM$", name) && !matches("TORCH_CUDA|ROCM|HIP", name);
    let default = captures(&format!(r#"["']{name}["']\s*,\s*["']([^"']+)"#), script);
    // A script with a default of its own needs no GPU to choose.
    (is_one && default.is_empty()).then(|| match () {
        () if name.ends_with("LIST") => "8.0",
        () if matches(r"-arch=\{", script) && !matches(r"(sm|compute)_\{", script) => "sm_80",
        () => "80",
    })
}

/// The variables by which a Python build script is told to compile its kernels, and for which GPU, each with its value.
pub fn variables(script: &str) -> BTreeMap<String, String> {
    let read = r#"(?:getenv\(|environ\.get\(|environ\[|\w*(?:env|flag)\w*\()\s*["']([A-Z]\w+)["']|["']([A-Z]\w+)["'] in os\.environ"#;
    let with_value = |name: &str| {
        let compared = format!(r#"["']{name}["'][^\n=]*?(?:==\s*|\bin\s*[(\[{{]\s*)["'](\w+)["']"#);
        let is_on = |value: &&str| ["1", "true", "on", "yes", "y"].contains(&value.to_lowercase().as_str());
        (name.to_owned(), captures(&compared, script).into_iter().find(is_on).unwrap_or("1").to_owned())
    };
    let names = captures(read, script);
    let architectures =
        names.iter().filter_map(|name| Some((name.to_string(), architecture(name, script)?.to_owned())));
    let architectures = architectures.filter(|_| script.contains("get_device_") || script.contains("nvidia-smi"));
    names.iter().copied().filter(|name| is_switch(name)).map(with_value).chain(architectures).collect()
}

/// The options of a CMake project that turn its CUDA code on.
pub fn cmake_options(survey: &Survey) -> Vec<String> {
    let top = survey.scripts(|path| path == "CMakeLists.txt");
    let names: BTreeSet<&str> = captures(r"(?i)\boption\s*\(\s*(\w+)", &top).into_iter().collect();
    names.into_iter().filter(|name| is_switch(name)).map(|name| format!("-D{name}=ON")).collect()
}

/// The option that keeps a pybind11 module's separately compiled kernels, and a note on it, where the project needs it.
pub fn without_link_time_optimisation(cmake: &str) -> Option<(&'static str, &'static str)> {
    let loses_kernels = cmake.contains("pybind11_add_module")
        && matches(r"CUDA_SEPARABLE_COMPILATION\s+(?i:ON|TRUE)", cmake)
        && !matches("INTERPROCEDURAL_OPTIMIZATION|NO_EXTRAS", cmake);
    loses_kernels.then_some((
        "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=OFF",
        "pybind11 turns on link-time optimisation, which loses separately compiled kernels. This scenario turns it off. \
         Set CMAKE_INTERPROCEDURAL_OPTIMIZATION to OFF in CMakeLists.txt, so that your users' builds load too.",
    ))
}

/// What to change, if the build script asks for a GPU and no variable overrules the answer.
pub fn gpu_test(script: &str, variables: &BTreeMap<String, String>) -> Option<String> {
    let lines: Vec<&str> = script.lines().filter(|line| !line.trim().is_empty()).collect();
    let is_told_architecture =
        script.contains("TORCH_CUDA_ARCH_LIST") || variables.keys().any(|name| architecture(name, script).is_some());
    let only_picks_architecture = |at: usize| {
        is_told_architecture && lines[at..].iter().take(LINES_TO_ITS_USE).any(|line| line.contains("get_device_"))
    };
    let asks = |at: &usize| {
        lines[*at].contains("cuda.")
            && matches(r"cuda\.(is_available|device_count)\(\)", lines[*at])
            && !lines[*at].contains(" or ")
            && !only_picks_architecture(*at)
    };
    let line = lines[(0..lines.len()).find(asks)?];
    let line: String = line.trim().chars().filter(|letter| !letter.is_control()).take(120).collect();
    variables.keys().all(|name| !name.contains("FORCE")).then(|| {
        format!(
            "The build asks for a GPU, in `{line}`, so it may skip its kernels or stop where there is none. Compiling \
             needs only nvcc: in place of that call, test `torch.utils.cpp_extension.CUDA_HOME is not None`, or \
             `(torch.cuda.is_available() or os.getenv(\"FORCE_CUDA\") == \"1\")`. This scenario sets that variable."
        )
    })
}

/// Fails unless a binary under `folder` holds device code.
pub fn check_kernels(outline: &mut Outline, before: &str, folder: &str) {
    let run = format!(
        "{before}grep -rlaF --exclude-dir='CompilerId*' --exclude='CMakeDetermine*' --include='*.so*' --include='*.[oa]' .nv_fatbin {folder} || {{
    echo 'error: nvcc compiled nothing that the build kept. If it skips its kernels where there is no GPU, make it test for nvcc instead, or set its switch for CUDA in this scenario.'
    exit 1
}}"
    );
    outline.step("A build that skipped nvcc has not passed.", "kernels", &run, "");
}

#[cfg(test)]
mod tests {
    #[test]
    fn switches_are_told_from_other_variables() {
        let script = r#"
            force = os.getenv("FORCE_CUDA", "0") == "1"
            own = os.environ.get('ACME_FORCE_BUILD', 'FALSE') == 'TRUE'
            if "WITH_CUDA" in os.environ or os.environ["CUDA_HOME"] or os.getenv("NO_CUDA"): pass
            os.getenv("ACME_SKIP_CUDA_BUILD"), os.getenv("FORCE_ONLY_CPU"), os.getenv("TORCH_CUDA_ARCH_LIST")
        "#;
        let found: Vec<String> =
            super::variables(script).iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(found, ["ACME_FORCE_BUILD=TRUE", "FORCE_CUDA=1", "WITH_CUDA=1"]);
    }
}
