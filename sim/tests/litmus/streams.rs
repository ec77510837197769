//! Streams of one GPU: what overlaps, what is ordered, and what races.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::Release;
use std::thread;
use std::time::Duration;

use wavelock_sim::{Error, FindingKind, Hang, Launch, Options, Progress, Stream};

use crate::compile::code;
use crate::rig::{FLAG, OUT, Rig};

fn rigs() -> impl Iterator<Item = Rig> {
    let targets = ["gfx90a", "gfx942", "gfx1100", "gfx1201"];
    targets.into_iter().map(|gfx| Rig::new(&[gfx]))
}

/// Runs until every job has ended, without ordering anything.
fn drain(rig: &Rig) {
    while rig.system.advance() != Progress::Done {}
}

#[test]
fn a_hold_keeps_its_stream_waiting_until_it_is_released() {
    let rig = Rig::new(&["gfx942"]);
    let ([stream], system) = (rig.streams(), &rig.system);
    rig.launch(stream, "no_lock");
    let hold = system.hold(stream);
    let last = rig.launch(stream, "no_lock");
    assert!(!system.is_reached(hold));
    assert_eq!(rig.poll_on(last), Progress::Stuck);
    assert!(system.is_reached(hold) && !system.is_reached(last));
    assert_eq!(rig.word(0), 1);
    system.release(hold);
    assert_eq!(rig.finish(&[stream]), []);
    assert_eq!(rig.word(0), 2);
}

#[test]
fn the_jobs_of_one_stream_run_in_order() {
    for rig in rigs() {
        let [stream] = rig.streams();
        let (system, buffer) = (&rig.system, rig.buffer);
        system.upload(stream, buffer, vec![7, 0, 0, 0]).unwrap();
        (0..1000).for_each(|_| _ = rig.launch(stream, "no_lock"));
        system.copy(stream, buffer + OUT, buffer, 4).unwrap();
        let mut total = 0_u32;
        // SAFETY: `total` is left alone until the stream has been waited for.
        unsafe { system.download(stream, NonNull::from(&mut total).cast(), buffer + OUT, 4) }
            .unwrap();
        assert_eq!(rig.word(0), 0, "nothing runs before the host waits");
        assert_eq!(rig.finish(&[stream]), []);
        assert_eq!(total, 1007);
    }
}

#[test]
fn a_fill_repeats_its_pattern_across_pieces() {
    let rig = Rig::new(&["gfx942"]);
    let ([stream], len) = (rig.streams(), 200_000);
    let [from, to] = [(); 2].map(|()| rig.system.alloc(0, len + 1).unwrap());
    rig.system.fill(stream, from, &[1, 2, 3], len).unwrap();
    rig.system.copy(stream, to, from, len + 1).unwrap();
    assert_eq!(rig.finish(&[stream]), []);
    let mut bytes = vec![9; len as usize + 1];
    rig.system.read(to, &mut bytes).unwrap();
    let pattern = [1, 2, 3].into_iter().cycle().take(len as usize);
    assert!(bytes.into_iter().eq(pattern.chain([0])));
    let overrun = rig.system.copy(stream, to + 2, from, len);
    assert!(matches!(overrun, Err(Error::BadAddress { .. })));
}

#[test]
fn launches_of_two_streams_and_modules_race_even_if_they_never_overlap() {
    for rig in rigs() {
        let [first, second] = rig.streams();
        rig.launch(first, "no_lock");
        drain(&rig);
        let other = rig.system.load(0, rig.modules[0].code()).unwrap();
        let launch = Launch::new(&other, "read_data").unwrap();
        let job = rig.queue(second, launch.args(rig.buffer.to_le_bytes()));
        drain(&rig);
        let [(reported, race)] = &rig.findings()[..] else {
            panic!("expected one race");
        };
        assert_eq!((*reported, race.kind), (job, FindingKind::StaleRead));
        assert_eq!(race.other.as_ref().unwrap().kernel, "no_lock");
        assert!(race.detail.contains("different streams"), "{race}");
    }
}

