// Annotates the hottest functions of a profile for the viewer.
#pragma once

#include "cli/settings.h"
#include "render/viewer.h"

// The profile must have addresses and have kept its inputs. This adds texts and frames to it, and warns if a decoder is
// not installed. The caller frees the result with hottest_code_free().
void hottest_code_find(struct viewer_code *code, struct profile *profile, const struct settings *settings);
void hottest_code_free(struct viewer_code *code);
