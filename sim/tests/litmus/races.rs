//! Races are found where the machine code has them, and nowhere else.

use wavelock_sim::CodeObject;
use wavelock_sim::FindingKind::{LostWrite, StaleRead, Uninitialised};

use crate::compile::{code, file, targets, variants};
use crate::{assert_gives, check, first_finding, runs};

/// Where `copy_out` puts its first word.
const OUT: usize = 128;

#[test]
fn correct_locks_are_clean_and_exact() {
    for code in variants() {
        assert_gives(&check(&code, "spin_lock", 20, 1), 0, 20);
        assert_gives(&check(&code, "ticket_lock", 20, 1), 0, 20);
        assert_gives(&check(&code, "leader_locks", 6, 128), 0, 6);
        assert_gives(&check(&code, "grid_barrier", 5, 128), OUT + 4, 5 * 128);
    }
}

#[test]
fn waves_of_one_workgroup_can_release_different_locks_at_once() {
    for code in variants() {
        assert_gives(&check(&code, "many_locks", 8, 512), 6, 64);
    }
}

#[test]
fn a_leaders_release_covers_the_stores_of_its_workgroup() {
    for code in variants() {
        assert_gives(&check(&code, "leader_releases", 2, 128), OUT, 42);
    }
}

#[test]
fn a_flag_that_has_been_acquired_can_be_used_plainly() {
    for code in targets() {
        assert_gives(&check(&code, "reuse_flag", 2, 1), OUT, 5);
    }
}

#[test]
fn two_workgroups_expose_a_broken_lock_on_every_seed() {
    for code in targets() {
        for (kernel, cause) in [
            ("no_acquire", "no acquire"),
            ("no_release", "no release"),
            ("scalar_read", "scalar cache"),
            ("no_lock", ""),
        ] {
            for run in runs(&check(&code, kernel, 2, 1)) {
                let found = run
                    .report
                    .findings
                    .iter()
                    .any(|finding| finding.detail.contains(cause));
                assert!(found, "{kernel} on {code:?}: {run:?}");
            }
        }
    }
}

#[test]
fn the_acquire_of_llvm_18_is_named() {
    let [middle, first] = [0xe1c8_0000_u64, 0xe1c4_0000].map(u64::to_le_bytes);
    let mut bytes = std::fs::read(file(("gfx1030", ""))).unwrap();
    for at in Vec::from_iter(memchr::memmem::find_iter(&bytes, &[middle, first].concat())) {
        bytes[at..][..16].rotate_left(8);
    }
    let code = CodeObject::parse(&bytes).unwrap();
    let finding = first_finding(&check(&code, "spin_lock", 2, 1));
    assert!(finding.hint.contains("LLVM before 19"), "{finding}");
}

#[test]
fn lanes_that_update_one_word_together_lose_writes() {
    for code in targets() {
        let finding = first_finding(&check(&code, "no_lock", 1, 3));
        let lanes = (finding.site.lanes, finding.other.unwrap().lanes);
        assert_eq!((finding.kind, lanes), (LostWrite, (0b011, 0b100)));
    }
}

#[test]
fn a_read_races_with_a_store_whichever_comes_first() {
    for code in targets() {
        for run in runs(&check(&code, "read_beside_store", 2, 1)) {
            let [finding] = &run.report.findings[..] else {
                panic!("{run:?}")
            };
            assert_eq!((finding.kind, finding.site.workgroup), (StaleRead, [0; 3]));
        }
    }
}

#[test]
fn a_race_names_both_instructions_and_replays() {
    let check = check(&code(("gfx942", "")), "no_acquire", 2, 1);
    let finding = first_finding(&check);
    let write = finding.other.as_ref().unwrap();
    assert_eq!(finding.kind, StaleRead);
    assert!(finding.site.instruction.starts_with("global_load_dword"));
    assert!(write.instruction.starts_with("global_store_dword"));
    assert_eq!(
        (finding.site.kernel.as_str(), finding.site.lanes),
        ("no_acquire", 1)
    );
    assert_eq!(finding.site.workgroup[0] + write.workgroup[0], 1);
    assert_eq!(check.run(finding.seed).unwrap().report.findings[0], finding);
}

#[test]
fn broken_locks_really_lose_counts() {
    for code in targets() {
        for kernel in ["no_lock", "no_acquire", "no_release", "scalar_read"] {
            let check = check(&code, kernel, 200, 1);
            assert!(runs(&check).any(|run| run.words(0)[0] < 200), "{check:?}");
        }
    }
}

#[test]
fn workgroup_scope_is_too_narrow_between_workgroups() {
    for code in targets() {
        assert_eq!(
            first_finding(&check(&code, "narrow_scope", 2, 1)).kind,
            StaleRead
        );
    }
}

#[test]
fn the_leaders_acquire_serves_only_the_waves_on_its_cu() {
    let check = |variant| check(&code(variant), "only_leader_acquires", 3, 128);
    for spans_two in [
        ("gfx1030", ""),
        ("gfx1100", ""),
        ("gfx1201", ""),
        ("gfx942", "+tgsplit"),
    ] {
        assert_ne!(first_finding(&check(spans_two)).site.wave, 0);
    }
    for one_cu in [
        ("gfx90a", ""),
        ("gfx942", ""),
        ("gfx950", ""),
        ("gfx1100", "+cumode"),
    ] {
        assert_gives(&check(one_cu), 0, 3);
    }
}

