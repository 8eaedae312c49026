// Encodes perf.data records as the fields of CTF events, in the order in which metadata.c declares them.
#pragma once

#include "formats/ctf/events.h"
#include "formats/ctf/inheritance.h"
#include "formats/ctf/layout.h"
#include "formats/perf/stack.h"

// One thread's state. After a failure, which is an errno, it encodes nothing more.
struct ctf_encoder {
    const struct perf_loader *source;
    const uint32_t *forks; // from find_forks()
    struct walker walker;
    struct perf_stack_reader stack_reader;
    struct string_table strings;
    struct ctf_stack stack;
    number_vector chain;
    text_buffer text, printable;
    byte_buffer fields;
    spooled_events events;
    TABLE(struct frame_use) uses;
    inherited_mappings inherited;
    struct spooled_event next; // what the record's events have in common
    int descriptor, failure;
    uint64_t spooled;
};

// Whether the user's options select a sample or a context switch.
bool ctf_is_selected(const struct ctf_encoder *encoder, const struct perf_sample *sample);

// Sets when and where the record's events happen.
void ctf_begin_record(struct ctf_encoder *encoder, const struct record *record, uint64_t time, uint32_t cpu);

// Appends a string field. What is not printable UTF-8 is escaped.
void ctf_put_text(struct ctf_encoder *encoder, const char *string);

static inline void put_u8(byte_buffer *buffer, unsigned value)
{
    vector_push(buffer, (uint8_t)value);
}

// Makes an event of the fields that were put since the last.
void ctf_end_event(struct ctf_encoder *encoder, size_t class);

// These encode a sample and a context switch, unless the options leave it out.
void ctf_encode_sample(struct ctf_encoder *encoder, const struct record *record);
void ctf_encode_switch(struct ctf_encoder *encoder, const struct record *record);

// Encodes a mapping, a name, a fork or an exit. It ignores records that are not task changes.
void ctf_encode_task_change(struct ctf_encoder *encoder, const struct record *record);

// Encodes the mappings in the encoder's `inherited`, each at the time of its fork. It sorts that table, which
// can then only be freed.
void ctf_encode_inherited_maps(struct ctf_encoder *encoder);
