// Decodes x86-64 functions to find where uprobes see them entered and left. Return probes are no option: they rewrite
// the return address, which crashes Go and fibers, and breaks exceptions and unwinding.
#pragma once

#include "object/x86_decoder.h"
#include "symbols/binary.h"

// An instruction to probe.
struct probe_site {
    uint64_t address; // as the binary's symbols count
    // Added to the stack pointer there, this gives the frame: the address of the call's return address.
    int32_t frame_offset;
    bool is_return;  // a plain `ret`
    bool is_stepped; // The kernel does not emulate it, and a single step costs up to ten times the trap.
};

typedef VECTOR(struct probe_site) probe_site_vector;

struct function_sites {
    probe_site_vector exits; // its `ret` instructions, with those of its cold parts
    // This is the first instruction, or a cheaper one soon after that every call passes. In a function of a few
    // instructions it may be the only exit.
    struct probe_site entry;
    // It may leave by a jump, or by a `ret` that cannot be told from data. Then only its caller sees it return. See
    // probe_site_after_call().
    bool may_tail_call;
    bool loops_to_entry; // One call may pass the entry several times.
    bool is_go;
};

// Finds the sites of the function from `start` to `end`, which may be `start` if its size is unknown. Returns NULL, or
// why the function cannot be probed safely. Free `exits` either way.
const char *function_sites_find(const struct x86_decoder *decoder, struct binary *binary, uint64_t start, uint64_t end,
                                struct function_sites *sites);

// Returns the site that sees calls return to this address, and gives their frame. Its address is 0 if none is safe.
struct probe_site probe_site_after_call(const struct x86_decoder *decoder, struct binary *binary, uint64_t address);

// A call that always goes to one function, and after which comes code that nothing else leads to.
struct fixed_call {
    struct probe_site site; // as from probe_site_after_call()
    uint64_t target;
    uint64_t slot; // of the global offset table, if that has the target; or 0
};

// Returns false unless such a call returns to this address.
bool fixed_call_find(const struct x86_decoder *decoder, struct binary *binary, uint64_t address,
                     struct fixed_call *call);

// Appends the sites at which the longjmp at this address has taken the stack of its target. Their frame is that of the
// calls that the target makes.
void probe_sites_in_longjmp(const struct x86_decoder *decoder, struct binary *binary, uint64_t address,
                            probe_site_vector *sites);
