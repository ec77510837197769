// Lets one source be both a set of HIP kernels and, compiled as C++, their CPU reference.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef _Float16 f16;
template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));

// The harness agrees on these: the words that a thread reads and writes, and the size of a workgroup.
constexpr u32 ROW = 32, BLOCK = 128;

#ifdef __HIP__
#define DEVICE __attribute__((device))
#define SHARED __attribute__((shared))
// A cross-lane operation, and what it should give.
#define CROSS_LANE(gpu, cpu) (gpu)
#else
#define DEVICE
#define SHARED static thread_local
#define CROSS_LANE(gpu, cpu) (cpu)
#endif
#define INLINE DEVICE inline __attribute__((always_inline))
#define OUT_OF_LINE DEVICE __attribute__((noinline))

struct Thread {
  const u32 *in;
  u32 *out;
  u32 id;
  u32 lanes;
  u32 written;

  INLINE u32 lane() const { return id % lanes; }

  // The first input of another lane of this wave.
  INLINE u32 of_lane(u32 other) const { return in[(i64(other) - lane()) * ROW]; }

  // Each value starts at a pair of words, which is how the harness makes interesting ones.
  template <class T> INLINE T get(u32 index) const {
    T value;
    __builtin_memcpy(&value, in + 2 * index, sizeof value);
    return value;
  }

  // Once the row is full, results are mixed into it from the start.
  INLINE void put_word(u32 word) {
    u32 &slot = out[written % ROW];
    slot = written++ < ROW ? word : slot * 33 + word;
  }

  template <class T> INLINE void put_one(T value) {
    // Which NaN an operation gives is not specified, so all count as one.
    if (value != value) value = 1;
    u64 bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    put_word(bits);
    if (sizeof value > 4) put_word(bits >> 32);
  }

  template <class T, int N> INLINE void put_one(Vector<T, N> values) {
    for (int i = 0; i < N; i++) put_one<T>(values[i]);
  }

  template <class... T> INLINE void put(T... values) { (put_one(values), ...); }
};

struct Group {
  const u32 *in;
  u32 *out;
  u32 lanes;

  INLINE Thread thread(u32 id) const { return {in + id * ROW, out + id * ROW, id, lanes, 0}; }

  // Runs `step` in every thread, and then a barrier.
  template <class Step> INLINE void each(Step step) const {
#ifdef __HIP__
    step(thread(__builtin_amdgcn_workitem_id_x()));
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
#else
    for (u32 id = 0; id < BLOCK; id++) step(thread(id));
#endif
  }
};

// Defines `name`, which runs `body` with `group` in each workgroup of `threads` threads.
#ifdef __HIP__
#define ENTRY(name, threads, body)                                                            \
  extern "C" __attribute__((global)) void name(const u32 *__restrict in, u32 *out) {          \
    u32 start = __builtin_amdgcn_workgroup_id_x() * threads * ROW;                            \
    Group group{in + start, out + start, __builtin_amdgcn_wavefrontsize()};                   \
    body;                                                                                     \
  }
#else
#define ENTRY(name, threads, body)                                                            \
  extern "C" void name(const u32 *in, u32 *out, u32 rows, u32 lanes) {                        \
    for (u32 start = 0; start < rows * ROW; start += threads * ROW) {                         \
      Group group{in + start, out + start, lanes};                                            \
      body;                                                                                   \
    }                                                                                         \
  }
#endif

// A case in which the threads of a workgroup work together.
#define GROUP_CASE(name)                                                                      \
  INLINE void name##_body(Group group);                                                       \
  ENTRY(name, BLOCK, name##_body(group))                                                      \
  INLINE void name##_body(Group group)

// A case for each thread alone. Its `_uniform` twin has workgroups of one thread that never asks
// for its id, so that the compiler puts the same source on the scalar unit.
#define CASE(name)                                                                            \
  INLINE void name##_body(Thread t);                                                          \
  ENTRY(name, BLOCK, group.each([](Thread t) { name##_body(t); }))                            \
  ENTRY(name##_uniform, 1, name##_body(group.thread(0)))                                      \
  INLINE void name##_body(Thread t)

template <class T> INLINE T min(T a, T b) { return b < a ? b : a; }
template <class T> INLINE T max(T a, T b) { return a < b ? b : a; }
