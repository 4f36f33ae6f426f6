//! What `init` makes of each kind of project.

use serde_json::{Value, json};

use crate::support::Project;

/// The answer of `init`, and the scenario that it wrote.
fn init(files: &[(&str, &str)]) -> (Value, Value) {
    let project = Project::new();
    files.iter().for_each(|(path, text)| drop(project.write(path, text)));
    let answer = project.run(&["init", "--format", "json"]).exits(0).json();
    project.run(&["list"]).exits(0);
    (answer, toml::from_str(&project.read("scenarios/build/scenario.toml")).unwrap())
}

fn steps(scenario: &Value) -> Vec<&str> {
    scenario["step"].as_array().unwrap().iter().map(|step| step["name"].as_str().unwrap()).collect()
}

const TORCH: &str = "import os, psutil, torch\nfrom torch.utils.cpp_extension import CUDAExtension\n";

#[test]
fn a_torch_extension_gets_its_releases_libraries_and_switch() {
    let setup = format!(
        "{TORCH}cuda = torch.cuda.is_available() or os.getenv('ACME_FORCE_CUDA') == 'TRUE'\n\
         setup(install_requires=['torch>=2.4,<2.8'], setup_requires=['helper>=2', 'torch'])"
    );
    let (answer, scenario) = init(&[("setup.py", &setup), ("csrc/a.cu", "#include <curand_kernel.h>")]);
    assert_eq!((&answer["kind"], &answer["notes"]), (&json!("a torch extension with CUDA"), &json!([])));
    assert_eq!(scenario["matrix"], json!({ "torch": ["2.6.0", "2.7.1"] }));
    let env = json!({ "ACME_FORCE_CUDA": "TRUE", "TORCH_CUDA_ARCH_LIST": "8.0" });
    assert_eq!(
        scenario["environment"],
        json!({ "os": "debian:12", "cuda_libraries": ["curand"], "pip": ["helper>=2", "psutil"], "env": env })
    );
    assert_eq!(steps(&scenario), ["build", "kernels", "install", "import"]);
    assert!(scenario["step"][0]["run"].as_str().unwrap().contains("--no-build-isolation"));
}

#[test]
fn a_build_that_skips_its_kernels_without_a_gpu_is_told_what_to_change() {
    let (answer, _) = init(&[("setup.py", &format!("{TORCH}if torch.cuda.is_available():\n    pass")), ("a.cu", "")]);
    let note = answer["notes"][0].as_str().unwrap();
    assert!(note.contains("`if torch.cuda.is_available():`") && note.contains("CUDA_HOME is not None"), "{note}");
}

#[test]
fn a_build_that_asks_the_gpu_only_for_its_architecture_is_told_one() {
    let setup = format!(
        "{TORCH}arch = os.environ.get('ACME_CUDA_ARCH')\nif not arch and torch.cuda.is_available():\n    \
         arch = '%d%d' % torch.cuda.get_device_capability()\n"
    );
    let (answer, scenario) = init(&[("setup.py", &setup), ("a.cu", "")]);
    assert_eq!((&answer["notes"], &scenario["environment"]["env"]["ACME_CUDA_ARCH"]), (&json!([]), &json!("80")));
}

#[test]
fn an_isolated_build_gets_a_cmake_that_needs_no_python_package() {
    let (_, scenario) = init(&[("setup.py", "run(['cmake', '.'])"), ("CMakeLists.txt", "project(a)"), ("a.c", "")]);
    assert_eq!(scenario["environment"], json!({ "os": "debian:12", "conda": ["cmake", "ninja"] }));
}

#[test]
fn libraries_that_the_project_does_not_hold_come_from_the_system_with_its_compilers() {
    let code =
        "cdef extern from \"zlib.h\": pass\ncdef extern from \"lz4.h\": pass\ncdef extern from \"stdio.h\": pass";
    let (_, scenario) = init(&[("setup.py", "cythonize()"), ("a.pyx", code), ("vendor/lz4.h", "")]);
    assert_eq!(scenario["setup"][0]["run"], "apt-get update && apt-get install -y pkg-config zlib1g-dev");
    assert_eq!(scenario["matrix"]["compiler"], json!(["distro", "distro-clang"]));
}

#[test]
fn what_a_package_loads_without_declaring_it_is_installed_and_named() {
    let (answer, scenario) = init(&[
        ("pyproject.toml", "[project]\nname = 'acme'\ndependencies = ['scipy>=1']"),
        ("src/acme/__init__.py", "import os\nimport scipy\nfrom .core import a\ndef plot():\n    import matplotlib"),
        ("src/acme/core/__init__.py", "from ..files import b"),
        ("src/acme/files.py", "import yaml"),
        ("src/acme/unused.py", "import pandas"),
    ]);
    assert!(answer["notes"][0].as_str().unwrap().to_lowercase().contains("does not declare: pyyaml."), "{answer}");
    assert!(scenario["step"][1]["run"].as_str().unwrap().to_lowercase().contains("*.whl pyyaml\n"));
}

