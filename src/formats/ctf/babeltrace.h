// The events of a CTF trace as plain values, by way of libbabeltrace2, which is loaded on demand.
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

// Those that do not go with the field's kind are empty.
struct ctf_value {
    uint64_t number;
    const char *text;
    number_vector numbers;
};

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
    uint32_t class;
    uint32_t cpu; // its packet's cpu_id, or NONE
    uint64_t time;
    const struct ctf_value *values; // by field
};

// What it is given lasts for the call.
struct ctf_visitor {
    bool (*begin)(void *context, const struct ctf_description *description, struct error *error);
    bool (*visit)(void *context, const struct ctf_event *event); // in the order of time, until it returns false
    void *context;
};

// The error does not name the trace. The library may print, and abort on a damaged trace.
bool babeltrace_visit(const char *folder, struct ctf_visitor visitor, struct error *error);
