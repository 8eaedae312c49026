// Built for wasm32. Its host calls guest_entry(), which works here and then has the host work.
__attribute__((import_module("host"), import_name("work"))) unsigned host_work(unsigned steps);

__attribute__((noinline)) unsigned guest_leaf(unsigned steps)
{
    volatile unsigned value = 0;
    for (unsigned i = 0; i < steps; i++)
        value = value * 3 + i;
    return value;
}

__attribute__((noinline)) unsigned guest_calls_host(unsigned steps)
{
    return host_work(steps) + 1;
}

// Half of this function's instructions run without its frame.
__attribute__((noinline)) unsigned guest_step(unsigned value)
{
    return value * 3 + 1;
}

__attribute__((noinline)) unsigned guest_steps(unsigned steps)
{
    unsigned value = 0;
    for (unsigned i = 0; i < steps; i++)
        value = guest_step(value);
    return value;
}

unsigned guest_entry(unsigned steps)
{
    return guest_leaf(steps) + guest_steps(steps) + guest_calls_host(steps);
}
