//! The collections, and the same under one `Mutex`. Each kernel takes its collection, an input for
//! each thread, and the replies.

use wavelock::{
    DeviceData, Mutex,
    atomic::{Atomic, Ordering::Relaxed},
    collections::{CountingMap, FrozenMap, HashMap, InsertOnlyMap, Pool, Queue},
    grid, kernel,
};

use crate::{run::place, work::section};

/// A count, and three words that [`section`] works on.
#[derive(Clone, Copy, DeviceData)]
#[repr(C)]
pub struct Record {
    count: u64,
    words: [u64; 3],
}

impl Record {
    const ZERO: Self = Self {
        count: 0,
        words: [0; 3],
    };

    #[inline(always)]
    fn update(&mut self, id: u32) {
        self.count += 1;
        section(&mut self.words, id);
    }

    /// The count, or 0 if two updates have overlapped.
    #[inline(always)]
    fn audit(&self) -> u32 {
        let [a, b, c] = self.words;
        self.count as u32 * u32::from(a.wrapping_add(b).wrapping_add(c) == 0)
    }
}

/// Declares a kernel in which each thread evaluates `$operation`, and replies if it gives something.
macro_rules! each_thread {
    ($name:ident($collection:ident: $type:ty, $id:pat, $input:pat) => $operation:expr) => {
        #[kernel]
        #[allow(dead_code)] // The host launches it by name, as it does the peers.
        fn $name($collection: $type, inputs: &[u32], replies: &[Atomic<u32>]) {
            let (id, _) = place();
            let (Some(&$input), Some(to)) = (inputs.get(id as usize), replies.get(id as usize))
            else {
                return;
            };
            let $id = id;
            if let Some(reply) = $operation {
                to.store(reply, Relaxed);
            }
        }
    };
}

/// The reply of an operation that should have found room.
#[inline(always)]
fn complaint<T, E>(result: Result<T, E>) -> Option<u32> {
    result.is_err().then_some(u32::MAX)
}

each_thread!(counts_put(map: CountingMap<'_, u32, u32>, _, key) => complaint(map.increment(key)));
each_thread!(counts_get(map: FrozenMap<'_, u32, u32>, _, key) => map.get(&key).copied());

each_thread!(locked_counts_put(map: HashMap<'_, u32, u32>, _, key) =>
    complaint(map.update_or_insert(key, 0, |count| *count += 1)));
each_thread!(locked_counts_get(map: HashMap<'_, u32, u32>, _, key) => map.get(&key));

each_thread!(records_put(map: InsertOnlyMap<'_, u32, Mutex<Record>>, id, key) =>
    complaint(map.entry(key).map(|record| record.combine(id, Record::update))));
each_thread!(records_get(map: FrozenMap<'_, u32, Mutex<Record>>, _, key) =>
    map.get(&key).map(|record| record.with(|record| record.audit())));

each_thread!(locked_records_put(map: HashMap<'_, u32, Record>, id, key) =>
    complaint(map.update_or_insert(key, Record::ZERO, |record| record.update(id))));
each_thread!(locked_records_get(map: HashMap<'_, u32, Record>, _, key) =>
    map.get(&key).map(|record| record.audit()));

each_thread!(fifo_put(queue: Queue<'_, u32>, _, item) => complaint(queue.push(item)));
each_thread!(fifo_get(queue: Queue<'_, u32>, _, _) => queue.pop().ok());
each_thread!(fifo_both(queue: Queue<'_, u32>, _, item) =>
    queue.push(item).ok().and_then(|()| queue.pop().ok()));

each_thread!(pool_both(pool: Pool<'_, Atomic<u32>>, _, item) =>
    pool.alloc(Atomic::new(item)).ok().map(|node| node.load(Relaxed)));

/// The words that precede a ring or a free list, and hold its `Mutex`.
pub const HEADER_WORDS: usize = 64;

/// A mutex on two counters, and the words that it protects.
#[inline(always)]
fn split(block: &[Atomic<u32>]) -> (&Mutex<[u32; 2]>, &[Atomic<u32>]) {
    let (header, words) = block.split_at(HEADER_WORDS);
    // SAFETY: the header is aligned, and is used only as this mutex.
    (unsafe { &*header.as_ptr().cast() }, words)
}

#[inline(always)]
fn push(block: &[Atomic<u32>], item: u32) -> Result<(), u32> {
    let (ends, ring) = split(block);
    ends.with(|[head, tail]| {
        if (*tail - *head) as usize == ring.len() {
            return Err(item);
        }
        ring[*tail as usize & (ring.len() - 1)].store(item, Relaxed);
        *tail += 1;
        Ok(())
    })
}

#[inline(always)]
fn pop(block: &[Atomic<u32>]) -> Option<u32> {
    let (ends, ring) = split(block);
    ends.with(|[head, tail]| {
        (head != tail).then(|| {
            *head += 1;
            ring[(*head - 1) as usize & (ring.len() - 1)].load(Relaxed)
        })
    })
}

each_thread!(mutex_fifo_put(block: &[Atomic<u32>], _, item) => complaint(push(block, item)));
each_thread!(mutex_fifo_get(block: &[Atomic<u32>], _, _) => pop(block));
each_thread!(mutex_fifo_both(block: &[Atomic<u32>], _, item) =>
    push(block, item).ok().and_then(|()| pop(block)));

/// Takes a node, keeps `item` in it, and gives it back. The first half of the words is a stack of the
/// nodes that have come back.
#[inline(always)]
fn borrow_node(block: &[Atomic<u32>], item: u32) -> Option<u32> {
    let (counters, words) = split(block);
    let (stack, nodes) = words.split_at(words.len() / 2);
    let index = counters.with(|[used, returned]| match *returned {
        0 => ((*used as usize) < nodes.len()).then(|| core::mem::replace(used, *used + 1)),
        _ => {
            *returned -= 1;
            Some(stack[*returned as usize].load(Relaxed))
        }
    })?;
    nodes[index as usize].store(item, Relaxed);
    let kept = nodes[index as usize].load(Relaxed);
    counters.with(|[_, returned]| {
        stack[*returned as usize].store(index, Relaxed);
        *returned += 1;
    });
    Some(kept)
}

each_thread!(mutex_pool_both(block: &[Atomic<u32>], _, item) => borrow_node(block, item));

/// Counts the `replies` that are not as `expected`. Reading them back would take most of a run.
#[kernel]
pub fn compare(replies: &[u32], expected: &[u32], wrong: &Atomic<u32>) {
    for _ in grid::stride(replies.len()).filter(|&i| replies[i] != expected[i]) {
        wrong.fetch_add(1, Relaxed);
    }
}
