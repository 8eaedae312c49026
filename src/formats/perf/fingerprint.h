// Recognises a recording on the disk by its fingerprint, without reading all of it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Whether `path` is a perf.data, or the folder of one, whose first sample has this time. A hardware trace without
// samples is known by the reference of one of its pieces instead. A path that cannot be read does not match.
bool fingerprint_matches_file(const char *path, uint64_t fingerprint);
