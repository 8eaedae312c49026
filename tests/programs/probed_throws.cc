// Like probed.c's steps, but every 64th call throws.
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

namespace shop
{

__attribute__((noipa)) unsigned long check(unsigned long value, long number)
{
    if (number % 64 == 0)
        throw std::runtime_error("refused");
    return value * 31 + 7;
}

template <typename Value> __attribute__((noipa)) Value step(Value value, long number)
{
    std::string note(static_cast<size_t>(number % 20), 'x');
    return check(value, number) + note.size();
}

} // namespace shop

int main(int argument_count, char **arguments)
{
    if (argument_count > 3) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    long count = atol(arguments[2]), thrown = 0;
    unsigned long result = 0;
    for (long i = 0; i < count; i++) {
        try {
            result = shop::step(result, i);
        } catch (const std::runtime_error &) {
            thrown++;
        }
    }
    printf("step %ld\nthrown %ld\nresult %lu\n", count, thrown, result);
}
