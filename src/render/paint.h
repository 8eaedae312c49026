// The kinds of box that a flame graph tells apart by colour.
#pragma once

#include "profile/profile.h"

enum paint { PAINT_USER, PAINT_INLINED, PAINT_KERNEL, PAINT_JIT, PAINT_UNNAMED, PAINT_MARKER, PAINT_GROUP };

// NULL stands for a group.
static inline enum paint paint_of(const struct frame *frame)
{
    if (!frame || frame->kind == FRAME_MARKER)
        return frame ? PAINT_MARKER : PAINT_GROUP;
    if (frame->unnamed)
        return PAINT_UNNAMED;
    return frame->kind == FRAME_KERNEL ? PAINT_KERNEL
           : frame->kind == FRAME_JIT  ? PAINT_JIT
           : frame->inlined            ? PAINT_INLINED
                                       : PAINT_USER;
}
