// What the recorder and probe.bpf.c say to each other.
#pragma once

#include <stdint.h>

enum probe_flag {
    PROBE_GO = 1,             // The frame counts from the top of the goroutine's stack, which moves as it grows.
    PROBE_HOLDS = 2,          // The thread waits until the recorder has seen the report.
    PROBE_WATCHES_RETURN = 4, // It waits only if its return address is new to the recorder.
    PROBE_LISTS_CALLERS = 8,  // It reports a new return address, and waits only if the probe is in the map `holding`.
};

union probe_cookie {
    uint64_t whole;
    struct {
        uint32_t probe; // the recorder's number
        int16_t frame_offset;
        uint16_t flags;
    };
};

struct probe_report {
    uint64_t time;
    uint64_t frame, goroutine;
    uint64_t address, stack_pointer; // In a report of a new return address, `address` is that.
    uint32_t pid, tid;
    uint32_t probe;
    uint8_t is_held, lists_caller; // Such a report is no hit.
    uint16_t return_is_probed;
    uint64_t losses; // how many reports have found the ring full so far
};

struct return_key {
    uint64_t probe, address;
};

// The only item of the map `shared`.
struct probe_shared {
    uint64_t namespace_device, namespace_inode; // of the recorder's pids
    uint64_t losses;
};
