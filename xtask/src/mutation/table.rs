//! Which case shows that each ordering is needed.

use Proof::{Model, Unseen};

pub(super) const PATH: &str = "xtask/src/mutation/table.rs";

/// Files that the simulator does not run, or that name orderings without ordering anything.
pub(super) const NOT_LOCKS: &[&str] = &[
    "arch/cpu/",
    "arch/mod.rs",
    "arch/nvptx",
    "arch/ops.rs",
    "atomic/ordering.rs",
];

pub(super) enum Proof {
    /// Without it `case` fails `on` this target. The case's kernels are in `module`.
    Fails {
        module: &'static str,
        case: &'static str,
        on: &'static str,
    },
    /// Without it the loom model of this name fails.
    Model(&'static str),
    /// Why the simulator cannot show that it is needed.
    Unseen(&'static str),
}

const fn fails(module: &'static str, case: &'static str, on: &'static str) -> Proof {
    Proof::Fails { module, case, on }
}

/// Its L2 caches are not coherent, so every agent-scope fence is an instruction of its own.
const CDNA: &str = "gfx942";
/// A workgroup spans two L0 caches, so workgroup-scope fences are instructions too.
const RDNA: &str = "gfx1100";

/// A file below `device/src`; part of a site's name, such as `drop fence Release`; and the
/// proof. The first row that fits a site applies.
#[rustfmt::skip]
pub(super) const TABLE: &[(&str, &str, Proof)] = &[
    ("arch/amdgpu.rs", "sync", Unseen("a wave-scope fence only restrains the compiler, and emits nothing")),
    ("arch/amdgpu.rs", "barrier", fails("workgroups", "workgroup_barrier_publishes", RDNA)),
    ("atomic/mod.rs", "fence", fails("counting", "two_kernels_contend", CDNA)),
    ("hold/one.rs", "", fails("counting", "two_kernels_contend", CDNA)),
    ("share.rs", "", fails("sharing", "share_syncthreads", CDNA)),
    ("wait/atomic.rs", "", fails("condvar", "condvar_on_an_atomic", CDNA)),
    ("once.rs", "", fails("condvar", "once_lock_initialises_once", CDNA)),
    ("latch.rs", "", fails("barrier", "latch_gathers_the_grid", CDNA)),
    ("barrier/completion.rs", "", fails("barrier", "barrier_completes_as_threads_drop", CDNA)),
    ("barrier/mod.rs", "", fails("barrier", "barrier_across_workgroups", CDNA)),
    ("grid_barrier/tree.rs", "try_withdraw", Unseen("it keeps an update behind the compare-and-swap on whose result it depends")),
    ("grid_barrier/tree.rs", "arrive_at_leaf", Model("nobody_passes_the_tree_while_one_has_withdrawn")),
    ("grid_barrier/tree.rs", "", fails("barrier", "grid_barrier_drains_every_wave", CDNA)),
    ("grid_barrier/mod.rs", "", fails("barrier", "grid_barrier_drains_every_wave", CDNA)),
    ("mutex/combine/waiter.rs", "was_served_long_ago", Unseen("it matters only to a wave that sleeps through 2³² sections")),
    ("mutex/combine/waiter.rs", "", fails("serving", "combine_serves_other_workgroups", CDNA)),
    ("mutex/combine/holder.rs", "", fails("serving", "combine_serves_other_workgroups", CDNA)),
    ("mutex/combine/slots.rs", "post fence Acquire", Model("a_slot_passes_from_one_waiter_to_the_next")),
    ("mutex/combine/slots.rs", "collect", Model("a_slot_passes_from_one_waiter_to_the_next")),
    ("mutex/combine/slots.rs", "", fails("serving", "combine_serves_other_workgroups", CDNA)),
    ("mutex/combine/mod.rs", "", fails("serving", "combine_serves_other_workgroups", CDNA)),
    ("hold/all.rs", "try_take", Model("a_pair_that_times_out_passes_on_what_it_took")),
    ("hold/all.rs", "", fails("several", "with_both_random_pairs", CDNA)),
    ("rwlock/gate.rs", "queue", Model("for_a_writer_that_queues")),
    ("rwlock/gate.rs", "try_join", Model("for_a_writer_that_only_tries")),
    ("rwlock/gate.rs", "release", Model("for_a_writer_that_queues")),
    ("rwlock/gate.rs", "drop", fails("rwlock", "rwlock_every_call", CDNA)),
    ("rwlock/gate.rs", "poll", fails("rwlock", "rwlock_every_call", CDNA)),
    ("semaphore/mod.rs", "release fence", fails("semaphore", "semaphore_signals_other_waves", CDNA)),
    ("semaphore/mod.rs", "", fails("semaphore", "semaphore_every_call", CDNA)),
    ("semaphore/permits.rs", "", fails("semaphore", "semaphore_every_call", CDNA)),
    ("collections/queue.rs", "try_take", Model("a_queue_that_is_never_empty_never_says_so")),
    ("collections/queue.rs", "", fails("queue", "bounded_queue_waits_for_siblings", CDNA)),
    ("collections/work_queue.rs", "", fails("work_queue", "work_queue_walks_a_tree", CDNA)),
    ("collections/pool.rs", "", fails("pool", "pool_history", CDNA)),
    ("collections/hash_map/mod.rs", "try_lock", fails("hash_map", "hash_map_update_excludes", CDNA)),
    ("collections/hash_map/mod.rs", "unlock fence", Model("a_lookup_that_misses_a_removed_key_comes_after_the_removal")),
    ("collections/hash_map/mod.rs", "", Model("the_writers_of_a_key_exclude_each_other")),
    ("collections/hash_map/slot.rs", "try_reserve", Model("a_slot_is_taken_again_only_after_its_removal")),
    ("collections/hash_map/slot.rs", "store Release", fails("hash_map", "hash_map_few_keys", CDNA)),
    ("collections/hash_map/slot.rs", "", Model("a_lookup_gets_the_old_value_or_the_new")),
    ("collections/hash_map/insert_only.rs", "", Model("two_threads_that_insert_one_key_get_one_entry")),
    ("collections/event.rs", "arrive", fails("event", "event_last_arrival_sums_a_tile", CDNA)),
    ("collections/event.rs", "send", Unseen("the sequence lock's fence, just before it, orders the same accesses")),
    ("collections/event.rs", "get", Unseen("the sequence lock's fence, just after it, orders the same accesses")),
    ("collections/event.rs", "", fails("event", "event_count_orders_stages", CDNA)),
    ("collections/seq_lock.rs", "try_lock", fails("event", "seq_lock_history", CDNA)),
    ("collections/seq_lock.rs", "", Model("a_seq_lock_is_read_whole_and_after_its_writer")),
    ("slice/tile.rs", "", Unseen("the barrier beside it orders the same accesses, unless threads meet at different barriers")),
    ("mailbox/raise.rs", "", Unseen("on AMD, ending a wave waits for its accesses anyway")),
    ("mailbox/text.rs", "", Unseen("it orders a line for the host, whose reads are not simulated")),
    ("mailbox/message.rs", "", Unseen("it orders a report for the host, whose reads are not simulated")),
];
