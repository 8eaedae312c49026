// What the readers of other tools' profiles share. Such a reader lists libraries, locations, stacks and rows of
// samples. Finishing applies the user's options and runs the builder, which names the locations that are only
// addresses.
#pragma once

#include "builder/builder.h"
#include "formats/reader.h"
#include "formats/text/names.h"

struct exchange_library {
    uint32_t module;
    uint64_t first_offset, end_offset; // how much of the file was mapped; 0 if unknown
    bool has_offsets;     // Its addresses are offsets in the file. Otherwise they count from its first segment.
    uint32_t breakpad_id; // in the profile's strings
};

// One or more samples that have the same time and stack.
struct exchange_row {
    uint64_t time;
    struct amount amount;
    uint32_t stack; // in `stacks`
    struct thread thread;
};

struct exchange {
    struct profile *profile;
    const struct input *input;
    const struct load_options *options;
    struct error *error;
    bool failed; // It stays set, so a reader can take a whole table and then check once.

    // The reader fills these in.
    VECTOR(struct exchange_library) libraries;
    struct stack_tree *stacks; // of locations, from EMPTY_STACK on
    VECTOR(struct exchange_row) rows;
    VECTOR(struct lifetime) lifetimes;
    // The name of the one event that all rows belong to, and the unit of their weights, as unit_parse() takes it. A
    // reader that adds rows must set both. The strings are borrowed, and must outlast exchange_load().
    const char *event, *unit;
    uint32_t frequency; // in samples per second; 0 if unknown
    enum event_kind kind;
    bool has_times;
    uint64_t wall_offset; // from its times to those since 1970, modulo 2^64; meaningful if `has_date`
    bool has_date;

    // The rest is private.
    struct tasks no_tasks;
    struct search_context search;
    struct module_map module_map;
    struct builder builder;
    TABLE(struct library_binary) binaries;
    TABLE(struct demangled_name) demangled;
    index_vector frames;
    text_buffer name;
};

// Has `read` fill in an exchange, and adds its rows to the profile. Fails if `read` has called exchange_fail(), if
// there are no rows, if their weights overflow, or if an option cannot apply.
bool exchange_load(struct profile *profile, const struct input *input, const struct load_options *options,
                   void (*read)(struct exchange *exchange), struct error *error);

// Sets the error, after the input's name, unless there has been one before. Returns false.
bool exchange_fail(struct exchange *exchange, enum error_code code, const char *format, ...) PRINTF_LIKE(3, 4);

// Fails the exchange if --event names another event than its one.
void exchange_check_event(struct exchange *exchange);

// Returns the profile's module for two of its strings. The build id is in hexadecimal, and may be 0.
uint32_t exchange_module(struct exchange *exchange, uint32_t path, uint32_t build_id);

// Returns the profile's string for a name that another tool may have left mangled.
uint32_t exchange_demangle(struct exchange *exchange, uint32_t name);

// Returns the location of frames that have names, innermost first. A kind of 0 is taken from the frame's module.
uint32_t exchange_named_location(struct exchange *exchange, const struct frame *frames, size_t count);

// Returns the location of an address in one of `libraries`, or in NONE.
uint32_t exchange_address_location(struct exchange *exchange, uint32_t library, uint64_t address);
