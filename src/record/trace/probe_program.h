// Loads probe.bpf.c, with libbpf, attaches it to uprobes, and reads its reports. That takes root and Linux 6.0.
#pragma once

#include "base/error.h"
#include "record/trace/probe_protocol.h"
#include "record/trace/uprobes.h"

typedef void report_visitor(void *context, const struct probe_report *report);

// A zeroed program is not loaded.
struct probe_program {
    int wakeups; // readable while there are reports

    // The rest is private.
    struct libbpf *library;
    struct bpf_object *object;
    struct ring_buffer *ring;
    int for_events, for_links; // descriptors that the object owns; the second is -1 if the kernel has no such links
    int shared, held, returns, holding;
    uint64_t read_until;
    size_t event_count;
    uint32_t event_pid;
    report_visitor *visit;
    void *context;
};

// The program must not move. Free it even after a failure, whose message says what is needed.
bool probe_program_load(struct probe_program *program, report_visitor *visit, void *context, struct error *error);

// Places the probes, and appends their descriptors. Returns 0 or an errno. Probes that are `wanted` by the user are
// events as long as they are few and in one process. The others are links if the kernel has those, since events close
// slowly, one by one, and keep new ones waiting meanwhile.
int probe_program_attach(struct probe_program *program, struct uprobe_batch batch, bool wanted,
                         uprobe_descriptors *descriptors);

// Visits the reports that have arrived, in the order in which they were made. It ends with the first that is younger
// than the call, so that a busy target cannot keep the recorder from its samples.
void probe_program_read(struct probe_program *program);

// Returns how many reports have found the ring full.
uint64_t probe_program_losses(const struct probe_program *program);

// Whether the thread still waits. It gives up after a second.
bool probe_program_holds(const struct probe_program *program, uint32_t tid);
void probe_program_release(const struct probe_program *program, uint32_t tid);

// Answers a thread that waits with a return address, for all later calls from there too.
void probe_program_note_return(const struct probe_program *program, struct return_key key, bool is_probed);

// Sets whether a thread with a new return address waits at an entry that lists its callers. Returns false on failure.
bool probe_program_hold_new_callers(const struct probe_program *program, uint32_t entry, bool holds);

void probe_program_free(struct probe_program *program);
