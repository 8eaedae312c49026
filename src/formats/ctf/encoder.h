// Events' fields are put in the order in which metadata.c declares them.
#pragma once

#include "base/text.h"
#include "formats/ctf/events.h"
#include "formats/ctf/layout.h"
#include "formats/perf/stack.h"

// One worker's.
struct encoder {
    const struct session *source;
    struct walker walker;
    struct perf_stack_reader stack_reader;
    struct string_table strings;
    struct ctf_stack stack;
    number_vector chain;
    text_buffer text, printable;
    byte_buffer fields;
    spooled_events events;
    struct spooled_event next; // what the record's events have in common
    int descriptor, failure;
    uint64_t spooled;
};

// Whether the user's options select a sample or a context switch.
bool is_wanted(const struct encoder *encoder, const struct perf_sample *sample);

// Sets when and where the record's events happen.
void date_events(struct encoder *encoder, const struct record *record, uint64_t time, uint32_t cpu);

// What is not printable UTF-8 is escaped.
void put_text(struct encoder *encoder, const char *string);

static inline void put_u8(byte_buffer *buffer, unsigned value)
{
    vector_push(buffer, (uint8_t)value);
}

// Makes an event of the fields that were put since the last.
void end_event(struct encoder *encoder, size_t class);

void encode_sample(struct encoder *encoder, const struct record *record);
void encode_switch(struct encoder *encoder, const struct record *record);

// Passes over a record that is none.
void encode_task_change(struct encoder *encoder, const struct record *record);
