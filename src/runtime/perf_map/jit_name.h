// Respells the names that runtimes give script functions in perf maps and jitdumps, as script_name.h spells them. A
// function is then one row whatever its tier, and has the name that the recorder would have read from the runtime.
#pragma once

#include "base/text.h"

// Under -X perf, Python calls its evaluator through a trampoline whose name starts with this.
#define PYTHON_TRAMPOLINE "py::"

// Whether the name is that of code which V8 interprets, or which its baseline compiler made.
bool jit_name_is_unoptimized_v8(const char *name);

// Appends the spelling of a name such as "JS:*add /app/main.js:1:13" or "py::Box.open:/app/box.py". A .NET method's
// name only loses its tier. Returns false, and appends nothing, for any other name.
bool jit_name_add_script(text_buffer *text, const char *name);
