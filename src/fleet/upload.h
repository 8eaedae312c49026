// Stores an upload batch so that it counts once, and is seen whole or not at all.
//
// Frames and stacks go first; they are keyed by content, so a repeat does no harm. Then the samples, under a random
// number that belongs to this attempt alone. Last comes the row in `profiles` that names that number. A query reads the
// samples of only one such row for each profile.
#pragma once

#include "fleet/server.h"
#include "fleet/upload_batch.h"

// The batch was stored already, is new, or replaces an earlier revision. Of several events, the greatest outcome
// counts.
enum upload_outcome { UPLOAD_KNOWN, UPLOAD_NEW, UPLOAD_REPLACES };

// Stores the batch, after schema_prepare(). It is safe to repeat after a failure.
bool upload_batch_send(struct server *server, const struct upload_batch *batch, enum upload_outcome *outcome,
                       struct error *error);
