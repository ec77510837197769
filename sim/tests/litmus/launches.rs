//! Memory, modules and launches, as the host sees them.

use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread;

use wavelock_sim::{
    Arg, CodeObject, Error, FindingKind, Gpu, Hang, Launch, Module, Options, Target,
};

use crate::compile::{code, targets};
use crate::{check, first_finding};

/// The index of the word that `flag` names.
const FLAG: usize = 64;

fn load(code: &CodeObject) -> (Gpu, Module) {
    let mut gpu = Gpu::new(code.target().unwrap());
    let module = gpu.load(code).unwrap();
    (gpu, module)
}

fn launch(module: &Module, kernel: &str, buffer: u64) -> Launch {
    Launch::new(module, kernel)
        .unwrap()
        .args(buffer.to_le_bytes())
}

#[track_caller]
fn run_clean(gpu: &mut Gpu, launches: &[Launch], options: &Options) {
    assert_eq!(gpu.run(launches, options).unwrap().findings, []);
}

fn words<const N: usize>(gpu: &Gpu, address: u64) -> [u32; N] {
    let mut bytes = [[0; 4]; N];
    gpu.read(address, bytes.as_flattened_mut()).unwrap();
    bytes.map(u32::from_le_bytes)
}

/// Memory that is never freed, and its address on the GPU.
fn host_memory(gpu: &mut Gpu) -> (&'static [AtomicU32], u64) {
    let words: &[_] = Vec::leak((0..256).map(|_| AtomicU32::new(0)).collect());
    // SAFETY: leaked memory is valid for ever.
    (
        words,
        unsafe { gpu.map_host(NonNull::from(words).cast(), size_of_val(words)) }.unwrap(),
    )
}

#[test]
fn statics_are_relocated_and_persist_between_runs() {
    for code in targets() {
        let (mut gpu, module) = load(&code);
        let launch = Launch::new(&module, "statics").unwrap().grid([3, 1, 1]);
        for _ in 0..2 {
            run_clean(&mut gpu, std::slice::from_ref(&launch), &Options::default());
        }
        let read = |name| words(&gpu, module.global(name).unwrap().start);
        assert_eq!((read("launches"), read("start")), ([6], [46]));
    }
}

#[test]
fn every_thread_of_a_three_dimensional_grid_has_its_own_ids() {
    let (grid, block) = ([2, 3, 2], [3, 2, 3]);
    for code in targets() {
        let (mut gpu, module) = load(&code);
        let buffer = gpu.alloc(4 * 729).unwrap();
        run_clean(
            &mut gpu,
            &[launch(&module, "ids", buffer).grid(grid).block(block)],
            &Options::default(),
        );
        for (index, count) in (0..).zip(words::<729>(&gpu, buffer)) {
            let mut limits = (0..).zip(block.into_iter().chain(grid));
            let exists = limits.all(|(digit, limit)| index / 3_u32.pow(digit) % 3 < limit);
            assert_eq!(count, u32::from(exists), "index {index} on {code:?}");
        }
    }
}

#[test]
fn concurrent_launches_have_packets_and_ids_of_their_own() {
    for code in targets() {
        let (mut gpu, module) = load(&code);
        let buffers = [(); 2].map(|()| gpu.alloc(16).unwrap());
        let launches = buffers.map(|buffer| launch(&module, "dispatch", buffer).block([5, 1, 1]));
        run_clean(&mut gpu, &launches, &Options::default());
        let [a, b] = buffers.map(|buffer| words::<4>(&gpu, buffer));
        assert_eq!((a[1], b[1]), (5, 5));
        assert!(a[0] != b[0] && a[2..] != b[2..]);
    }
}

#[test]
fn one_launch_can_wait_for_another() {
    let (mut gpu, module) = load(&code(("gfx1201", "")));
    let buffer = gpu.alloc(1024).unwrap();
    let launches = ["wait_for_flag", "set_flag"].map(|kernel| launch(&module, kernel, buffer));
    run_clean(&mut gpu, &launches, &Options::default());
    assert_eq!(words(&gpu, buffer), [1]);
}

#[test]
fn a_host_thread_shares_a_lock_with_a_kernel() {
    let (mut gpu, module) = load(&code(("gfx942", "")));
    let (words, address) = host_memory(&mut gpu);
    let host = thread::spawn(|| {
        for _ in 0..500 {
            while words[FLAG]
                .compare_exchange(0, 1, Acquire, Relaxed)
                .is_err()
            {
                thread::yield_now();
            }
            let count = words[0].load(Relaxed);
            thread::yield_now();
            words[0].store(count + 1, Relaxed);
            words[FLAG].store(0, Release);
        }
    });
    let launch = launch(&module, "spin_lock", address).grid([500, 1, 1]);
    run_clean(&mut gpu, &[launch], &Options::default().host_threads(true));
    host.join().unwrap();
    assert_eq!(words[0].load(Relaxed), 1000);
}

#[test]
fn polling_host_memory_hangs_only_if_no_host_thread_takes_part() {
    let (mut gpu, module) = load(&code(("gfx1100", "")));
    let (words, address) = host_memory(&mut gpu);
    words[FLAG].store(1, Relaxed);
    let launches = [launch(&module, "spin_lock", address)];
    let mut outcome = |options| gpu.run(&launches, &options).unwrap().findings[0].kind;
    assert_eq!(
        outcome(Options::default()),
        FindingKind::Hang(Hang::EachOther)
    );
    let patient = Options::default().host_threads(true);
    assert_eq!(
        outcome(patient.timeout(std::time::Duration::from_millis(300))),
        FindingKind::Timeout
    );
}

