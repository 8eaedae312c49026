// Sees allocations through uprobes, in a process that cannot load the library: one that runs already, or a static one.
// That takes root, and costs microseconds for each call.
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "record/heap/protocol.h"
#include "record/logger.h"

// `stack` starts at the message's stack pointer. Both last only for the call.
typedef void probed_message_visitor(void *context, struct heap_message *message, struct bytes stack);

// Loads the probes' program. Returns NULL if that is not possible here; the error then says what is needed.
struct heap_probes *heap_probes_open(uint64_t mean, const struct logger *logger, struct error *error);

// Probes the allocators that a process has mapped. Fails if it has none.
bool heap_probes_attach(struct heap_probes *probes, uint32_t pid, struct error *error);

// Probes the allocator of a program that the process has yet to begin.
bool heap_probes_attach_program(struct heap_probes *probes, uint32_t pid, const char *path, struct error *error);

// Visits the messages that have arrived, up to the first that is later than `until`. Returns how many have been lost
// since the last call.
uint64_t heap_probes_read(struct heap_probes *probes, uint64_t until, probed_message_visitor *visit, void *context);

// Removes the probes. Accepts NULL.
void heap_probes_close(struct heap_probes *probes);
