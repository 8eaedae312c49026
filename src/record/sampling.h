// The events of a recording, opened on its target; or for ptrace only described.
#pragma once

#include "perfdata/writer.h"
#include "record/options.h"
#include "record/rings.h"

struct sampling {
    const struct record_options *options;
    const struct target *target;
    enum event_access access;
    bool lacks_rings; // which is why `access` is ACCESS_NONE
    struct event_list list;
    struct written_event *events; // as many as the list has
    descriptor_vector descriptors;
    struct rings rings;
};

// The events start disabled. Close them even after a failure.
bool sampling_open(struct sampling *sampling, const struct record_options *options, const struct target *target,
                   struct error *error);

// The one that --off-cpu adds, or NULL.
const struct written_event *sampling_switch_event(const struct sampling *sampling);

void sampling_close(struct sampling *sampling);
