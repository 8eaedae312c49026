// Creates and checks the tables, which docs/fleet-schema.md describes. They are a stored format: a change needs a new
// version.
#pragma once

#include "fleet/server.h"
#include "profile/profile.h"

enum { SCHEMA_VERSION = 1, SECONDS_PER_DAY = 86400 };

// In the order in which their rows are written.
#define FRAME_COLUMNS                                                                                                  \
    "id, name, file, line, kind, inlined, unnamed, module, path, build_id, module_state, language, has_symbols, "      \
    "has_debug_info"
#define STACK_COLUMNS "family, id, ending, frames"
#define PROFILE_COLUMNS                                                                                                \
    "recording, label_keys, label_values, first_time, last_time, event, unit, kind, frequency, is_default, is_wall, "  \
    "has_lines, sample_count, command, host, duration, lost_samples, throttles, stack_copy_size"

// Each process has a JIT map of its own. Its name is stored with this for the number, so that processes share stacks.
#define ANY_PROCESS "PID"

// The model's enumerations are stored as words, so that their numbers may change.
struct vocabulary {
    size_t count;
    const char *words[STACK_END_COUNT];
};

extern const struct vocabulary frame_kinds, module_states, event_kinds, stack_endings;

// Reads a word and returns its number in the vocabulary. An unknown word fails the cursor.
uint8_t read_word(struct cursor *row, const struct vocabulary *vocabulary);

// Does the handshake and checks the tables. Fails if they are absent or newer than ours, or if a shard is down. Gives
// the name of their cluster, or NULL.
bool schema_open(struct server *server, const char **cluster, struct error *error);

// Like schema_open(), but creates absent tables, on `cluster` unless that is NULL.
bool schema_prepare(struct server *server, const char *cluster, struct error *error);

// Returns the id of the frame that holds the name of a thread or a process.
uint64_t id_of_name(const char *name);

// Appends that frame's row, from its name on.
void put_name_frame(byte_buffer *row, const char *name);

// Days count from 1970, in UTC.
uint16_t first_day_of_month(uint16_t day);
struct short_text day_as_text(uint16_t day);
struct short_text time_as_text(uint32_t seconds);
