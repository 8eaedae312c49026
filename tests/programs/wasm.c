// Built for wasm32, and called by runs_wasm.js.
__attribute__((noinline)) unsigned wasm_leaf(unsigned steps)
{
    volatile unsigned value = 0;
    for (unsigned i = 0; i < steps; i++)
        value = value * 3 + i;
    return value;
}

unsigned wasm_entry(unsigned steps)
{
    return wasm_leaf(steps) + 1;
}
