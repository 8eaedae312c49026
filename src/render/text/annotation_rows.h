// Lays out an annotated function as rows of text, for `annotate`, the terminal browser and the viewer.
#pragma once

#include "analysis/folds.h"
#include "render/sources.h"
#include "render/text/printer.h"

enum annotation_row_kind { ROW_PLAIN, ROW_HEADING, ROW_CALL, ROW_LOOP, ROW_SOURCE, ROW_INSTRUCTIONS, ROW_ELISION };

struct annotation_row {
    const char *text; // printable
    struct cost cost;
    enum text_style style;
    enum annotation_row_kind kind;
    uint32_t call;                   // the inlined call that it stands for or lies in, or NONE
    uint32_t instruction;            // the first that it stands for, or NONE
    uint32_t count;                  // of those instructions
    const struct loop *loop;         // that it marks, or NULL
    size_t gutter_start, gutter_end; // the arrows in `text`, which follow the address; both are 0 outside the listing
};

struct annotation_rows {
    VECTOR(struct annotation_row) list;
    struct arena arena;
};

struct annotation_layout {
    const struct profile *profile;
    const struct annotation *annotation;
    const struct folds *folds;
    const struct sources *sources;
    bool shows_cold_code;
    bool marks_open_calls; // with a minus, as folded ones always are with a plus
    bool omits_loop_shares;
};

struct annotation_rows annotation_lay_out(const struct annotation_layout *layout);
void annotation_rows_free(struct annotation_rows *rows);

// Returns a row's share of the function's total, or "" for none.
struct short_text annotation_share(uint64_t weight, uint64_t whole);

// Appends the places whose source text the rows show.
void annotation_list_places(source_places *places, const struct annotation *annotation, const struct profile *profile);

// Appends why a function is shown without its code, and the remedy. Appends nothing if nothing is missing.
void annotation_explain_gap(text_buffer *text, const struct annotation *annotation, const struct profile *profile,
                            bool has_only_source);

// Appends a sentence on where the samples point, if there are instructions and the event is imprecise.
void annotation_explain_skid(text_buffer *text, const struct annotation *annotation, const struct profile *profile);
