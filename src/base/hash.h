// Includes xxHash, which is used for strings and for hashes that are stored or shown.
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>
