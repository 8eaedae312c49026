// Draws the jumps of a listing as arrows in a gutter to its left.
#pragma once

#include "base/text.h"
#include "profile/listing.h"

struct arrow {
    uint64_t length; // in instructions
    uint32_t top, bottom, target;
    unsigned lane;
};

struct jump_arrows {
    VECTOR(struct arrow) list;
    unsigned lane_count;
};

// Takes the jumps of which both ends are shown. The shortest get the inner lanes, and those that find none are left
// out.
struct jump_arrows jump_arrows_place(const struct listing *listing, const bool *is_shown);

// Appends the gutter of an instruction's row, or of a row just above that.
void jump_arrows_draw(const struct jump_arrows *arrows, uint32_t instruction, bool is_above, text_buffer *text);
