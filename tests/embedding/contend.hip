// Follows the `Mutex` of docs/embedding.md.

struct Log {
    unsigned last, after[3][3];
};

// Side 0 of a contest with the Rust kernels.
extern "C" __attribute__((global)) void contend(Mutex<Log> *log, unsigned rounds) {
    auto enter = [](Log &log) {
        log.after[0][log.last] += 1;
        log.last = 0;
    };
    for (unsigned round = 0; round < rounds; round++) {
        // Each lane sits out every other round, so that only some lanes of a wave call.
        if ((__builtin_amdgcn_workitem_id_x() + round) % 2 == 0) log->with(enter);
    }
}
