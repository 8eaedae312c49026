// For the option `ctf`.
#pragma once

#include "formats/perf/load/session.h"

// Follows all other steps.
bool write_ctf_output(struct session *session, struct error *error);
