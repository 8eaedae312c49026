// The record that names a runtime frame. It is an event update of a kind of our own, which perf passes over, and it
// precedes the first callchain that has the frame. docs/recording.md has the layout.
#pragma once

#include "base/byte_buffer.h"
#include "runtime/frames.h"

// "RTF", and the record's version.
enum { EVENT_UPDATE_RUNTIME_FRAME = 0x52544601 };

// Appends the record. `event_id` is any of the file's ids, and `strings` has the frame's texts. Long texts are cut.
void runtime_frame_write(byte_buffer *records, uint64_t event_id, const struct string_table *strings,
                         struct numbered_runtime_frame numbered);

// Adds the frame of a record, from what follows its kind and id. A damaged record adds nothing.
void runtime_frame_read(struct runtime_frames *table, struct cursor body);
