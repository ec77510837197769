//! The program, on the files that people really have.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

fn word_count(name: &str, text: &[u8]) -> Command {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::write(&path, text).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_word-count"));
    command.arg(path).env("WAVELOCK_BACKEND", "sim");
    command
}

fn counts(name: &str, text: &[u8]) -> Vec<u8> {
    let output = word_count(name, text).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout
}

#[test]
fn the_most_frequent_come_first_and_ties_in_byte_order() {
    assert_eq!(counts("ties", b"b c a B c"), b"2 c\n1 B\n1 a\n1 b\n");
}

#[test]
fn all_six_kinds_of_white_space_separate() {
    assert_eq!(
        counts("with spaces", b" a\r\na\ta\x0ba\x0ca  a\n"),
        b"6 a\n"
    );
}

#[test]
fn other_bytes_are_kept_as_they_are() {
    assert_eq!(
        counts("binary", b"\xff\0\xa0 \xfe \xff\0\xa0"),
        b"2 \xff\0\xa0\n1 \xfe\n"
    );
}

#[test]
fn a_file_without_words_has_no_lines() {
    assert_eq!(counts("empty", b""), b"");
    assert_eq!(counts("blank", b" \n\n"), b"");
}

#[test]
fn long_words_are_compared_to_their_last_byte() {
    let stem = "x".repeat(20_000);
    let printed = counts("long", format!("{stem}a {stem}b {stem}a").as_bytes());
    assert!(printed == format!("2 {stem}a\n1 {stem}b\n").as_bytes());
}

#[test]
fn a_text_in_which_no_word_repeats_fits() {
    let text: String = (10_000..15_000).map(|i| format!("{i} ")).collect();
    let expected: String = (10_000..15_000).map(|i| format!("1 {i}\n")).collect();
    assert!(counts("distinct", text.as_bytes()) == expected.as_bytes());
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (_, writer) = io::pipe().unwrap();
    let output = word_count("piped", b"a b").stdout(writer).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn a_missing_file_is_named() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_word-count"));
    let output = command.arg("no such file").output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot read no such file"));
}
