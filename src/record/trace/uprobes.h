// Places uprobes in one process. They belong to descriptors, so nothing is left behind when we are killed.
//
// Each runs a BPF program, because that is how one probe serves all of a process's threads. An event that writes
// samples sees only its own thread, and must not be inherited: the kernel would look for its path in the target's
// memory, and fail the clone.
#pragma once

#include "base/vector.h"
#include "object/elf.h"

#include <pthread.h>

struct uprobe {
    uint64_t offset; // in the file
    uint64_t cookie; // for bpf_get_attach_cookie()
};

// The probes of one file that come and go together.
struct uprobe_batch {
    uint32_t pid;
    int file; // a descriptor
    const struct uprobe *probes;
    size_t count;
};

typedef VECTOR(int) uprobe_descriptors;

// Returns where a loaded address lies in the file, or 0.
uint64_t uprobe_offset_of(const struct elf *elf, uint64_t address);

// Returns the event type of uprobes, or -1 if this kernel has none.
int uprobe_event_type(void);

// Opens each probe through perf_event_open, and appends the descriptors. Returns 0 or an errno. Closing one takes the
// kernel about 80 ms, during which no other can be opened or closed.
int uprobes_open(struct uprobe_batch batch, int program, uprobe_descriptors *descriptors);

// The expected attach type of a program for uprobes_link(): BPF_TRACE_UPROBE_MULTI, which older headers lack.
enum { UPROBE_LINK_TYPE = 48 };

// Whether uprobes_link() works, and sees all threads. That takes Linux 6.10.
bool uprobes_can_link(int program);

// Like uprobes_open(), but the probes share one BPF link, and links can be closed side by side.
int uprobes_link(struct uprobe_batch batch, int program, uprobe_descriptors *descriptors);

// Closes descriptors without making its caller wait. A zeroed one is ready.
struct uprobe_closer {
    VECTOR(pthread_t) threads;
};

// Begins to close the probes, and frees the vector.
void uprobes_close(struct uprobe_closer *closer, uprobe_descriptors *descriptors);

// Waits until all are closed.
void uprobe_closer_finish(struct uprobe_closer *closer);
