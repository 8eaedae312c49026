#include "runtime/cpython/cpython.h"

static bool detect(struct runtime_binary *binary)
{
    return !binary;
}

const struct runtime_type cpython_runtime = {.detect = detect};
