//! Two GPUs that share host memory.

use wavelock_sim::{Error, Finding, FindingKind, Options, Progress};

use crate::rig::{FLAG, Rig};

/// The targets whose instructions tell agent scope from system scope.
const TELLING: [&str; 3] = ["gfx90a", "gfx942", "gfx1201"];

/// Runs 20 workgroups of a kernel on each of the GPUs `users`, and returns the count too.
fn contend(
    gpus: [&'static str; 2],
    users: [usize; 2],
    kernel: &str,
    seed: u64,
) -> (Vec<Finding>, u32) {
    let mut rig = Rig::new(&gpus);
    rig.use_host_memory();
    rig.options = Options::default().seed(seed);
    let streams = users.map(|gpu| {
        let stream = rig.system.stream(gpu);
        rig.queue(stream, rig.kernel(gpu, kernel).grid([20, 1, 1]));
        stream
    });
    (rig.finish(&streams), rig.word(0))
}

#[test]
fn a_lock_of_system_scope_works_between_any_two_gpus() {
    let targets = ["gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"];
    for (first, second) in targets
        .into_iter()
        .flat_map(|it| targets.map(|other| (it, other)))
    {
        for seed in 0..4 {
            let outcome = contend([first, second], [0, 1], "system_lock", seed);
            assert_eq!(outcome, (vec![], 40), "{first} and {second}");
        }
    }
}

#[test]
fn agent_scope_is_too_narrow_between_two_gpus_but_not_within_one() {
    for gfx in TELLING {
        for (kernel, cause) in [
            ("spin_lock", "narrow"),
            ("system_lock_with_agent_release", "the release between them"),
            ("system_lock_with_agent_acquire", "the acquire between them"),
        ] {
            let (findings, _) = contend([gfx; 2], [0, 1], kernel, 0);
            let is_named = |it: &Finding| it.detail.contains(cause) && !it.uncertain;
            assert!(
                findings.iter().any(is_named),
                "{kernel} on {gfx}: {findings:#?}"
            );
            assert_eq!(
                contend([gfx; 2], [1, 1], kernel, 0),
                (vec![], 40),
                "{kernel} on {gfx}"
            );
        }
    }
}

#[test]
fn the_host_does_not_pass_a_release_of_agent_scope_on_to_another_gpu() {
    for gfx in ["gfx942", "gfx1201"] {
        let mut rig = Rig::new(&[gfx; 2]);
        rig.use_host_memory();
        rig.options = Options::default().host_threads(true);
        let streams = [0, 1].map(|gpu| {
            let stream = rig.system.stream(gpu);
            rig.queue(stream, rig.kernel(gpu, "spin_lock"));
            while rig.system.advance() != Progress::Done {}
            stream
        });
        assert_ne!(rig.finish(&streams), [], "{gfx}");
    }
}

#[test]
fn atomics_of_agent_scope_race_between_two_gpus() {
    for gfx in ["gfx942", "gfx1201"] {
        let (findings, _) = contend([gfx; 2], [0, 1], "count_data", 0);
        assert!(
            findings[0].detail.contains("the other GPU"),
            "{}",
            findings[0]
        );
    }
}

#[test]
fn an_event_orders_two_gpus() {
    for gfx in TELLING {
        let mut rig = Rig::new(&[gfx; 2]);
        rig.use_host_memory();
        let streams = [0, 1].map(|gpu| rig.system.stream(gpu));
        for gpu in [0, 1, 0, 1] {
            let job = rig.queue(streams[gpu], rig.kernel(gpu, "no_lock"));
            rig.system.order_after(streams[1 - gpu], job);
        }
        assert_eq!((rig.finish(&streams), rig.word(0)), (vec![], 4));
    }
}

#[test]
fn a_gpu_that_hangs_or_traps_leaves_the_other_running() {
    for (gfx, kernel) in [
        ("gfx942", "await_flag"),
        ("gfx1100", "await_flag"),
        ("gfx1201", "trap"),
    ] {
        let mut rig = Rig::new(&[gfx; 2]);
        let [survivor, helper] = rig.streams();
        let waiting = rig.launch(survivor, "await_flag");
        let own = std::mem::replace(&mut rig.buffer, rig.system.alloc(1, 1024).unwrap());
        let doomed = rig.queue(rig.system.stream(1), rig.kernel(1, kernel));
        assert_eq!(rig.system.wait(doomed), Progress::Failed);
        let found = rig.findings().into_iter();
        assert!(
            found
                .map(|(job, it)| (job, it.kind.is_fatal()))
                .eq([(doomed, true)])
        );

        rig.buffer = own;
        assert_eq!(rig.system.poll(waiting), Progress::Running);
        rig.set(helper, FLAG, 1);
        assert_eq!(rig.finish(&[survivor]), []);
    }
}

#[test]
fn a_gpu_cannot_use_the_memory_or_the_modules_of_another() {
    let rig = Rig::new(&["gfx942"; 2]);
    let stream = rig.system.stream(1);
    let foreign = rig
        .system
        .launch(stream, rig.kernel(0, "no_lock"), &rig.options);
    assert!(matches!(foreign, Err(Error::Launch { .. })));

    let job = rig.queue(stream, rig.kernel(1, "no_lock"));
    assert_eq!(rig.system.wait(job), Progress::Failed);
    let (_, fault) = &rig.findings()[0];
    assert_eq!(fault.kind, FindingKind::OutOfBounds);
    assert!(fault.detail.contains("another GPU"), "{fault}");
}
