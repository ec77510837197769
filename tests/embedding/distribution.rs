//! The crates as users get them: as `cargo package` output, and from a git URL.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use wavelock_build::Kernels;

use crate::build_script::write_kernels;
use crate::project::{Expect, Project, checkout};

/// The folder and name of each crate that is published.
const CRATES: [(&str, &str); 7] = [
    ("device", "wavelock"),
    ("build", "wavelock-build"),
    ("check", "wavelock-check"),
    ("gfx", "wavelock-gfx"),
    ("host", "wavelock-host"),
    ("macros", "wavelock-macros"),
    ("sim", "wavelock-sim"),
];
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Both tests build programs of the same names in the same target folder. A poisoned lock still excludes.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

#[test]
fn packages_serve_a_project_and_cargo_install() {
    let _turn = ONE_AT_A_TIME.lock();
    let packages = Project::new();
    let mut package = packages.cargo("package --no-verify --allow-dirty --offline");
    package.args(CRATES.map(|(_, name)| format!("--package={name}")));
    package
        .current_dir(checkout())
        .env("CARGO_TARGET_DIR", packages.path("target"))
        .succeeds();

    let mut patches = String::from("\n[patch.crates-io]\n");
    for (_, name) in CRATES {
        let archive = format!("target/package/{name}-{VERSION}.crate");
        Command::new("tar")
            .args(["-xzf", &archive])
            .current_dir(packages.path(""))
            .succeeds();
        let unpacked = packages.path(format!("{name}-{VERSION}"));
        for file in ["LICENSE-APACHE", "LICENSE-MIT", "README.md"] {
            assert_eq!(
                fs::read(unpacked.join(file)).ok(),
                fs::read(checkout().join(file)).ok(),
                "{file} in {name}"
            );
        }
        patches += &format!("{name}.path = {unpacked:?}\n");
    }

    let project = counter_from(&format!("version = '{VERSION}'"));
    project.write("Cargo.toml", project.read("Cargo.toml") + &patches);
    run(&project);

    // A package's own lock file names the registry's crates, so it is patched and locked again.
    let patched = |name: &str, dependencies: &[&str]| {
        let package = packages.path(format!("{name}-{VERSION}"));
        let manifest = format!("{name}-{VERSION}/Cargo.toml");
        let mut text = packages.read(&manifest) + "\n[patch.crates-io]\n";
        for dependency in dependencies {
            text += &format!("{dependency}.path = '../{dependency}-{VERSION}'\n");
        }
        packages.write(&manifest, text);
        let mut update = packages.cargo("update --offline");
        update.args(dependencies).current_dir(&package).succeeds();
        package
    };
    let simulator = patched("wavelock-sim", &["wavelock-gfx"]);
    install_simulator(|cargo| cargo.arg("--path").arg(simulator));
    let checker = patched("wavelock-check", &["wavelock-gfx", "wavelock-sim"]);
    install_checker(|cargo| cargo.arg("--path").arg(checker));
}

#[test]
fn a_git_url_serves_a_project_and_cargo_install() {
    let _turn = ONE_AT_A_TIME.lock();
    let repository = Project::new();
    for file in files_under(checkout()) {
        repository.write(&file, fs::read(checkout().join(&file)).unwrap());
    }
    for words in [
        "init",
        "add .",
        "-c user.name=test -c user.email= -c commit.gpgsign=false commit --no-verify -m test",
    ] {
        Command::new("git")
            .args(words.split(' '))
            .current_dir(repository.path(""))
            .succeeds();
    }
    let url = format!("file://{}", repository.path("").display()).replace(' ', "%20");

    run(&counter_from(&format!("git = {url:?}")));
    install_simulator(|cargo| cargo.args(["--git", &url, "wavelock-sim"]));
    install_checker(|cargo| cargo.args(["--git", &url, "wavelock-check"]));
}

/// A copy of `examples/counter` in which `source` stands for each `path` to one of our crates.
fn counter_from(source: &str) -> Project {
    let (project, example) = (Project::new(), checkout().join("examples/counter"));
    for file in files_under(&example) {
        let mut text = fs::read_to_string(example.join(&file)).unwrap();
        for (dir, _) in CRATES {
            for up in ["../..", "../../.."] {
                text = text.replace(&format!("path = \"{up}/{dir}\""), source);
            }
        }
        project.write(&file, text);
    }
    project
}

/// The example checks its own result. A simulator that is not optimised compiles much sooner.
fn run(project: &Project) {
    project
        .cargo("run --config profile.dev.package.wavelock-sim.opt-level=0")
        .envs([("WAVELOCK_BACKEND", "sim"), ("WAVELOCK_GFX", "gfx942")])
        .succeeds();
}

/// Returns the folder that has it in `bin`.
fn install(source: impl FnOnce(&mut Command) -> &mut Command) -> Project {
    let home = Project::new();
    source(
        home.cargo("install --debug --locked --root")
            .arg(home.path("")),
    )
    .succeeds();
    home
}

fn install_simulator(source: impl FnOnce(&mut Command) -> &mut Command) {
    let home = install(source);
    write_kernels(&home);
    let code = Kernels::new(home.path("kernels"))
        .build(&"gfx942".parse().unwrap())
        .unwrap();
    let mut simulator = Command::new(home.path("bin/wavelock-sim"));
    simulator
        .arg(code)
        .args("store --grid 1 --block 1 --dump 0 buf:4".split(' '));
    assert_eq!(simulator.succeeds().out.trim(), "1111");
}

/// Cargo installs only the command, so that must be the runtime too.
fn install_checker(source: impl FnOnce(&mut Command) -> &mut Command) {
    const COUNT_GPUS: &str = r#"
        #include <dlfcn.h>
        #include <stdio.h>
        int main(void) {
            int count = 0, (*get)(int *) = dlsym(dlopen("libamdhip64.so.6", RTLD_NOW), "hipGetDeviceCount");
            return get(&count) || printf("%d", count) < 0;
        }"#;
    let home = install(source);
    home.write("count.c", COUNT_GPUS);
    let mut compile = Command::new("cc");
    compile.args(["count.c", "-ldl", "-o", "count"]);
    compile.current_dir(home.path("")).succeeds();
    let mut checker = Command::new(home.path("bin/wavelock-check"));
    checker.args(["--gfx", "gfx942,gfx1100", "--"]);
    assert_eq!(checker.arg(home.path("count")).succeeds().out, "2");
}

/// The files that a commit of the working tree would hold, relative to `dir`.
fn files_under(dir: &Path) -> Vec<PathBuf> {
    let mut git = Command::new("git");
    let listing = git
        .args([
            "ls-files",
            "-z",
            "--cached",
            "--others",
            "--exclude-standard",
        ])
        .current_dir(dir)
        .succeeds()
        .out;
    listing
        .split('\0')
        .map(PathBuf::from)
        .filter(|file| dir.join(file).is_file())
        .collect()
}
