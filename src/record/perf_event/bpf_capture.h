// Loads capture.bpf.c, with libbpf, and sends its output to the rings. That takes CAP_BPF and
// CAP_PERFMON, and Linux 5.17 with BTF.
#pragma once

#include "record/perf_event/rings.h"
#include "runtime/process_key.h"

// The maps that the recorder writes to. The first three hold the events that the program writes to.
enum capture_map { MAP_CAPTURES, MAP_DOORBELLS, MAP_DELTAS, MAP_TARGETS, MAP_GO_FLAG, CAPTURE_MAP_COUNT };

struct bpf_output {
    uint64_t id;
    enum capture_map map;
};

// A zeroed program is not loaded.
struct bpf_capture {
    struct bpf_loader *loader;
    bool is_loaded;
    int program, maps[CAPTURE_MAP_COUNT];
    descriptor_vector outputs;
    TABLE(struct bpf_output) output_ids;
};

// Call these three in this order. Each returns false, and leaves the program zeroed, if this build, this kernel or this
// user cannot have it. Only the second is slow, and it can run while another thread maps memory.
bool bpf_capture_prepare(struct bpf_capture *bpf);
bool bpf_capture_load(struct bpf_capture *bpf);
bool bpf_capture_connect(struct bpf_capture *bpf, const struct rings *rings);

// Has the program capture the threads of a process and of its forks. `target` is from the runtime's `describe`.
void bpf_capture_add_target(const struct bpf_capture *bpf, struct process_key key, struct bytes target);

// Has the program take any thread for one that may run Go code.
void bpf_capture_expect_go(const struct bpf_capture *bpf);

void bpf_capture_free(struct bpf_capture *bpf);
