//! Hangs are named, and slow kernels are left to finish.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use wavelock_sim::{Arg, Check, CodeObject, FindingKind, Gpu, Hang, Options};

use crate::compile::{code, targets};
use crate::{assert_gives, check, first_finding};

/// One target of each wave size. A loop that counts its polls takes a while to call a hang.
fn both_wave_sizes() -> [CodeObject; 2] {
    [code(("gfx942", "")), code(("gfx1100", ""))]
}

fn with_limit(kernel: &str, grid: u32, limit: u64) -> Check {
    check(&code(("gfx1100", "")), kernel, grid, 1).args([Arg::Zeroed(4096), Arg::U64(limit)])
}

#[track_caller]
fn assert_hangs(check: &Check, kind: Hang) {
    let finding = first_finding(check);
    assert_eq!(
        (finding.kind, finding.seed),
        (FindingKind::Hang(kind), 0),
        "{finding}"
    );
}

#[test]
fn a_textbook_lock_waits_on_its_own_wave() {
    for code in targets() {
        assert_hangs(&check(&code, "spin_lock", 1, 2), Hang::OwnWave);
    }
}

#[test]
fn a_textbook_ticket_lock_waits_on_its_own_wave_even_in_a_huge_grid() {
    for code in both_wave_sizes() {
        assert_hangs(&check(&code, "ticket_lock", 100_000, 64), Hang::OwnWave);
    }
}

#[test]
fn lanes_that_wait_for_the_other_arm_are_shown_its_write() {
    for code in both_wave_sizes() {
        let finding = first_finding(&check(&code, "other_arm", 3, 32));
        assert_eq!(finding.kind, FindingKind::Hang(Hang::OwnWave));
        assert_eq!(
            (finding.site.lanes, finding.other.unwrap().lanes),
            (0xaaaa_aaaa, 0x5555_5555)
        );
    }
}

#[test]
fn a_grid_barrier_needs_every_workgroup_resident() {
    let code = code(("gfx942", ""));
    let barrier = |grid| {
        check(&code, "grid_barrier", grid, 128).options(Options::default().resident_waves(8))
    };
    assert_gives(&barrier(4), 0, 512);
    assert_hangs(&barrier(5), Hang::NotResident);
}

#[test]
fn a_long_grid_that_thins_out_fills_up_again_when_its_waves_wait() {
    let check = check(&code(("gfx942", "")), "wait_for_later_workgroup", 4000, 1)
        .args([Arg::Zeroed(4 * 4000), Arg::U64(400)]);
    check.run(0).unwrap().assert_clean();
    assert_hangs(
        &check.options(Options::default().resident_waves(300)),
        Hang::NotResident,
    );
}

#[test]
fn leaders_that_wait_for_each_other_are_not_blamed_on_their_lanes() {
    for code in both_wave_sizes() {
        assert_hangs(&check(&code, "crossed_flags", 2, 64), Hang::EachOther);
    }
}

#[test]
fn a_wave_that_spins_short_of_a_barrier_makes_it_divergent() {
    for gfx in ["gfx90a", "gfx1201"] {
        assert_hangs(
            &check(&code((gfx, "")), "flag_behind_barrier", 1, 128),
            Hang::DivergentBarrier,
        );
    }
}

#[test]
fn a_barrier_that_keeps_opening_is_neither_progress_nor_divergent() {
    let check = check(&code(("gfx942", "")), "poll_with_barriers", 8, 256);
    assert_hangs(&check, Hang::EachOther);
}

#[test]
fn waves_that_end_leave_the_barrier() {
    for code in targets() {
        assert_gives(&check(&code, "early_exit", 2, 200), 0, 2 * 136);
    }
}

#[test]
fn waits_that_end_by_themselves_are_no_hang() {
    for check in [
        with_limit("wait_until_deadline", 4, 3600 * Gpu::CLOCK_HZ),
        with_limit("wait_for_some_polls", 2, 300_000),
        with_limit("compute_then_signal", 4, 3_000_000),
    ] {
        check.run(0).unwrap().assert_clean();
    }
}

#[test]
fn a_deadline_that_never_comes_is_a_hang() {
    assert_hangs(
        &with_limit("wait_until_deadline", 1, u64::MAX),
        Hang::EachOther,
    );
}

#[test]
fn a_livelock_ends_at_the_timeout_or_when_cancelled() {
    let timeout = Options::default().timeout(Duration::from_millis(20));
    let cancelled = Options::default().cancel(Arc::new(AtomicBool::new(true)));
    for options in [timeout, cancelled] {
        let finding = first_finding(&with_limit("livelock", 2, u64::MAX).options(options));
        assert_eq!(finding.kind, FindingKind::Timeout);
    }
}
