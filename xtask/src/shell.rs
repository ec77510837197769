//! Running other programs in the repository.

use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use anyhow::{Context, Result, bail, ensure};

/// The top of the repository.
pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask is a folder of the repository")
}

/// Where cargo puts what it builds.
pub(crate) fn target_dir() -> PathBuf {
    env::var_os("CARGO_TARGET_DIR")
        .and_then(|dir| std::path::absolute(dir).ok())
        .unwrap_or_else(|| root().join("target"))
}

/// Every folder below `dir` that has a `Cargo.toml`.
pub(crate) fn packages_under(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut packages = Vec::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let (name, path) = (entry.file_name(), entry.path());
        if entry.file_type()?.is_dir()
            && name != "target"
            && !name.as_encoded_bytes().starts_with(b".")
        {
            packages.extend(path.join("Cargo.toml").exists().then(|| path.clone()));
            packages.extend(packages_under(&path)?);
        }
    }
    packages.sort();
    Ok(packages)
}

/// The cargo that runs us, at the top of the repository. `words` are split at spaces.
pub(crate) fn cargo(words: &str) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo
        .current_dir(root())
        .env("CARGO_TARGET_DIR", target_dir())
        .args(words.split(' '));
    cargo
}

/// Runs a command that must succeed. All that it prints goes to standard error, which leaves standard output to results.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let status = command
        .stdout(io::stderr())
        .status()
        .with_context(|| format!("cannot start {}", describe(command)))?;
    ensure!(status.success(), "{} failed ({status})", describe(command));
    Ok(())
}

/// Like [`run`], but shows the output only on failure, in one piece: for commands that run side by side.
///
/// Nobody can see such a command hang, so it has a deadline.
pub(crate) fn run_quietly(command: &mut Command) -> Result<()> {
    run_within(Duration::from_secs(15 * 60), command)
}

fn run_within(limit: Duration, command: &mut Command) -> Result<()> {
    let mut log = tempfile::tempfile()?;
    command.stdout(log.try_clone()?).stderr(log.try_clone()?);
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot start {}", describe(command)))?;
    let start = Instant::now();
    let failure = loop {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => break format!("failed ({status})"),
            None if start.elapsed() < limit => thread::sleep(Duration::from_millis(20)),
            None => {
                child.kill().and_then(|()| child.wait())?;
                break format!("did not end within {limit:?}");
            }
        }
    };
    let mut output = Vec::new();
    log.rewind().and_then(|()| log.read_to_end(&mut output))?;
    bail!(
        "{} {failure}\n{}",
        describe(command),
        String::from_utf8_lossy(&output)
    )
}

/// Whether a program is installed, and succeeds with these arguments.
pub(crate) fn works(program: &str, args: &[&str]) -> bool {
    let status = Command::new(program)
        .args(args)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status();
    status.is_ok_and(|status| status.success())
}

/// Does `work` for each item, one to a processor. After a failure no further item is started.
pub(crate) fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut results: Vec<_> = items.iter().map(|_| None).collect();
    let queue = Mutex::new(items.iter().zip(&mut results));
    let next = || queue.lock().expect("no worker panics in the queue").next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some((item, result)) = next() {
                    if result.insert(work(item)).is_err() {
                        while next().is_some() {}
                    }
                }
            });
        }
    });
    results.into_iter().flatten().collect()
}

fn describe(command: &Command) -> String {
    let program = Path::new(command.get_program())
        .file_name()
        .unwrap_or_default();
    let words: Vec<_> = [program]
        .into_iter()
        .chain(command.get_args())
        .map(|word| word.to_string_lossy())
        .collect();
    format!("`{}`", words.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quiet_command_that_fails_or_hangs_is_reported() {
        let failed = run_quietly(Command::new("sh").args(["-c", "echo $((6 * 7)); exit 3"]));
        assert!(
            failed
                .unwrap_err()
                .to_string()
                .ends_with("(exit status: 3)\n42\n")
        );
        let hung = run_within(Duration::ZERO, Command::new("sleep").arg("600"));
        assert!(hung.unwrap_err().to_string().contains("did not end"));
    }

    #[test]
    fn parallel_work_keeps_its_order_and_its_failures() {
        let items: Vec<u32> = (0..50).collect();
        assert_eq!(in_parallel(&items, |&item| Ok(item)).unwrap(), items);
        let failed = in_parallel(
            &items,
            |&item| {
                if item == 7 { bail!("seven") } else { Ok(()) }
            },
        );
        assert_eq!(failed.unwrap_err().to_string(), "seven");
    }
}