#[test]
fn an_event_or_a_wait_of_the_host_orders_two_streams() {
    let orders: [fn(&Rig, Stream, Stream); 2] = [
        |rig, first, second| rig.system.order_after(second, rig.system.last(first)),
        |rig, first, _| _ = rig.system.wait(rig.system.last(first)),
    ];
    for order in orders {
        for rig in rigs() {
            // The third keeps the system from ever being idle.
            let [first, second, third] = rig.streams();
            rig.launch(third, "await_flag");
            for _ in 0..5 {
                rig.launch(first, "no_lock");
                order(&rig, first, second);
                rig.launch(second, "no_lock");
                order(&rig, second, first);
            }
            rig.set(first, FLAG, 1);
            assert_eq!(rig.finish(&[first, second, third]), []);
            assert_eq!(rig.word(0), 10);
        }
    }
}

#[test]
fn an_event_does_not_cover_what_is_queued_behind_it() {
    let rig = Rig::new(&["gfx942"]);
    let [first, second] = rig.streams();
    let event = rig.launch(first, "set_flag");
    rig.launch(first, "no_lock");
    rig.system.order_after(second, event);
    rig.launch(second, "read_data");
    assert_eq!(rig.finish(&[first, second])[0].kind, FindingKind::StaleRead);
}

#[test]
fn a_stuck_kernel_goes_on_when_later_work_sets_its_flag() {
    let senders: [fn(&Rig, Stream); 3] = [
        |rig, stream| _ = rig.launch(stream, "send"),
        |rig, stream| _ = rig.set(stream, FLAG, 1),
        |rig, stream| _ = rig.system.upload(stream, rig.buffer + FLAG, vec![1]),
    ];
    for send in senders {
        for rig in rigs() {
            let [waiter, sender] = rig.streams();
            let job = rig.launch(waiter, "receive");
            assert_eq!(rig.poll_on(job), Progress::Stuck);
            // The flag also passes on what came before it in its stream.
            rig.set(sender, 0, 41);
            rig.launch(sender, "no_lock");
            send(&rig, sender);
            assert_eq!(rig.finish(&[waiter, sender]), []);
            assert_eq!(rig.word(OUT), 42);
        }
    }
}

#[test]
fn what_a_kernel_has_acquired_holds_for_the_rest_of_its_stream() {
    for rig in rigs() {
        let [waiter, sender] = rig.streams();
        rig.launch(waiter, "await_flag");
        rig.launch(waiter, "read_data");
        rig.launch(sender, "increment_and_send");
        assert_eq!(rig.finish(&[waiter, sender]), []);
        assert_eq!(rig.word(OUT), 1);
    }
}

#[test]
fn the_host_can_watch_a_flag_with_copies() {
    for rig in rigs() {
        let [worker, watcher] = rig.streams();
        rig.launch(worker, "increment_and_send");
        let seen = rig.buffer + OUT + 4;
        while rig.word(OUT + 4) == 0 {
            let copy = rig.system.copy(watcher, seen, rig.buffer + FLAG, 4);
            rig.system.wait(copy.unwrap());
        }
        rig.launch(watcher, "read_data");
        assert_eq!(rig.finish(&[watcher, worker]), []);
    }
}

#[test]
fn a_kernel_races_with_a_transfer_of_another_stream_in_either_order() {
    let fill: fn(&Rig, Stream) = |rig, stream| _ = rig.set(stream, 0, 5);
    let copy: fn(&Rig, Stream) =
        |rig, stream| _ = rig.system.copy(stream, rig.buffer + 768, rig.buffer, 128);
    let cases = [
        ("read_data", fill, Some(FindingKind::StaleRead)),
        ("count_data", fill, Some(FindingKind::LostWrite)),
        ("racing_plain_stores", copy, Some(FindingKind::StaleRead)),
        ("read_data", copy, None),
    ];
    for (kernel, transfer, expected) in cases {
        for kernel_first in [false, true] {
            for rig in rigs() {
                let [first, second] = rig.streams();
                rig.launch(first, kernel);
                if kernel_first {
                    drain(&rig);
                }
                transfer(&rig, second);
                let findings = rig.finish(&[first, second]);
                let found = findings.iter().map(|it| (it.kind, &*it.site.kernel));
                assert!(
                    found.eq(expected.map(|kind| (kind, kernel))),
                    "{kernel}: {findings:?}"
                );
            }
        }
    }
}

