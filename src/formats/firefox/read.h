// What the readers of the Firefox Profiler's two formats share. Damage is reported through the exchange, which keeps
// the first error, so a reader can take a whole table and then check once.
//
//   read.c            tells the formats apart, and reads what both have: stacks, threads and samples
//   read_processed.c  reads the frames of the Processed format
//   read_gecko.c      reads those of the Gecko format
//   read_tables.c     reads the columns of any table
#pragma once

#include "formats/exchange/json.h"

// The exchange's location for a frame, or its stack for a stack. The two members differ for a return address, which
// must be named as the call before it.
struct firefox_reference {
    uint32_t as_caller, as_leaf;
};

struct firefox_reader {
    struct exchange *exchange;
    struct arena arena;
    text_buffer text;
    VECTOR(double *) columns; // to free
    VECTOR(uint8_t) kinds;    // by category, an enum frame_kind
    // The tables that the current thread refers to.
    index_vector strings;
    VECTOR(struct firefox_reference) frames, stacks;
    bool is_ours;
    uint64_t sample_weight; // what a sample weighs in `unit`, or 0 where the weights say
    uint64_t clock_start;   // the time from which the profile's times count
    const char *unit;       // that perflame wrote, or NULL
};

// Processed tables are columns. Gecko's have a `schema` that numbers the columns, and rows of `data`.
struct firefox_table {
    const char *name;
    struct json_object members, schema;
};

// A column of numbers. NaN stands for null, and for the rows that the column lacks.
struct firefox_column {
    const char *table, *name;
    const uint8_t *place;
    const double *values;
    size_t count;
};

// These find a table and read a column. An absent one is empty, and counts as damage if it is `needed`.
struct firefox_table firefox_table(struct firefox_reader *reader, const struct json_object *owner, const char *name,
                                   bool needed);
struct firefox_column firefox_column(struct firefox_reader *reader, const struct firefox_table *table, const char *name,
                                     bool needed);

// Frees the columns that have been read so far.
void firefox_forget_columns(struct firefox_reader *reader);

// Returns a cell as an index, or NONE for null and -1. Anything else that is not below `limit` is damage, and gives
// NONE.
uint32_t firefox_index(struct firefox_reader *reader, const struct firefox_column *column, size_t row, size_t limit);

// Like firefox_index(), but null is damage too.
uint32_t firefox_needed_index(struct firefox_reader *reader, const struct firefox_column *column, size_t row,
                              size_t limit);

// Returns a cell as a number of 32 bits, or 0 if it is not one.
uint32_t firefox_small_number(const struct firefox_column *column, size_t row);

// Returns a cell, or NaN.
double firefox_value(const struct firefox_column *column, size_t row);

// Returns the profile's string for a JSON value, or 0 if the value is not a string.
uint32_t firefox_text(struct firefox_reader *reader, struct cursor value);

// These read an array of strings and a stackTable, and replace the reader's `strings` and `stacks`.
void firefox_read_strings(struct firefox_reader *reader, struct cursor array);
void firefox_read_stacks(struct firefox_reader *reader, const struct json_object *owner);

// Adds one of `libs` to the exchange's libraries, and gives its number there.
uint32_t firefox_read_library(struct firefox_reader *reader, const struct json_object *library);

// Returns the kind of the frames in one of `meta.categories`.
enum frame_kind firefox_kind(const struct firefox_reader *reader, double category);

// Adds a thread's samples to the exchange. `delay` is how many milliseconds its process's clock started after the
// profile's.
void firefox_read_thread(struct firefox_reader *reader, const struct json_object *thread, double delay);

// These read all the threads of a profile in one of the two formats.
void firefox_read_processed(struct firefox_reader *reader, const struct json_object *root, double version);
void firefox_read_gecko(struct firefox_reader *reader, const struct json_object *root, double start_time);
