//! Making, filling, reading and growing collections, and passing them to kernels.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{iter, ops::Range, thread};

use host_tests::kernels::collections::*;
use host_tests::{assert_says, device, during_a_launch};
use wavelock::atomic::Atomic;
use wavelock::collections::{Empty, Full, HashMap, InsertOnlyMap, Pool, Queue, WorkQueue};
use wavelock::kernel;
use wavelock_host::{Error, Launch, RawCall, Result, Shape};

fn one() -> Shape {
    Shape::new(1, 1)
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort_unstable();
    items
}

#[test]
fn a_queue_keeps_its_order_between_the_host_and_launches() -> Result<()> {
    let device = device();
    let (mut from, mut to) = (device.queue(5)?, device.queue(5)?);
    from.extend([0, 1])?;
    // This goes round both rings several times.
    for next in (2..30).step_by(3) {
        from.extend(next..next + 3)?;
        assert_eq!(from.read()?, Vec::from_iter(next - 2..next + 3));
        device.launch(move_items(&from, &to), Shape::new(1, 3))?;
        assert_eq!(from.read()?, [next + 1, next + 2]);
        let moved = (next - 2..next + 1).map(|item| 2 * item);
        assert_eq!(sorted(to.read()?), Vec::from_iter(moved));
        to.clear()?;
    }
    Ok(())
}

#[test]
fn a_shared_queue_reaches_a_running_kernel() -> Result<()> {
    let device = device();
    if !device.info().shares_memory {
        assert!(matches!(
            device.shared_queue::<u32>(1),
            Err(Error::Unsupported(_))
        ));
        return Ok(());
    }
    let (requests, answers) = (device.shared_queue(1)?, device.shared_queue(1)?);
    thread::scope(|scope| {
        let call = answer(requests.remote(), answers.remote());
        let launch = scope.spawn(|| device.launch(call, Shape::new(1, 5)));
        for n in 0..5 {
            requests.push(n).unwrap();
            let answer = loop {
                match (launch.is_finished(), answers.pop()) {
                    (false, Err(Empty)) => thread::yield_now(),
                    (_, answer) => break answer,
                }
            };
            assert_eq!(answer, Ok(2 * n));
        }
        launch.join().unwrap()
    })?;
    assert_eq!([requests.push(1), requests.push(2)], [Ok(()), Err(Full(2))]);
    assert_eq!(answers.pop(), Err(Empty));
    Ok(())
}

#[test]
fn host_threads_that_race_for_a_small_shared_queue_lose_nothing() -> Result<()> {
    let device = device();
    if !device.info().shares_memory {
        return Ok(());
    }
    let (requests, answers) = (device.shared_queue(3)?, device.shared_queue(66)?);
    let has_ended = AtomicBool::new(false);
    let ask = |numbers: Range<u32>| {
        for n in numbers {
            while requests.push(n).is_err() && !has_ended.load(Relaxed) {
                thread::yield_now();
            }
        }
    };
    thread::scope(|scope| {
        for first in [0, 22, 44] {
            scope.spawn(move || ask(first..first + 22));
        }
        let call = answer(requests.remote(), answers.remote());
        let launched = device.launch(call, Shape::new(2, 33));
        has_ended.store(true, Relaxed);
        launched
    })?;
    let answered = Vec::from_iter(iter::from_fn(|| answers.pop().ok()));
    assert_eq!(sorted(answered), Vec::from_iter((0..132).step_by(2)));
    assert_eq!(requests.pop(), Err(Empty));
    Ok(())
}

#[test]
fn a_work_queue_serves_launch_after_launch() -> Result<()> {
    let device = device();
    let (mut work, steps) = (device.work_queue(3)?, device.zeroed_object()?);
    for launches in 1..3 {
        work.extend([4, 1, 7])?;
        assert_eq!(work.read()?, [4, 1, 7]);
        device.launch(count_down(&work, &steps), Shape::new(2, 65))?;
        assert_eq!(work.read()?, []);
        assert_eq!(steps.read()?.into_inner(), 12 * launches);
    }
    Ok(())
}

