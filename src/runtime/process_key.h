// How a BPF program knows a process. A pid would depend on namespaces, and a child would be unknown until the recorder
// had seen its fork. These addresses pass to a child, and change at an exec. /proc/PID/stat has them too.
#pragma once

#include <stdint.h>

struct process_key {
    uint64_t code_start, code_end, stack_start;
};
