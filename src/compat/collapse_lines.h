// Parses single lines as stackcollapse-perf.pl does, mistakes included. docs/text.md lists those that matter.
#pragma once

#include "compat/collapse_options.h"
#include "compat/perl.h"

struct collapse_header {
    struct cursor name, pid, tid; // `pid` is empty where the line has one number
    struct cursor event, period;  // empty unless they end the line
};

bool parse_collapse_header(struct cursor line, struct collapse_header *header);
void add_root_name(text_buffer *text, const struct collapse_header *header, const struct collapse_options *options);

struct collapse_frame {
    struct cursor address, symbol, module;
};

bool parse_collapse_frame(struct cursor line, struct collapse_frame *frame);

// With --srcline, this stands where the next line of the input is to go. No line has it.
enum { SOURCE_LINE_GAP = '\n' };

// Appends the frames that the line stands for, outermost first, each after a semicolon.
void add_frame_names(text_buffer *text, const struct collapse_frame *frame, bool is_java,
                     const struct collapse_options *options);

// Appends what fills such a gap.
void add_source_line(text_buffer *text, struct cursor line);

// Like add_frame_names(), for --inline. Returns false if the line's own symbol must be used; `*error` is then the errno
// if binutils could not be run.
bool add_inlined_names(text_buffer *text, const struct collapse_frame *frame, bool with_context, int *error);

// Returns the symbol without its +0x… offset.
struct cursor bare_symbol(struct cursor symbol);

// Returns whether the text contains `before`, digits and `after`, in which a ? stands for any byte.
bool has_numbered(struct cursor text, const char *before, const char *after);
