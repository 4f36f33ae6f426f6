//! Projects in C, C++ and CUDA.

use super::outline::Outline;
use super::survey::{Survey, captures};
use super::{cuda, system};
use crate::error::Result;
use crate::knowledge::Knowledge;
use crate::version;

/// Only the system's own compilers see the system's libraries. The first is the one to take alone.
pub fn compilers(outline: &Outline, for_cuda: bool) -> &'static [&'static str] {
    match (outline.has_system_libraries, for_cuda) {
        (false, _) => &["gcc-13", "gcc-12"],
        (true, false) => &["distro", "distro-clang"],
        (true, true) => &["distro"],
    }
}

/// CMake 4 refuses a project that was written for one before 3.5.
pub fn cmake_requirement(script: &str) -> &'static str {
    let minimums = captures(r"(?i)cmake_minimum_required\s*\(\s*VERSION\s+([\d.]+)", script);
    let is_old = |minimum: &&str| !minimum.contains("...") && version::compare(minimum, "3.5").is_lt();
    if minimums.iter().any(is_old) { "cmake<4" } else { "cmake" }
}

/// Gives whether the project has kernels.
fn add_matrix(outline: &mut Outline, survey: &Survey, build: &str) -> bool {
    let has_kernels = survey.has_source(&["cu"]);
    let uses_cuda = has_kernels || cuda::cmake_wants_toolkit(build);
    outline.vary("", "compiler", compilers(outline, uses_cuda));
    if uses_cuda {
        outline.vary("", "cuda", &cuda::TOOLKITS);
        outline.list("cuda_libraries", &Vec::from_iter(cuda::libraries(survey, build)));
    }
    has_kernels
}

pub fn cmake(survey: &Survey, knowledge: &Knowledge) -> Result<Outline> {
    let (mut outline, script) = (Outline::of("a CMake project"), survey.cmake());
    outline.list("conda", &[cmake_requirement(&script), "ninja"]);
    system::add(&mut outline, survey, &script, knowledge)?;
    let has_kernels = add_matrix(&mut outline, survey, &script);
    let options = if has_kernels { cuda::cmake_options(survey) } else { Vec::new() };
    let configure = format!("cmake -S . -B /tmp/build -G Ninja {}", options.join(" "));
    let fetches =
        ["FetchContent", "ExternalProject", "CPMAddPackage", "DOWNLOAD"].iter().any(|word| script.contains(word));
    let network = if fetches { "network = true" } else { "" };
    outline.step("", "configure", configure.trim_end(), network);
    outline.step("", "build", "cmake --build /tmp/build", network);
    if has_kernels {
        outline.kind = "a CMake project with CUDA";
        cuda::name_architecture(&mut outline, false, true);
        cuda::check_kernels(&mut outline, "", "/tmp/build");
        outline.notes.extend(asks_for_native_architecture(&script));
    }
    Ok(outline)
}

pub fn asks_for_native_architecture(script: &str) -> Option<String> {
    super::survey::matches(r#"CUDA_ARCHITECTURES\s+"?native|-arch[= ]native"#, script).then(|| {
        "The build asks for the `native` architecture, which needs a GPU. If it fails there, set that only where \
         neither CMAKE_CUDA_ARCHITECTURES nor the variable CUDAARCHS is defined."
            .to_owned()
    })
}

pub fn make(survey: &Survey, knowledge: &Knowledge) -> Result<Outline> {
    let (mut outline, script) = (Outline::of("a project built by make"), survey.makefiles());
    outline.list("conda", &["make"]);
    system::add(&mut outline, survey, &script, knowledge)?;
    add_matrix(&mut outline, survey, &script);
    outline.step("", "build", "make --always-make", "");
    Ok(outline)
}

pub fn loose_sources(survey: &Survey) -> Outline {
    let mut outline = Outline::of("sources with no build system");
    add_matrix(&mut outline, survey, "");
    let run = r#"find . -type f | sort | while read -r file; do
    case $file in
        *.c) $CC -I. -Iinclude -c "$file" -o /tmp/out.o ;;
        *.cc | *.cpp | *.cxx) $CXX -I. -Iinclude -c "$file" -o /tmp/out.o ;;
        *.cu) nvcc -I. -Iinclude -c "$file" -o /tmp/out.o ;;
    esac
done"#;
    outline.step(
        "No build system was found, so each file is compiled by itself. Put the real build here.",
        "compile",
        run,
        "",
    );
    outline
}
