// Classifies frames into the kinds of box that a flame graph tells apart by colour.
#pragma once

#include "profile/profile.h"

enum box_kind { BOX_USER, BOX_INLINED, BOX_KERNEL, BOX_JIT, BOX_UNNAMED, BOX_MARKER, BOX_GROUP };

// A NULL frame stands for the root of a thread group.
static inline enum box_kind box_kind_of(const struct frame *frame)
{
    if (!frame || frame->kind == FRAME_MARKER)
        return frame ? BOX_MARKER : BOX_GROUP;
    if (frame->unnamed)
        return BOX_UNNAMED;
    return frame->kind == FRAME_KERNEL ? BOX_KERNEL
           : frame->kind == FRAME_JIT  ? BOX_JIT
           : frame->inlined            ? BOX_INLINED
                                       : BOX_USER;
}
