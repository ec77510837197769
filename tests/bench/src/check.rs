//! Checking what a launch left behind.

use anyhow::{Result, ensure};
use bench_kernels::work::{self, PERMITS};

use crate::{
    collectives,
    workload::{Job, Workload},
};

/// `values` has the words of each cell, without its lock; `keys` and `replies` are indexed by id.
pub(crate) fn check(
    workload: &Workload,
    keys: &[u32],
    values: &[u64],
    replies: &[u64],
) -> Result<()> {
    if let Job::Sum(among, sum) = workload.job {
        return collectives::check(workload, among, sum, replies);
    }
    let (locks, words) = (workload.locks as usize, workload.job.words());
    let mut expected = vec![0_u64; values.len()];
    let mut add = |at: usize, amount: u64| expected[at] = expected[at].wrapping_add(amount);
    let mut taken = vec![false; replies.len()];

    for id in workload.operations() {
        let reply = replies[id as usize];
        match workload.job {
            Job::ReadMostly if !work::writes(id) => {
                ensure!(reply == 1, "reader {id} saw a torn value")
            }
            // Each section's change follows from its reply. The changes add up to the final value
            // only if each started from what another left.
            Job::Section(_) | Job::ReadMostly => {
                let mut value = [reply, 0, 0, 0, 0, 0, 0, 0];
                work::section(&mut value, id);
                value[0] = value[0].wrapping_sub(reply);
                let cell = work::pick(id, locks) * words;
                (0..words).for_each(|word| add(cell + word, value[word]));
            }
            Job::Keyed(_) => {
                let mut value = reply;
                work::mix(&mut value, id);
                add(keys[id as usize] as usize, value.wrapping_sub(reply));
            }
            Job::Transfer => {
                let (from, to) = work::pick_two(id, locks);
                add(from, u64::from(id).wrapping_neg());
                add(to, id.into());
            }
            Job::Slots => {
                let slot = taken
                    .get_mut(reply as usize)
                    .map(|slot| std::mem::replace(slot, true));
                ensure!(
                    slot == Some(false),
                    "slot {reply} is out of range, or was given twice"
                );
                add(0, 1);
            }
            Job::Permits => ensure!(
                (1..=PERMITS.into()).contains(&reply),
                "{reply} threads held {PERMITS} permits"
            ),
            Job::Phases => ensure!(reply == 1, "operation {id} passed a barrier early"),
            Job::Sum(..) | Job::Collection(_) => unreachable!("it has a check of its own"),
        }
    }
    ensure!(
        workload.job == Job::Phases || values == expected,
        "an update was lost"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn workload(name: &str) -> Workload {
        let mut all = crate::workload::all().into_iter();
        all.find(|workload| workload.name == name).unwrap().shrunk()
    }

    #[test]
    fn sections_pass_in_any_order_and_fail_when_two_overlap() {
        let workload = workload("one_lock_64_bytes");
        let run = |overlapping: Option<u32>| {
            let (mut value, mut replies) = ([0; 8], vec![0; workload.ids() as usize]);
            for id in (0..workload.ids()).rev() {
                let before = value;
                replies[id as usize] = work::section(&mut value, id);
                if overlapping == Some(id) {
                    value = before;
                }
                assert_eq!(work::audit(&value), 1);
            }
            check(&workload, &[], &value, &replies)
        };
        run(None).unwrap();
        assert_eq!(run(Some(77)).unwrap_err().to_string(), "an update was lost");
    }

    #[test]
    fn keyed_sections_fail_when_one_is_lost_or_a_reply_is_wrong() {
        for name in ["keys_zipf", "keys_one_in_32"] {
            let workload = workload(name);
            let keys = workload.keys();
            let victim = workload.operations().nth(20);
            let run = |lost: Option<u32>, misanswered: Option<u32>| {
                let mut values = vec![0; workload.locks as usize];
                let mut replies = vec![0; keys.len()];
                for id in workload.operations() {
                    let value = &mut values[keys[id as usize] as usize];
                    let before = work::mix(value, id);
                    replies[id as usize] = before + u64::from(misanswered == Some(id));
                    if lost == Some(id) {
                        *value = before;
                    }
                }
                check(&workload, &keys, &values, &replies)
            };
            run(None, None).unwrap();
            assert!(run(victim, None).is_err() && run(None, victim).is_err());
        }
    }

    #[test]
    fn a_slot_that_is_given_twice_fails() {
        let workload = workload("fetch_incr");
        let total = u64::from(workload.ids());
        let mut replies: Vec<u64> = (0..total).collect();
        check(&workload, &[], &[total], &replies).unwrap();
        replies[5] = 6;
        assert!(check(&workload, &[], &[total], &replies).is_err());
    }
}
