// A program is a set of cases. Its first argument names the one to run.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#define EXPECT(condition) \
    ((condition) ? void() : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(3)))
#define OK(call) EXPECT((call) == hipSuccess)
#define CASE(name) \
    static void name(); \
    static bool has_##name = cases()[#name] = name; \
    static void name()

static std::map<std::string, void (*)()> &cases() {
    static std::map<std::string, void (*)()> all;
    return all;
}

/// What follows the name of the case.
static std::string argument;

template <class T = int> T *zeroed(size_t count) {
    T *memory;
    OK(hipMalloc(&memory, count * sizeof(T)));
    OK(hipMemset(memory, 0, count * sizeof(T)));
    OK(hipDeviceSynchronize());
    return memory;
}

template <class T> std::vector<T> fetch(const T *memory, size_t count = 1) {
    std::vector<T> values(count);
    OK(hipMemcpy(values.data(), memory, count * sizeof(T), hipMemcpyDeviceToHost));
    return values;
}

inline hipStream_t new_stream(unsigned flags = hipStreamDefault) {
    hipStream_t stream;
    OK(hipStreamCreateWithFlags(&stream, flags));
    return stream;
}

int main(int count, char **words) {
    argument = count > 2 ? words[2] : "";
    cases().at(words[1])();
}