#[test]
fn a_workgroup_barrier_leaves_the_atomics_of_other_waves_in_flight_on_cdna() {
    let check = |gfx| check(&code((gfx, "")), "grid_barrier_in_flight", 2, 128);
    for gfx in ["gfx90a", "gfx942"] {
        assert_eq!(first_finding(&check(gfx)).other.unwrap().wave, 1);
    }
    assert_gives(&check("gfx1100"), OUT, 256);
}

#[test]
fn data_in_lds_needs_a_barrier() {
    for code in variants() {
        assert_gives(&check(&code, "reverse_in_lds", 1, 128), 0, 127);
        let finding = first_finding(&check(&code, "reverse_without_barrier", 1, 128));
        assert!(finding.site.instruction.starts_with("ds_"), "{finding}");
    }
}

#[test]
fn lds_starts_as_garbage() {
    let check = check(&code(("gfx942", "")), "read_fresh_lds", 1, 1);
    assert!(runs(&check).all(|run| run.words(0)[0] != 0));
    assert_eq!(first_finding(&check).kind, Uninitialised);
}

#[test]
fn garbage_is_followed_to_the_bit_through_shifts_and_masks() {
    for code in targets() {
        assert_gives(&check(&code, "mask_all_garbage", 1, 1), 0, 0);
        let finding = first_finding(&check(&code, "mask_some_garbage", 1, 1));
        assert_eq!(finding.kind, Uninitialised);
    }
}

#[test]
fn atomic_loads_that_look_plain_are_no_race() {
    for code in variants() {
        assert_gives(&check(&code, "message_by_lds_flag", 1, 128), OUT + 1, 42);
        assert_gives(
            &check(&code, "message_by_workgroup_flag", 1, 128),
            OUT + 1,
            42,
        );
    }
}

#[test]
fn the_plain_load_that_starts_a_compare_and_swap_loop_is_no_race() {
    for code in targets() {
        assert_gives(&check(&code, "float_sum", 10, 70), 0, 700_f32.to_bits());
    }
}

#[test]
fn waves_can_own_neighbouring_bytes() {
    for code in targets() {
        // Few seeds put a neighbour's store between the load and the swap of an atomic on a byte.
        for run in check(&code, "neighbouring_bytes", 8, 1).seeds(0..1000) {
            let run = run.unwrap();
            run.assert_clean();
            assert_eq!(run.bytes(0)[..8], [1; 8]);
        }
    }
}

#[test]
fn without_marks_stores_that_could_be_atomic_are_an_uncertain_race() {
    for code in targets() {
        let has_bits = code.gfx().starts_with("gfx12")
            || matches!(code.gfx(), "gfx942" | "gfx950" | "gfx9-4-generic");
        let plain = first_finding(&check(&code, "racing_plain_stores", 2, 1));
        assert_eq!((plain.kind, plain.uncertain), (LostWrite, !has_bits));
        assert_eq!(plain.to_string().contains("sanitize-metadata"), !has_bits);
        for kernel in ["racing_atomic_stores", "same_value_stores"] {
            // Waves that store a constant at one instruction may be raising a flag.
            let races = kernel == "racing_atomic_stores" && !has_bits
                || kernel == "same_value_stores" && has_bits;
            let run = check(&code, kernel, 8, 64).run(0).unwrap();
            assert_eq!(!run.report.is_clean(), races, "{kernel} on {code:?}");
        }
    }
}

#[test]
fn counts_follow_the_instructions() {
    for code in targets() {
        let counts = check(&code, "ticket_lock", 7, 1)
            .run(0)
            .unwrap()
            .report
            .counts;
        let write_backs = if matches!(code.gfx(), "gfx942" | "gfx950") {
            7
        } else {
            0
        };
        assert_eq!(
            (counts.agent_rmws, counts.invalidates, counts.write_backs),
            (14, 7, write_backs)
        );
        assert!(counts.polls >= 7 && counts.instructions > counts.polls);
        assert_eq!(counts.scalar_data_loads, 0);
        // Tickets are handed out in one line, and served in another.
        assert_eq!(counts.busiest_line_updates, 7);

        let counts = check(&code, "scalar_read", 3, 1)
            .run(0)
            .unwrap()
            .report
            .counts;
        assert_eq!(counts.scalar_data_loads, 3);
        // No two lanes share an address here, so the compiler cannot merge their atomics.
        assert_eq!(
            check(&code, "ids", 2, 3)
                .run(0)
                .unwrap()
                .report
                .counts
                .agent_rmws,
            6
        );
    }
}

#[test]
fn a_hand_over_costs_a_few_polls_however_many_wait() {
    for kernel in ["ticket_lock", "spin_lock"] {
        let run = check(&code(("gfx942", "")), kernel, 4000, 1)
            .run(0)
            .unwrap();
        assert_eq!(run.words(0)[0], 4000);
        assert!(run.report.counts.polls < 20 * 4000, "{:?}", run.report);
    }
}