#[test]
fn detached_nodes_stay_in_use_until_the_pool_is_cleared() -> Result<()> {
    let device = device();
    let mut pool = device.pool(100)?;
    device.launch(keep_nodes(&pool), Shape::new(1, 70))?;
    let (indices, threads): (Vec<_>, Vec<_>) = pool.read()?.into_iter().unzip();
    assert_eq!(indices, Vec::from_iter(0..70));
    assert_eq!(sorted(threads), Vec::from_iter(0..70));
    assert_eq!(pool.available()?, 30);

    device.launch(keep_nodes(&pool), Shape::new(1, 70))?;
    assert_eq!((pool.read()?.len(), pool.available()?), (100, 0));
    pool.clear()?;
    assert_eq!((pool.read()?, pool.available()?), (vec![], 100));
    Ok(())
}

#[test]
fn each_view_of_a_map_finds_what_the_others_left_after_it_grows() -> Result<()> {
    let device = device();
    let mut map = device.hash_map(10)?;
    map.extend((0..10).map(|key| (key, 1)).chain([(0, 100)]))?;
    map.grow(40)?;
    let keys = device.buffer(&Vec::from_iter((0..40).chain(0..40)))?;
    device.launch(add_one(&keys, &map), Shape::new(2, 33))?;
    map.grow(80)?;
    map.grow(1)?;
    assert_eq!(map.capacity(), 80);
    device.launch(count_keys(&keys, &mut map), Shape::new(2, 33))?;

    let counts = Vec::from_iter([104].into_iter().chain([5; 9]).chain([4; 30]));
    assert_eq!(sorted(map.read()?), Vec::from_iter(iter::zip(0.., counts)));
    map.clear()?;
    assert_eq!((map.read()?, map.capacity()), (vec![], 80));
    Ok(())
}

#[test]
fn a_map_that_grows_keeps_its_smallest_and_largest_keys() -> Result<()> {
    let entries = [0, 1, 2, 3, 4, 5, u32::MAX].map(|key| (key, !key));
    let mut map = device().hash_map(entries.len())?;
    map.extend(entries)?;
    map.grow(1000)?;
    // A key that had moved to the wrong place would now be there twice.
    map.extend(entries)?;
    assert_eq!(sorted(map.read()?), entries);
    Ok(())
}

#[test]
fn collections_are_fields_of_a_struct_of_parameters() -> Result<()> {
    let device = device();
    let (mut map, missing) = (device.hash_map(2)?, device.queue(4)?);
    map.extend([(0, 10), (u64::MAX, 20)])?;
    let keys = device.buffer(&[u64::MAX, 7, 0])?;
    let mut values = device.zeroed_buffer(3)?;
    let lookup = LookupArgs {
        keys: &keys,
        map: &mut map,
        missing: &missing,
        values: &mut values,
    };
    device.launch(look_up(lookup), Shape::new(1, 3))?;
    assert_eq!(
        (values.read()?, missing.read()?),
        (vec![20, 0, 10], vec![7])
    );
    Ok(())
}

#[test]
fn a_capacity_of_zero_is_empty_and_full() -> Result<()> {
    let device = device();
    let (mut queue, work, pool) = (device.queue(0)?, device.work_queue(0)?, device.pool(0)?);
    let steps = device.zeroed_object()?;
    device.launch(move_items(&queue, &queue), Shape::new(1, 65))?;
    device.launch(count_down(&work, &steps), Shape::new(1, 65))?;
    device.launch(keep_nodes(&pool), Shape::new(1, 65))?;
    assert_says(queue.extend([1]), &["capacity of 0"]);
    assert_eq!((queue.read()?, work.read()?), (vec![], vec![]));
    assert_eq!((pool.read()?, pool.available()?), (vec![], 0));
    Ok(())
}

