// Parses single lines as stackcollapse-perf.pl does, mistakes included. docs/text.md lists those that matter.
// The cursors of a parsed line point into that line.
#pragma once

#include "compat/collapse_options.h"
#include "compat/perl.h"

struct collapse_header {
    struct cursor name, pid, tid; // `pid` is empty where the line has one number
    struct cursor event, period;  // empty unless they end the line
};

// Parses the first line of a sample. Returns false if the line is not one.
bool parse_collapse_header(struct cursor line, struct collapse_header *header);

// Appends the root frame: the thread's name with _ for each space, and the ids that --pid or --tid asks for.
void add_root_name(text_buffer *text, const struct collapse_header *header, const struct collapse_options *options);

struct collapse_frame {
    struct cursor address, symbol, module;
};

// Parses a line of the form `ADDRESS SYMBOL (MODULE)`. Returns false if the line has another form.
bool parse_collapse_frame(struct cursor line, struct collapse_frame *frame);

// With --srcline, this byte marks the gap in a frame's name that the input's next line fills. No line contains it.
enum { SOURCE_LINE_GAP = '\n' };

// Appends the frames that the line stands for, outermost first, each after a semicolon.
void add_frame_names(text_buffer *text, const struct collapse_frame *frame, bool is_java,
                     const struct collapse_options *options);

// Appends the text that fills a SOURCE_LINE_GAP, given the line that follows the frame.
void add_source_line(text_buffer *text, struct cursor line);

// Returns the symbol without its +0x… offset.
struct cursor bare_symbol(struct cursor symbol);

// Returns whether the text contains `before`, digits and `after`, in which a ? stands for any byte.
bool has_numbered(struct cursor text, const char *before, const char *after);
