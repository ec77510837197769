//! Runs `wavelock-check`, and looks at what it says.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use crate::program;

#[derive(Debug)]
pub(crate) struct Verdict {
    pub(crate) code: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
}

pub(crate) fn checker() -> PathBuf {
    let built = env::current_exe()
        .unwrap()
        .with_file_name("../wavelock-check");
    (built.canonicalize()).expect("run `cargo build -p wavelock-check` first")
}

/// `options` are the command's, with spaces between, and `arguments` are the program's.
pub(crate) fn command(options: &str, program: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(checker());
    command
        .args(options.split_whitespace())
        .arg("--")
        .arg(program)
        .args(arguments);
    command
}

pub(crate) fn check(options: &str, program: &Path, arguments: &[&str]) -> Verdict {
    Verdict::of(&mut command(options, program, arguments))
}

/// `file:line` of the line of a program that ends with this comment.
pub(crate) fn line_of(file: &str, comment: &str) -> String {
    let text = fs::read_to_string(program::source(file)).unwrap();
    let index = text
        .lines()
        .position(|it| it.ends_with(&format!("// {comment}")));
    format!("{file}:{}", index.unwrap() + 1)
}

impl Verdict {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        let code = output.status.code();
        Self { code, out, err }
    }

    /// Checks the exit code, and that standard error has each of `parts`.
    #[track_caller]
    pub(crate) fn is(self, code: i32, parts: &[&str]) -> Self {
        let says_all = parts.iter().all(|part| self.err.contains(part));
        assert!(
            self.code == Some(code) && says_all,
            "not {code} and {parts:?}: {:?}\n{}",
            self.code,
            self.err
        );
        self
    }

    #[track_caller]
    pub(crate) fn assert_clean(self) -> Self {
        self.is(0, &["no findings"])
    }

    pub(crate) fn json(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap();
        self.err.lines().map(parse).collect()
    }
}
