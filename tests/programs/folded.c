// Three functions have the same code, so a linker may fold them. Two of them run, and one of those through a pointer
// too.
#include "spin.h"

FRAME void a_never_called(void);
FRAME void called_by_left(void);
FRAME void called_by_right(void);

#define SAME(name)                                                                                                     \
    void name(void)                                                                                                    \
    {                                                                                                                  \
        count_to(200000);                                                                                              \
    }
SAME(a_never_called)
SAME(called_by_left)
SAME(called_by_right)

static void (*volatile pointer)(void) = called_by_left;

#define CALLS(name, callee, milliseconds)                                                                              \
    FRAME static void name(void)                                                                                       \
    {                                                                                                                  \
        for (double end = cpu_milliseconds() + (milliseconds); cpu_milliseconds() < end;)                              \
            callee();                                                                                                  \
    }
CALLS(left, called_by_left, 80)
CALLS(right, called_by_right, 81)
CALLS(indirect, pointer, 82)

// The callers are folded too, so the debug info at their call may be that of the one which never runs.
#define FORWARDS(name, callee)                                                                                         \
    FRAME void name(void);                                                                                             \
    void name(void)                                                                                                    \
    {                                                                                                                  \
        callee();                                                                                                      \
        STAY();                                                                                                        \
    }
FORWARDS(a_forwarder, a_never_called)
FORWARDS(forwarder, called_by_right)
CALLS(chained, forwarder, 83)

int main(int count, char **arguments)
{
    if (count > 1 && *arguments[1])
        a_forwarder();
    left();
    right();
    indirect();
    chained();
    STAY();
}
