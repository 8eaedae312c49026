#include "runtime/v8/v8.h"

static bool detect(struct runtime_binary *binary)
{
    return !binary;
}

const struct runtime_type v8_runtime = {.detect = detect};
