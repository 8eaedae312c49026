// Finds out what this machine lets this user record, for `perflame doctor`. It changes nothing.
#pragma once

#include "base/arena.h"
#include "base/vector.h"

struct machine_check {
    const char *name; // a stable word for scripts
    bool is_good;
    const char *finding;
    const char *remedy; // NULL if none is needed, or there is none
};

struct machine_report {
    const char *method; // "perf_event_open", "ptrace", or NULL if nothing can be recorded
    VECTOR(struct machine_check) checks;
    struct arena arena;
};

// Fills in the report, which owns its strings until machine_report_free(). It cannot fail.
void machine_examine(struct machine_report *report);
void machine_report_free(struct machine_report *report);
