// Reads the events of a CTF trace as plain values. It wraps libbabeltrace2, which is loaded on demand.
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct ctf_field {
    const char *name;
    enum { CTF_OTHER, CTF_NUMBER, CTF_TEXT, CTF_NUMBERS } kind;
    bool is_signed, is_hexadecimal;
};

struct ctf_class {
    uint64_t id;
    const char *name;
    VECTOR(struct ctf_field) fields;
};

// The value of one field. The members that do not match the field's kind are empty.
struct ctf_value {
    uint64_t number;
    const char *text;
    number_vector numbers;
};

// An entry of the trace's `env` block.
struct ctf_setting {
    const char *key;
    const char *text; // NULL for a number
    uint64_t number;
};

struct ctf_description {
    VECTOR(struct ctf_setting) environment;
    VECTOR(struct ctf_class) classes; // of the first stream class, which is all that perf writes
    size_t stream_count;
};

struct ctf_event {
    uint32_t class; // an index into the description's classes
    uint32_t cpu;   // its packet's cpu_id, or NONE
    uint64_t time;
    const struct ctf_value *values; // one for each of the class's fields
};

// `begin` is called once, and refuses the trace by failing. The arguments are valid only during a call.
struct ctf_visitor {
    bool (*begin)(void *context, const struct ctf_description *description, struct error *error);
    bool (*visit)(void *context, const struct ctf_event *event); // in the order of time, until it returns false
    void *context;
};

// Visits the trace in `folder`. The error's message does not name the trace. libbabeltrace2 may print, and may abort on
// a damaged trace, so call this only in a subprocess that then exits. It frees nothing.
bool babeltrace_visit(const char *folder, struct ctf_visitor visitor, struct error *error);