#[test]
fn a_hang_is_reported_for_its_own_launch_and_fails_the_rest() {
    let rig = Rig::new(&["gfx1201"]);
    let [first, second] = rig.streams();
    let before = rig.launch(first, "no_lock");
    let hung = rig.launch(first, "await_flag");
    // It would set the flag, but it waits for the kernel that waits for the flag.
    rig.system.order_after(second, hung);
    let behind = rig.set(second, FLAG, 1);
    assert_eq!(rig.system.wait(behind), Progress::Failed);
    let [(job, finding)] = &rig.findings()[..] else {
        panic!("expected one hang");
    };
    assert_eq!(
        (*job, finding.kind),
        (hung, FindingKind::Hang(Hang::EachOther))
    );
    assert_eq!(
        [before, hung].map(|job| rig.system.poll(job)),
        [Progress::Done, Progress::Failed]
    );

    rig.launch(first, "no_lock");
    assert_eq!(rig.finish(&[first]), []);
    assert_eq!((rig.word(0), rig.word(FLAG)), (2, 0));
}

#[test]
fn a_timeout_belongs_to_the_launch_that_set_it() {
    let mut rig = Rig::new(&["gfx942"]);
    let [first, second] = rig.streams();
    rig.launch(first, "await_flag");
    rig.options = Options::default().timeout(Duration::ZERO);
    let hasty = rig.launch(second, "await_flag");
    assert_eq!(rig.system.wait(hasty), Progress::Failed);
    let found = rig.findings().into_iter().map(|(job, it)| (job, it.kind));
    assert!(found.eq([(hasty, FindingKind::Timeout)]));
}

#[test]
fn a_flag_that_the_host_sets_just_before_it_waits_is_no_hang() {
    let mut rig = Rig::new(&["gfx942"]);
    let words = rig.use_host_memory();
    let [stream] = rig.streams();
    let job = rig.queue(stream, rig.kernel(0, "await_flag").grid([200, 1, 1]));
    assert_eq!(rig.poll_on(job), Progress::Stuck);
    words[FLAG as usize / 4].store(1, Release);
    assert_eq!(rig.finish(&[stream]), []);
}

#[test]
fn one_thread_allocates_loads_and_launches_while_another_runs_the_gpu() {
    let rig = Rig::new(&["gfx942"]);
    let [waiter] = rig.streams();
    let job = rig.launch(waiter, "await_flag");
    thread::scope(|scope| {
        scope.spawn(|| while rig.system.poll(job) != Progress::Done {});
        assert_eq!(rig.poll_on(job), Progress::Stuck);
        let spare = rig.system.alloc(0, 64).unwrap();
        rig.system.free(spare).unwrap();
        let module = rig.system.load(0, &code(("gfx942", ""))).unwrap();
        let launch = Launch::new(&module, "set_flag").unwrap();
        rig.queue(rig.system.stream(0), launch.args(rig.buffer.to_le_bytes()));
    });
    assert_eq!(rig.finish(&[waiter]), []);
}

#[test]
fn a_seed_replays_overlapping_streams() {
    let run = |seed| {
        let mut rig = Rig::new(&["gfx942"]);
        rig.options = Options::default().seed(seed);
        let streams: [_; 3] = rig.streams();
        for stream in streams.repeat(2) {
            rig.queue(stream, rig.kernel(0, "no_lock").grid([9, 1, 1]));
        }
        let mut findings = rig.finish(&streams);
        findings.iter_mut().for_each(|finding| finding.seed = 0);
        (findings, rig.word(0))
    };
    assert_eq!(run(3), run(3));
    assert_ne!(run(3), run(4));
}
