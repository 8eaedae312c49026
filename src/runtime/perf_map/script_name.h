// Spells the name of a script's function. Rows and boxes go by name, so the name says which file the function is in.
#pragma once

#include "base/text.h"

// Appends "function (file)". The file is given as its package would import it, such as "json/decoder.py", so that the
// name is the same on every machine. A `line` other than 0 tells anonymous functions apart: "<lambda> (app.py:12)".
// A project's own packages are found in the files of the process `pid`. With 0, only installed ones are.
void script_name_add(text_buffer *name, const char *function, const char *file, uint32_t line, uint32_t pid);

// What JavaScript's functions are called if they have no name. Such a function has its line in its name.
#define ANONYMOUS_FUNCTION "<anonymous>"

// Returns the path within a file: URL, as which node knows an ES module, or else `file` itself.
static inline const char *script_path(const char *file)
{
    return starts_with(file, "file:///") ? file + strlen("file://") : file;
}
