//! Random safe kernels, with branches, loops and early exits that depend on the lane around
//! barriers, wave operations and every primitive. Each must compute what the CPU says.
//!
//! `GENERATED_SEEDS=1000..2000` tries other kernels than the usual ones.

mod arms;
mod generate;
mod interpret;
mod syntax;

use std::collections::BTreeSet;
use std::error::Error;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use fastrand::Rng;
use wavelock_build::Kernels;
use wavelock_host::{Backend, Device, Module, Options, RawCall, Shape};

use crate::syntax::{BARRIERS, CALLS, Kernel, N, PRELUDE, THREADS, WORKGROUPS};

const USUAL_SEEDS: Range<u64> = 0..150;
/// More words than the prelude's `World` has.
const WORLD_WORDS: usize = 4096;

fn seeds() -> Range<u64> {
    env::var("GENERATED_SEEDS").map_or(USUAL_SEEDS, |text| {
        let (start, end) = text.split_once("..").expect("seeds are written START..END");
        start.parse().unwrap()..end.parse().unwrap()
    })
}

/// Writes a crate of that `source`, and returns its folder.
fn write_crate(name: &str, source: String) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let manifest = format!(
        "package = {{ name = {name:?}, edition = \"2024\" }}\nlib.path = \"lib.rs\"\n\
         dependencies.wavelock.path = {:?}\nworkspace = {{}}\n",
        root.join("device")
    );
    fs::create_dir_all(dir.join(".cargo")).unwrap();
    // With the same versions and target folder as the workspace, it shares the macros.
    fs::copy(root.join("Cargo.lock"), dir.join("Cargo.lock")).unwrap();
    let config = "build.target-dir = \"../..\"".to_owned();
    for (file, text) in [
        ("Cargo.toml", manifest),
        (".cargo/config.toml", config),
        ("lib.rs", source),
    ] {
        if fs::read_to_string(dir.join(file)).ok().as_ref() != Some(&text) {
            fs::write(dir.join(file), text).unwrap();
        }
    }
    dir
}

fn check(device: &Device, module: &Module, kernel: &Kernel) -> Result<(), Box<dyn Error>> {
    let (world, name) = (
        device.zeroed_buffer::<u64>(WORLD_WORDS)?,
        format!("seed_{}", kernel.seed),
    );
    // SAFETY: each kernel takes a `World`, for which these zeros will do.
    let call = |name| unsafe { RawCall::new(name) }.pointer(&world);
    module.launch(call("before"), Shape::new(1, 1))?;
    module.launch(call(&name).value(N), Shape::new(WORKGROUPS, THREADS))?;
    module.launch(call("after"), Shape::new(1, 1))?;

    let (wave_size, mut expected) = (module.wave_size(&name)?, vec![0]);
    for workgroup in 0..WORKGROUPS {
        let (states, sum) = interpret::run(kernel, workgroup, wave_size);
        expected[0] += sum;
        expected.extend(states.into_iter().map(u64::from));
    }
    let actual = world.read()?;
    match expected
        .iter()
        .zip(actual)
        .position(|(wanted, got)| *wanted != got)
    {
        None => Ok(()),
        Some(0) => Err("the sum is wrong".into()),
        Some(thread) => Err(format!("the state of thread {} is wrong", thread - 1).into()),
    }
}

/// Builds the crate in `dir`, and loads it on the simulator.
fn load(dir: &Path, target: &str) -> (Device, Module) {
    let code = Kernels::new(dir).build(&target.parse().unwrap());
    let code = code.unwrap_or_else(|error| panic!("{error}"));
    let device = Options::new()
        .backend(Backend::Sim)
        .target(target)
        // A wrong kernel can loop for ever. A right one takes a few milliseconds.
        .deadline(Duration::from_secs(5))
        .open(&[])
        .unwrap();
    let module = device.load_file(code).unwrap();
    (device, module)
}

/// Checks every other kernel, from number `first` on.
fn check_half(target: &str, first: usize) {
    let kernels = Vec::from_iter(seeds().skip(first).step_by(2).map(generate::kernel));
    let source = PRELUDE.to_owned() + &String::from_iter(kernels.iter().map(Kernel::to_string));
    let dir = write_crate(&format!("generated-{target}"), source);
    let (device, module) = load(&dir, target);
    let failure = |kernel: &Kernel| {
        let error = check(&device, &module, kernel).err()?;
        Some(format!("seed_{}: {error}\n", kernel.seed))
    };
    let failures = String::from_iter(kernels.iter().filter_map(failure));
    assert!(
        failures.is_empty(),
        "in {}/lib.rs:\n{failures}",
        dir.display()
    );
}

#[test]
fn kernels_compute_what_the_cpu_does_in_waves_of_64() {
    check_half("gfx942", 0);
}

#[test]
fn kernels_compute_what_the_cpu_does_in_waves_of_32() {
    check_half("gfx1100", 1);
}

#[test]
fn each_lane_gets_the_value_of_its_own_arm() {
    const THREADS: u32 = 256;
    let nest = |seed| {
        let value = arms::Value::random(&mut Rng::with_seed(seed), 2 + seed as u32 % 3);
        (format!("seed_{seed}"), value)
    };
    let nests = Vec::from_iter(seeds().map(nest));
    let source = String::from_iter(nests.iter().map(|(name, value)| value.kernel(name)));
    let dir = write_crate("generated-arms", arms::PRELUDE.to_owned() + &source);
    let (device, module) = load(&dir, "gfx942");

    let mut rng = Rng::with_seed(0);
    let (words, states): (Vec<u64>, Vec<u32>) =
        (0..THREADS).map(|_| (rng.u64(..), rng.u32(..100))).unzip();
    let inputs = device.buffer(&words).unwrap();
    let is_wrong = |(name, value): &&(String, arms::Value)| {
        let [changing, results] = [(); 2].map(|()| device.buffer(&states).unwrap());
        // SAFETY: each kernel takes these three slices.
        let call = unsafe { RawCall::new(name) }.pointer(&inputs);
        let call = (call.value(words.len()).pointer(&changing)).value(words.len());
        let call = call.pointer(&results).value(words.len());
        module.launch(call, Shape::new(1, THREADS)).unwrap();
        let on_cpu = |(&word, mut state)| value.evaluate(word, &mut state);
        results.read().unwrap() != Vec::from_iter(words.iter().zip(states.clone()).map(on_cpu))
    };
    let wrong = Vec::from_iter(nests.iter().filter(is_wrong).map(|(name, _)| name));
    assert!(wrong.is_empty(), "in {}/lib.rs: {wrong:?}", dir.display());
}

#[test]
fn the_usual_kernels_make_every_call() {
    let source = String::from_iter(USUAL_SEEDS.map(|seed| generate::kernel(seed).to_string()));
    let unused = CALLS
        .iter()
        .chain(BARRIERS)
        .filter(|call| !source.contains(**call));
    assert_eq!(BTreeSet::from_iter(unused), BTreeSet::new());
}