#[test]
fn pcie_drops_other_atomics_on_the_older_targets() {
    for (gfx, expected) in [("gfx90a", 0), ("gfx1100", 0), ("gfx942", 6), ("gfx1201", 6)] {
        let (mut gpu, module) = load(&code((gfx, "")));
        let (words, address) = host_memory(&mut gpu);
        let launches = [launch(&module, "native_or", address)];
        let report = gpu.run(&launches, &Options::default()).unwrap();
        let kinds: Vec<_> = report.findings.iter().map(|it| it.kind).collect();
        let dropped = Vec::from_iter((expected == 0).then_some(FindingKind::DroppedAtomic));
        assert_eq!(kinds, dropped, "{gfx}");
        assert_eq!(words[0].load(Relaxed), expected, "{gfx}");
    }
}

#[test]
fn bounds_are_exact() {
    let store_at = |offset| {
        check(&code(("gfx1030", "")), "store_at", 1, 1).args([Arg::Zeroed(10), Arg::U64(offset)])
    };
    assert_eq!(store_at(6).run(0).unwrap().bytes(0)[6], 1);
    for offset in [7, 10, 1 << 32, 1 << 60, u64::MAX] {
        assert_eq!(
            first_finding(&store_at(offset)).kind,
            FindingKind::OutOfBounds
        );
    }
    let lds = check(&code(("gfx942", "")), "fill_dynamic_lds", 1, 64);
    lds.clone().dynamic_lds(256).run(0).unwrap().assert_clean();
    assert_eq!(first_finding(&lds.dynamic_lds(252)).site.lanes, 1 << 63);
}

#[test]
fn freed_memory_is_out_of_bounds() {
    let (mut gpu, module) = load(&code(("gfx942", "")));
    let buffer = gpu.alloc(64).unwrap();
    gpu.free(buffer).unwrap();
    gpu.alloc(64).unwrap();
    assert!(matches!(
        gpu.write(buffer, &[1]),
        Err(Error::BadAddress { .. })
    ));
    assert!(matches!(gpu.free(buffer), Err(Error::BadAddress { .. })));
    let report = gpu
        .run(&[launch(&module, "no_lock", buffer)], &Options::default())
        .unwrap();
    assert_eq!(report.findings[0].address, Some(buffer));
}

#[test]
fn writes_before_a_trap_reach_memory() {
    for code in targets() {
        let run = check(&code, "trap", 1, 1).run(0).unwrap();
        assert_eq!(
            (run.report.findings[0].kind, run.words(0)[0]),
            (FindingKind::Trap, 7)
        );
    }
}

#[test]
fn a_bare_trap_does_nothing_on_gfx110x() {
    for (gfx, stored) in [("gfx1030", 0), ("gfx1100", 7), ("gfx1201", 0)] {
        let run = check(&code((gfx, "")), "bare_trap", 1, 1).run(0).unwrap();
        assert_eq!(run.words(0)[0], stored, "{gfx}");
        assert_eq!(run.report.is_clean(), stored == 7, "{gfx}");
    }
}

#[test]
fn a_lane_has_the_stack_that_was_asked_for_and_no_more() {
    for code in targets() {
        let recurse = |depth, options| {
            let args = [Arg::Zeroed(4), Arg::U32(depth)];
            check(&code, "recurse", 1, 1).args(args).options(options)
        };
        let sized = |bytes| Options::default().stack_bytes(bytes);
        for (options, fits, overflows) in [
            (sized(1024), 2, 4),
            (Options::default(), 50, 64),
            (sized(Options::MAX_STACK_BYTES), 400, 512),
        ] {
            let run = recurse(fits, options.clone()).run(0).unwrap();
            run.assert_clean();
            assert_eq!(run.words(0), [fits]);
            let finding = first_finding(&recurse(overflows, options));
            assert_eq!(finding.kind, FindingKind::OutOfBounds);
            assert!(finding.detail.contains("stack overflowed"), "{finding}");
        }
        let error = recurse(0, sized(u32::MAX)).run(0).unwrap_err();
        assert!(error.to_string().contains("stack"), "{error}");
    }
}

#[test]
fn impossible_launches_are_refused_with_the_reason() {
    let code = code(("gfx942", ""));
    let (mut gpu, module) = load(&code);
    let options = Options::default().resident_waves(8);
    let launch = || launch(&module, "no_lock", 0);
    assert_eq!(launch().block([65, 1, 1]).resident_workgroups(&options), 4);
    for (launch, reason) in [
        (launch().grid([1, 0, 1]), "empty"),
        (launch().block([1025, 1, 1]), "at most 1024"),
        (
            launch().grid([u32::MAX, 1, 1]).block([2, 1, 1]),
            "below 2^32",
        ),
        (launch().dynamic_lds(u32::MAX), "LDS"),
        (launch().args([0; 4]), "8 bytes of arguments"),
        (launch().block([1024, 1, 1]), "16 waves"),
        (
            launch().grid([9, 1, 1]).cooperative(true),
            "only 8 of its 9",
        ),
    ] {
        let error = gpu.run(&[launch], &options).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    assert!(matches!(
        Gpu::new(Target::Gfx1100).load(&code),
        Err(Error::WrongTarget { .. })
    ));
}

#[test]
fn a_gpu_can_move_to_another_thread() {
    let (gpu, module) = load(&code(("gfx942", "")));
    let moved = thread::spawn(move || (gpu.target(), module.code().version()));
    assert_eq!(moved.join().unwrap(), (Target::Gfx942, 6));
}
