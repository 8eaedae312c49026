// Lists the calls that a binary's debug info says were inlined.
#pragma once

#include "symbols/binary.h"

// Functions go by their mangled names if they have any, and the caller's may be NULL. The strings last for the call.
struct inlined_call_visitor {
    // Returns a number for the function, or NONE if its calls are of no interest. It is asked once for each unit.
    uint32_t (*choose)(void *context, const char *function);
    void (*visit)(void *context, uint32_t number, const char *caller);
    void *context;
};

// Reads all of the debug info, if there is any.
void binary_visit_inlined_calls(struct binary *binary, struct inlined_call_visitor visitor);
