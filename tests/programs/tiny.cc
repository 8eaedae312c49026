// A few hundred bytes of code with inlining, templates and frames of several shapes: a seed for the fuzzer.
namespace space
{
template <typename T> struct box {
    volatile T value;
    T twice()
    {
        return value + value;
    }
};
} // namespace space

extern "C" int elsewhere(volatile char *);

static inline int inner(int count)
{
    space::box<int> box{count};
    return box.twice();
}

int aligned(int count)
{
    alignas(64) volatile char buffer[64];
    return elsewhere(buffer) + elsewhere(static_cast<char *>(__builtin_alloca(count))) + inner(count);
}

int outer(int count)
{
    int sum = 0;
    for (int i = 0; i < count; i++)
        sum += i % 3 ? inner(i) : aligned(i);
    return sum;
}