#[test]
fn a_capacity_that_is_too_large_is_refused() -> Result<()> {
    let device = device();
    let mut map = device.hash_map::<u32, u32>(1)?;
    map.extend([(1, 2)])?;
    for capacity in [(1 << 31) + 1, usize::MAX] {
        let parts = ["at most 2,147,483,648", &capacity.to_string()];
        assert_says(device.queue::<u8>(capacity), &parts);
        assert_says(device.work_queue::<u8>(capacity), &parts);
        assert_says(device.pool::<u8>(capacity), &parts);
        assert_says(device.hash_map::<u8, u8>(capacity), &parts);
        assert_says(map.grow(capacity), &parts);
    }
    assert_eq!((map.read()?, map.capacity()), (vec![(1, 2)], 1));
    Ok(())
}

#[test]
fn no_item_is_added_unless_all_fit() -> Result<()> {
    let device = device();
    let (mut queue, mut work) = (device.queue(3)?, device.work_queue(3)?);
    let mut map = device.hash_map(3)?;
    queue.extend([9_u32])?;
    work.extend([9_u32])?;
    map.extend([(9_u32, 9_u32)])?;
    assert_says(queue.extend(0..3), &["capacity of 3", "only 2", "none"]);
    assert_says(work.extend(0..), &["capacity of 3", "only 2", "none"]);
    assert_says(map.extend((9..).zip(0..)), &["capacity of 3", "none"]);
    assert_eq!((queue.read()?, work.read()?), (vec![9], vec![9]));
    assert_eq!(map.read()?, [(9, 9)]);
    Ok(())
}

#[test]
fn a_panic_in_a_map_leaves_it_half_done_until_it_is_cleared() -> Result<()> {
    let device = device();
    let (mut map, keys) = (device.hash_map(4)?, device.buffer(&[7; 70])?);
    map.extend([(7, u32::MAX)])?;
    let launched = device.launch(add_one(&keys, &map), Shape::new(1, 70));
    assert_says(launched, &["`add_one`", "panicked"]);
    for result in [map.read().map(drop), map.extend([]), map.grow(5)] {
        assert!(matches!(result, Err(Error::HalfDone)), "{result:?}");
    }
    map.clear()?;
    device.launch(add_one(&keys, &map), Shape::new(1, 70))?;
    assert_eq!(map.read()?, [(7, 70)]);
    Ok(())
}

#[test]
fn a_panic_in_a_worker_ends_the_others_and_leaves_the_queue_half_done() -> Result<()> {
    let device = device();
    let (mut work, steps) = (device.work_queue(1)?, device.zeroed_object()?);
    work.extend([0])?;
    let launched = device.launch(count_down(&work, &steps), Shape::new(2, 65));
    assert_says(launched, &["`count_down`", "panicked"]);
    assert!(matches!(work.read(), Err(Error::HalfDone)));
    assert_says(work.extend([1]), &["`clear`"]);

    work.clear()?;
    work.extend([3])?;
    device.launch(count_down(&work, &steps), Shape::new(2, 65))?;
    assert_eq!(steps.read()?.into_inner(), 3);
    Ok(())
}

