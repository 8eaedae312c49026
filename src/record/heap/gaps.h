// Draws the cycle of gaps that gap_protocol.h describes.
#pragma once

#include "record/heap/gap_protocol.h"

// Fills a zeroed cycle with gaps of `mean` bytes on average. With a mean of 1 they stay 0, so that all is sampled.
void heap_gaps_draw(struct heap_gaps *gaps, uint64_t mean, uint64_t seed);
