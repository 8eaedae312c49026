// Spends its time in a helper that is inlined into its only caller.
static volatile unsigned long sink;

static inline __attribute__((always_inline)) void helper(void)
{
    for (unsigned long i = 0; i < 200000000; i++)
        sink = i;
}

__attribute__((noinline)) static void host(void)
{
    helper();
}

int main(void)
{
    host();
    return 0;
}