/// Each of these has the name of a real kernel, and one parameter that differs.
#[test]
fn a_kernel_that_takes_another_view_or_element_is_refused() -> Result<()> {
    #[kernel(name = "count_keys")]
    fn shared_view(_keys: &[u64], _map: HashMap<'_, u64, u32>) {}
    #[kernel(name = "count_keys")]
    fn other_key(_keys: &[u64], _map: InsertOnlyMap<'_, i64, u32>) {}
    #[kernel(name = "add_one")]
    fn other_value(_keys: &[u64], _map: HashMap<'_, u64, u64>) {}
    #[kernel(name = "count_down")]
    fn plain_queue(_work: Queue<'_, u32>, _steps: &Atomic<u32>) {}
    #[kernel(name = "count_down")]
    fn other_item(_work: WorkQueue<'_, f32>, _steps: &Atomic<u32>) {}
    #[kernel(name = "answer")]
    fn other_scope(_requests: Queue<'_, u32>, _answers: Queue<'_, u32>) {}
    #[kernel(name = "keep_nodes")]
    fn other_node(_pool: Pool<'_, u8>) {}

    let device = device();
    let (keys, steps) = (device.buffer(&[1])?, device.zeroed_object()?);
    let (map, mut signed, wide) = (
        device.hash_map(1)?,
        device.hash_map(1)?,
        device.hash_map(1)?,
    );
    let (queue, floats, pool) = (device.queue(1)?, device.work_queue(1)?, device.pool(1)?);
    for (call, cause) in [
        (
            shared_view(&keys, &map),
            "`HashMap<K, V>` on the host, and `CountingMap<K, V>`",
        ),
        (other_key(&keys, &mut signed), "`_map`"),
        (
            other_value(&keys, &wide),
            "8 bytes on the host, and 4 on the GPU",
        ),
        (
            plain_queue(&queue, &steps),
            "on the host, and `WorkQueue<T>`",
        ),
        (other_item(&floats, &steps), "`_work`"),
        (other_scope(&queue, &queue), "scope"),
        (other_node(&pool), "on the host, and 8 on the GPU"),
    ] {
        assert_says(device.launch(call, one()), &[cause]);
    }
    Ok(())
}

/// Only a clone of a call gets past the borrow checker.
#[test]
fn kernels_share_a_map_at_once_unless_one_takes_it_as_mut() -> Result<()> {
    let device = device();
    let (mut map, keys) = (device.hash_map(1)?, device.buffer(&[7])?);
    let twice = |call: &RawCall| {
        device.run(Launch::new(call.clone(), one()).alongside(call.clone(), one()))
    };
    twice(&add_one(&keys, &map).into())?;

    let call = RawCall::from(count_keys(&keys, &mut map));
    assert_says(twice(&call), &["`count_keys`", "`&mut`"]);
    drop(call);
    assert_eq!(map.read()?, [(7, 2)]);
    Ok(())
}

/// A copy takes no locks, so it would tear values, or seem half done.
#[test]
fn a_collection_that_another_thread_has_launched_on_cannot_be_read() -> Result<()> {
    let device = device();
    let (map, keys) = (device.hash_map(1)?, device.buffer(&[7])?);
    let (queue, pool) = (device.queue(1)?, device.pool(1)?);
    let (work, steps) = (device.work_queue(1)?, device.zeroed_object()?);
    let is_refused = |call: RawCall, read: &(dyn Fn() -> Result<()> + Sync)| {
        let mut during = None;
        during_a_launch(&device, Some(call), || during = Some(read()));
        read().unwrap();
        during.is_none_or(|result| matches!(result, Err(Error::InUse { .. })))
    };
    assert!(is_refused(add_one(&keys, &map).into(), &|| map
        .read()
        .map(drop)));
    assert!(is_refused(move_items(&queue, &queue).into(), &|| queue
        .read()
        .map(drop)));
    assert!(is_refused(count_down(&work, &steps).into(), &|| work
        .read()
        .map(drop)));
    assert!(is_refused(keep_nodes(&pool).into(), &|| pool
        .read()
        .map(drop)));
    Ok(())
}

#[test]
fn a_collection_that_a_stream_uses_is_out_of_reach_until_its_wait() -> Result<()> {
    let device = device();
    let (mut map, keys) = (device.hash_map(1)?, device.buffer(&[7; 70])?);
    let mut stream = device.stream()?;
    stream.launch(add_one(&keys, &map), Shape::new(1, 70))?;
    stream.launch(count_keys(&keys, &mut map), Shape::new(1, 70))?;
    for result in [
        map.read().map(drop),
        map.extend([]),
        map.grow(100),
        map.clear(),
    ] {
        assert!(matches!(result, Err(Error::InUse { .. })), "{result:?}");
    }
    stream.wait()?;
    assert_eq!(map.read()?, [(7, 140)]);
    Ok(())
}
