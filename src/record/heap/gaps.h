// Draws the distances between samples of the heap in advance, so that the samplers need no arithmetic.
#pragma once

#include "record/heap/protocol.h"

// Fills a zeroed table with numbers of bytes. For a mean of 1 they stay 0, so that every allocation is a sample.
void heap_gaps_draw(uint64_t gaps[HEAP_GAPS], uint64_t mean);
