//! The events, and the sequence lock.

use wavelock::collections::{Arrivals, EventCount, Handoff, SeqLock};

use crate::{Count, check, check_briefly, nothing};

#[test]
fn the_last_arrival_sees_the_others() {
    type Shared = (Arrivals, [Count; 3], Count);
    fn arrive<const ME: usize>((arrivals, parts, lasts): &Shared) {
        parts[ME].add();
        if arrivals.arrive(3) {
            assert_eq!(parts.each_ref().map(Count::get), [1; 3]);
            lasts.add();
        }
    }
    check(
        nothing,
        [arrive::<0>, arrive::<1>, arrive::<2>],
        |(arrivals, _, lasts)| assert!(lasts.get() == 1 && arrivals.arrive(1)),
    );
}

/// Round 0 has already counted to the target, and both adders may start round 1.
#[test]
fn an_event_count_publishes_every_add_of_its_round() {
    type Shared = (EventCount, [Count; 2]);
    fn meet<const ME: usize>((event, parts): &Shared) {
        parts[ME].add();
        event.add(1, 1);
        assert_eq!(event.wait_then(1, 2, || parts[1 - ME].get()), 1);
    }
    check(
        |(event, _)| event.add(0, 2),
        [meet::<0>, meet::<1>],
        |(event, _)| assert!(!event.has_reached(1, 3)),
    );
}

#[test]
fn a_handoff_gives_the_value_of_its_round() {
    check::<(Handoff<[u32; 2]>, Count), 2>(
        |(handoff, _)| handoff.send(0, [1, 1]),
        [
            |(handoff, count)| {
                count.add();
                handoff.send(1, [2, 2]);
            },
            |(handoff, count)| assert_eq!((handoff.wait(1), count.get()), ([2, 2], 1)),
        ],
        |(handoff, _)| assert_eq!(handoff.get(2), None),
    );
}

#[test]
fn a_seq_lock_is_read_whole_and_after_its_writer() {
    check_briefly::<(SeqLock<[u32; 2]>, Count)>(
        nothing,
        [
            |(lock, count)| {
                count.add();
                lock.write([1, 1]);
            },
            |(lock, count)| match lock.read() {
                [1, 1] => assert_eq!(count.get(), 1),
                old => assert_eq!(old, [0, 0]),
            },
        ],
        nothing,
    );
}

#[test]
fn the_writers_of_a_seq_lock_exclude_each_other() {
    let add = |(lock, count): &(SeqLock<[u32; 2]>, Count)| {
        lock.update(|words| {
            count.add();
            *words = words.map(|word| word + 1);
        });
    };
    check(nothing, [add, add], |(lock, _)| {
        assert_eq!(lock.read(), [2, 2]);
    });
}
