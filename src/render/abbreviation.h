// Shortens names for boxes and cells, and keeps in each what tells it from the others that are shown with it.
// web/names.js has the same type, and fits a name in the same way.
#pragma once

#include "base/arena.h"
#include "base/json_writer.h"

// The examples are parts of `ns::Table<Key>::find(int)` and of `<anonymous> (app/lib/parser.js:12)`.
struct abbreviation {
    const char *whole;
    const char *brief;  // as short_name() gives it
    const char *medium; // `brief` without folders, and without what `detail` has
    const char *own;    // "find", "<anonymous>"
    const char *scope;  // the scopes that tell it from others with the same own name: "Table::"
    const char *detail; // the arguments or the place that tell it from others: "‹Key›", " (parser.js:12)"
    uint32_t telling;   // how many characters at the end of `medium` hold `scope` and `own`
    uint32_t shared;    // how many characters at the start of `own` another own name has too
};

// Fills in the other members from `whole`, which must be valid UTF-8. The new texts are in the arena.
void abbreviate_together(struct abbreviation *names, size_t count, unsigned jobs, struct arena *arena);

// Appends as much of the name as fits in so many columns of a monospaced font.
void add_abbreviated(text_buffer *text, const struct abbreviation *name, size_t columns);

// Writes the members in their order, as values of the open array. A text that equals the one before it is written as 0.
void write_abbreviation(struct json *json, const struct abbreviation *name);
