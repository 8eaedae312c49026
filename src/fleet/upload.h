// Storing a parcel so that it counts once, and is seen whole or not at all.
//
// Frames and stacks go first; they are keyed by content, so a repeat does no harm. Then the samples, under a random
// number that belongs to this attempt alone. Last comes the row in `profiles` that names that number. A query reads the
// samples of only one such row for each profile.
#pragma once

#include "fleet/parcel.h"
#include "fleet/server.h"

// In ascending order of how much there is to say.
enum upload_outcome { UPLOAD_KNOWN, UPLOAD_NEW, UPLOAD_REPLACES };

// The schema must have been prepared.
bool upload_parcel(struct server *server, const struct parcel *parcel, enum upload_outcome *outcome,
                   struct error *error);
