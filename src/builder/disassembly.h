// Fills a listing from machine code: it decodes a function's instructions, and finds their sources and their targets'
// names.
#pragma once

#include "base/error.h"
#include "builder/options.h"
#include "profile/listing.h"

// Lists the code around the sorted addresses of one module, and adds the texts and frames to the profile, which must
// have kept its inputs. Code that cannot be read is listed as its bare addresses. Fails if a decoder is not installed.
// The caller frees the listing either way.
bool disassemble(struct listing *listing, struct profile *profile, uint32_t module, const number_vector *addresses,
                 const struct load_options *options, struct error *error);
