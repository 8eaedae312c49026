#include "runtime/hotspot/hotspot.h"

static bool detect(struct runtime_binary *binary)
{
    return !binary;
}

const struct runtime_type hotspot_runtime = {.detect = detect};