#[test]
fn a_build_gets_the_programs_that_it_calls_and_the_libraries_that_it_links() {
    let files =
        [("setup.py", "run(['make', '-C', 'src'])"), ("src/Makefile", "LIBS = -lm -llapack"), ("src/a.f90", "")];
    let installs = "apt-get update && apt-get install -y gfortran liblapack-dev make pkg-config";
    assert_eq!(init(&files).1["setup"][0]["run"], installs);
    let asks = [("setup.py", "WANTED = 'cairo >= 1.16'\nrun(['pkg-config', WANTED])"), ("a.c", "")];
    assert!(init(&asks).1["setup"][0]["run"].as_str().unwrap().contains("libcairo2-dev"));
}

#[test]
fn a_pybind11_module_keeps_its_separately_compiled_kernels() {
    let cmake = "pybind11_add_module(a a.cu)\nset(CMAKE_CUDA_SEPARABLE_COMPILATION ON)";
    let (answer, scenario) = init(&[("setup.py", "import skbuild"), ("CMakeLists.txt", cmake), ("a.cu", "")]);
    assert_eq!(scenario["environment"]["env"]["CMAKE_ARGS"], "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=OFF");
    assert!(answer["notes"][0].as_str().unwrap().contains("link-time optimisation"));
}

#[test]
fn cmake_may_find_torch_by_importing_it() {
    let cmake = "execute_process(COMMAND python -c \"import pathlib, torch\")";
    let files = [
        ("pyproject.toml", "[build-system]\nrequires = ['scikit-build-core']"),
        ("CMakeLists.txt", cmake),
        ("a.cu", ""),
    ];
    assert_eq!(init(&files).0["kind"], "a torch extension with CUDA");
}

#[test]
fn a_scikit_build_extension_gets_its_backend_and_cmake_options() {
    let pyproject = "[build-system]\nrequires = ['scikit-build-core>=0.10', 'torch']\n";
    let cmake = "option(ACME_WITH_CUDA \"\" OFF)\noption(ACME_CUDA_TESTS \"\" OFF)\nfind_package(Torch REQUIRED)\n";
    let (_, scenario) = init(&[("pyproject.toml", pyproject), ("CMakeLists.txt", cmake), ("a.cu", "")]);
    assert_eq!(scenario["environment"]["pip"], json!(["scikit-build-core>=0.10", "cmake", "ninja"]));
    assert_eq!(scenario["environment"]["env"]["CMAKE_ARGS"], "-DACME_WITH_CUDA=ON");
}

#[test]
fn a_cmake_project_is_not_taken_for_python_by_its_linter_settings() {
    let cmake = "cmake_minimum_required(VERSION 3.1)\ntarget_link_libraries(a CUDA::cufft cuda)\n";
    let (_, scenario) = init(&[("pyproject.toml", "[tool.ruff]"), ("CMakeLists.txt", cmake), ("src/a.cu", "")]);
    assert_eq!(scenario["environment"]["conda"], json!(["cmake<4", "ninja"]));
    assert_eq!(scenario["environment"]["cuda_libraries"], json!(["cufft", "driver"]));
    assert_eq!(steps(&scenario), ["configure", "build", "kernels"]);
}

#[test]
fn a_maven_project_with_nd4j_downloads_one_platform() {
    let pom = "<maven.compiler.release>11</maven.compiler.release><groupId>org.nd4j</groupId>";
    let (_, scenario) = init(&[("pom.xml", pom)]);
    assert_eq!(scenario["matrix"]["java"], json!(["11", "17"]));
    assert!(scenario["step"][0]["run"].as_str().unwrap().contains("-Djavacpp.platform=linux-x86_64"));
}

mod on_embedded {

    #[test]
    fn a_cell_that_never_passed_has_not_regressed() {
        let bench = crate::engines::Bench::new("embedded");
        bench.step("false");
        for options in [&["--update"][..], &[]] {
            let ran = bench.demo(options).exits(1).says("✗ fails");
            assert!(!(ran.stdout + &ran.stderr).contains("regress"));
        }
        bench.step("true");
        bench.demo(&["--update"]).exits(0);
        bench.step("false");
        bench.demo(&[]).exits(1).says("✗ regressed");
    }
}
