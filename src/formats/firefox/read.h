// What the readers of the Firefox Profiler's two formats share. firefox.c tells them apart, and reads what both have:
// stacks, threads and samples. processed.c and gecko.c read frames, and tables.c the columns of any table.
#pragma once

#include "base/json_reader.h"
#include "formats/exchange/import.h"

struct firefox_reader {
    struct exchange *exchange;
    struct arena arena;
    text_buffer text;
    VECTOR(double *) columns; // to free
    VECTOR(uint8_t) kinds;    // by category, an enum frame_kind
    bool is_ours;
    uint64_t sample_weight; // what a sample weighs in `unit`, or 0 where the weights say
    uint64_t clock_start;   // the time that the profile's count from
    const char *unit;       // that perflame wrote, or NULL
};

// Processed tables are columns. Gecko's have a `schema` that numbers the columns, and rows of `data`.
struct firefox_table {
    const char *name;
    struct json_object members, schema;
};

// NaN stands for null, and for the rows that it lacks.
struct firefox_column {
    const char *table, *name;
    const uint8_t *place;
    const double *values;
    size_t count;
};

// The exchange's place for a frame, or its stack for a stack. The two differ for a return address, which must be named
// as the call before it.
struct firefox_part {
    uint32_t as_caller, as_leaf;
};

typedef VECTOR(struct firefox_part) firefox_parts;

void firefox_complain(struct firefox_reader *reader, const uint8_t *place, const char *format, ...) PRINTF_LIKE(3, 4);

// Complains of an absent one that is `needed`.
struct firefox_table firefox_table(struct firefox_reader *reader, const struct json_object *owner, const char *name,
                                   bool needed);
struct firefox_column firefox_column(struct firefox_reader *reader, const struct firefox_table *table, const char *name,
                                     bool needed);

// Ends the columns that have been read so far.
void firefox_forget_columns(struct firefox_reader *reader);

// Gives NONE for null and -1. Complains of anything else that is not below `limit`, and gives NONE.
uint32_t firefox_index(struct firefox_reader *reader, const struct firefox_column *column, size_t row, size_t limit);

// The same, but it complains of null too.
uint32_t firefox_needed_index(struct firefox_reader *reader, const struct firefox_column *column, size_t row,
                              size_t limit);

// Gives 0 for what is no whole number that fits.
uint32_t firefox_small_number(const struct firefox_column *column, size_t row);

double firefox_value(const struct firefox_column *column, size_t row);

// The profile's string.
uint32_t firefox_text(struct firefox_reader *reader, struct cursor value);

// These replace their list's contents.
void firefox_read_strings(struct firefox_reader *reader, struct cursor array, index_vector *strings);
void firefox_read_stacks(struct firefox_reader *reader, const struct json_object *owner, const firefox_parts *frames,
                         firefox_parts *stacks);

// Adds one of `libs` to the exchange's libraries, and gives its number there.
uint32_t firefox_read_library(struct firefox_reader *reader, const struct json_object *library);

enum frame_kind firefox_kind(const struct firefox_reader *reader, double category);

// `delay` is how many milliseconds its process's clock started after the profile's.
void firefox_read_thread(struct firefox_reader *reader, const struct json_object *thread, const firefox_parts *stacks,
                         double delay);

void read_processed(struct firefox_reader *reader, const struct json_object *root, double version);
void read_gecko(struct firefox_reader *reader, const struct json_object *root, double start_time);
