// Reads the entry and return probes of `perf probe` in perf's own recordings, as hits.
#pragma once

#include "formats/perf/recording.h"

// Whether the recording has an event GROUP:NAME together with GROUP:NAME__return.
bool has_probe_events(const struct perf_header *header);

// Adds their samples to the header's hits. This takes a pass over the records.
void probe_events_read(struct recording *recording, const struct progress *progress);
