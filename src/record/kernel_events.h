// Calls perf_event_open for the recorder and the counters: finds what this user may measure, opens an event on each CPU
// and kind of core, and explains failures.
#pragma once

#include "record/event_names.h"
#include "record/target.h"

struct event_descriptor {
    int descriptor;
    uint32_t cpu; // NONE for any
};

typedef VECTOR(struct event_descriptor) descriptor_vector;

enum event_access {
    ACCESS_NONE, // perf_event_open is forbidden or absent
    ACCESS_USER,
    ACCESS_KERNEL,
};

// Calls perf_event_open. Returns a close-on-exec descriptor, or -1 with errno set.
int open_perf_event(struct perf_event_attr *attribute, int pid, int cpu, unsigned long flags);

// Whether the kernel opens the event for that thread and CPU. It is closed again without having counted.
bool event_probe_attribute(struct perf_event_attr attribute, int pid, int cpu);

// Returns what this process may measure of itself.
enum event_access event_probe_access(void);

// Whether this machine has the event at all.
bool event_probe(uint32_t type, uint64_t config);

// Adapts the attribute to the target and to `access`. The event starts with the command, or else with
// event_descriptors_switch(). This also raises the process's soft RLIMIT_NOFILE to the hard limit, because an event may
// need a descriptor for each thread and CPU. inherited_restore() gives a command the original limit.
void event_adapt(struct named_event *event, const struct target *target, enum event_access access);

// Opens an adapted event on each of the CPUs that has it, and appends the descriptors. On a hybrid processor each CPU
// gets the event of its own kind of core, and the CPU NONE gets one for each kind. Drops from the attribute only what
// the kernel refuses. `scope` is a thread, the descriptor of the target's cgroup, or -1 for whole CPUs.
// Returns 0 or an errno, and then has added no descriptor unless that is ESRCH.
int event_open(struct named_event *event, int scope, const index_vector *cpus, descriptor_vector *descriptors);

// Like event_open(), but the event joins a group, and counts just while that group's leader does. `leaders` has the
// leader's descriptors for the same scope. If it is NULL or empty, the event stands alone.
int event_open_in_group(struct named_event *event, int scope, const index_vector *cpus,
                        const descriptor_vector *leaders, descriptor_vector *descriptors);

// Whether the event is for that kind of core, which is one of its `core_pmus`, and has not been refused by it.
bool event_is_for_core(const struct named_event *event, const struct pmu *core);

// Whether an errno of perf_event_open says that the machine lacks the event or one of its attributes.
bool event_error_is_unsupported(int error_number);

// Sets the error to the cause and the remedy of that errno, and returns false.
bool event_explain_failure(const struct named_event *event, const struct target *target, int error_number,
                           struct error *error);

// Enables or disables the events.
void event_descriptors_switch(const descriptor_vector *descriptors, bool on);

// Closes the events and frees the vector.
void event_descriptors_close(descriptor_vector *descriptors);

// Whether the event occurs only in the kernel, so that it would count as 0 for user space alone.
bool event_happens_in_kernel(const struct perf_event_attr *attribute);
