// Exceptions that pass through a recursion: with destructors, without, and caught halfway down.
#include <unistd.h>

#define FUNCTION extern "C" __attribute__((noipa))

static volatile unsigned sink;

FUNCTION void leaf(unsigned turns)
{
    for (unsigned i = 0; i < turns; i++)
        sink = sink + i;
}

struct guard {
    ~guard()
    {
        leaf(3);
    }
};

FUNCTION void guarded(unsigned depth)
{
    guard guard;
    if (!depth)
        throw 1;
    guarded(depth - 1);
}

FUNCTION void catches(unsigned depth)
{
    if (depth == 2) {
        try {
            catches(depth - 1);
        } catch (int) {
            leaf(7);
        }
    } else if (depth) {
        catches(depth - 1);
    } else {
        guarded(2);
    }
    sink = depth;
}

int main()
{
    catches(4); // binds the libraries' symbols, which would take long to step through
    getppid();
    catches(4);
    leaf(9);
    getppid();
}
