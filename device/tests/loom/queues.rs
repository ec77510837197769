//! The queue, and what is built on it. Loom does not see an item's bytes, so a `Count` stands for them.

use wavelock::collections::{Empty, Pool, Queue, WorkQueue};
use wavelock::wait::until;

use crate::{Count, check, check_briefly, common::Owned, nothing};

type Ring<const N: usize> = Owned<Queue<'static, usize>, N>;

fn send(queue: &Queue<usize>, item: usize) {
    until(|| queue.push(item).ok(), |()| ());
}

fn receive(queue: &Queue<usize>) -> usize {
    until(|| queue.pop().ok(), |item| item)
}

#[test]
fn a_push_publishes_to_its_pop() {
    check::<(Ring<1>, Count), 2>(
        nothing,
        [
            |(queue, count)| {
                count.add();
                queue.push(7).unwrap();
            },
            |(queue, count)| assert_eq!((receive(queue), count.get()), (7, 1)),
        ],
        |(queue, _)| assert_eq!(queue.pop(), Err(Empty)),
    );
}

#[test]
fn a_slot_is_filled_again_only_after_its_pop() {
    check::<(Ring<1>, Count), 2>(
        |(queue, _)| queue.push(1).unwrap(),
        [
            |(queue, count)| {
                count.add();
                assert_eq!(queue.pop(), Ok(1));
            },
            |(queue, count)| {
                send(queue, 2);
                assert_eq!(count.get(), 1);
            },
        ],
        |(queue, _)| assert_eq!([queue.pop(), queue.pop()], [Ok(2), Err(Empty)]),
    );
}

#[test]
fn one_of_two_gets_the_last_place_or_item() {
    type Shared = (Ring<2>, Count);
    let push = |(queue, wins): &Shared| _ = queue.push(2).map(|()| wins.add());
    let pop = |(queue, wins): &Shared| _ = queue.pop().map(|_| wins.add());
    let one_item = |(queue, _): &Shared| queue.push(1).unwrap();
    let one_winner = |(_, wins): &Shared| assert_eq!(wins.get(), 1);
    check(one_item, [push, push], one_winner);
    check(one_item, [pop, pop], one_winner);
}

/// The first thread puts an item in before it takes one out, so there is always one for the second.
#[test]
fn a_queue_that_is_never_empty_never_says_so() {
    check_briefly::<Ring<2>>(
        |queue| queue.push(1).unwrap(),
        [
            |queue| {
                queue.push(2).unwrap();
                assert!(queue.pop().is_ok());
            },
            |queue| assert!(queue.pop().is_ok()),
        ],
        |queue| assert_eq!(queue.pop(), Err(Empty)),
    );
}

#[test]
fn items_keep_their_order_round_the_ring() {
    check_briefly::<Ring<2>>(
        |queue| (0..2).for_each(|item| send(queue, item)),
        [
            |queue| assert_eq!([receive(queue), receive(queue)], [0, 1]),
            |queue| send(queue, 2),
        ],
        |queue| assert_eq!([queue.pop(), queue.pop()], [Ok(2), Err(Empty)]),
    );
}

/// Item 0 adds item 1.
#[test]
fn no_worker_returns_before_it_sees_all_the_work() {
    type Shared = (Owned<WorkQueue<'static, usize>>, [Count; 2]);
    let worker = |(queue, done): &Shared| {
        queue.run(|item, queue| {
            if item == 0 {
                queue.push(1).unwrap();
            }
            done[item].add();
        });
        assert_eq!(done.each_ref().map(Count::get), [1, 1]);
    };
    let first_item = |(queue, _): &Shared| queue.push(0).unwrap();
    check_briefly(first_item, [worker, worker], nothing);
}

type Nodes<const N: usize> = (Owned<Pool<'static, u32>, N>, [Count; N]);

/// Takes a node if there is one, writes to it, and gives it back.
fn borrow<const N: usize>((pool, counts): &Nodes<N>) {
    if let Ok(node) = pool.alloc(0) {
        // Only a detached node tells its index.
        let index = node.detach();
        counts[index as usize].add();
        drop(pool.attach(index).unwrap());
    }
}

#[test]
fn a_node_has_one_owner_at_a_time() {
    let all_free = |(pool, _): &Nodes<1>| assert_eq!(pool.available(), 1);
    check_briefly(nothing, [borrow, borrow], all_free);
}

/// With every node used once, the free list is full, and each return takes its last place.
#[test]
fn no_node_is_lost_on_its_way_back() {
    type Shared = Owned<Pool<'static, u32>, 2>;
    let cycle = |pool: &Shared| drop(pool.alloc(0).unwrap());
    check_briefly(
        |pool: &Shared| drop([pool.alloc(0), pool.alloc(0)]),
        [cycle, cycle],
        |pool| assert_eq!(pool.available(), 2),
    );
}

#[test]
fn a_detached_node_is_published_to_whoever_attaches_it() {
    check::<Nodes<1>, 2>(
        nothing,
        [
            |(pool, [count])| {
                let node = pool.alloc(7).unwrap();
                count.add();
                assert_eq!(node.detach(), 0);
            },
            |(pool, [count])| {
                if let Some(node) = pool.attach(0) {
                    assert_eq!((*node, count.get()), (7, 1));
                }
            },
        ],
        nothing,
    );
}
