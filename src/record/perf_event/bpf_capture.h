// Loads capture.bpf.c, with libbpf, and sends its output to the rings. That takes CAP_BPF and
// CAP_PERFMON, and Linux 5.17 with BTF.
#pragma once

#include "record/perf_event/rings.h"
#include "runtime/process_key.h"

// A zeroed program is not loaded.
struct bpf_capture {
    struct libbpf *library;
    struct bpf_object *object;
    int program, targets;      // descriptors that the object owns
    descriptor_vector outputs; // the events that the program writes to

    TABLE(uint64_t) output_ids;
};

// Returns false, and leaves the program zeroed, if this build, this kernel or this user cannot have it.
bool bpf_capture_load(struct bpf_capture *bpf, const struct rings *rings);

// Has the program capture the threads of a process and of its forks. `target` is from the runtime's `describe`.
void bpf_capture_add_target(const struct bpf_capture *bpf, struct process_key key, struct bytes target);

void bpf_capture_free(struct bpf_capture *bpf);
