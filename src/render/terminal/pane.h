// A pane is one list of the terminal browser, whose rows may open into trees. It knows nothing of the screen. It
// borrows what it was made from, and is freed with pane_free().
#pragma once

#include "analysis/tree_view.h"
#include "render/sources.h"
#include "render/text/printer.h"

enum pane_kind {
    PANE_FUNCTIONS,
    PANE_TREE,
    PANE_CALLERS,
    PANE_CALLEES,
    PANE_CALL_SITES,
    PANE_LINES,
    PANE_CODE,
    PANE_THREADS,
    PANE_HELP
};

struct pane_row {
    const char *name; // printable
    struct cost cost;
    uint32_t item;  // its branch, its thread, its call site's frame, or its row of an annotation
    uint32_t depth; // 0 where there is no tree
    bool is_open;
    enum text_style style; // of a row that is no tree node
    const char *waited_in; // of a call site
};

struct pane {
    enum pane_kind kind;
    const char *subject; // the function that it is about, or ""
    struct tree_view tree_view;
    VECTOR(struct pane_row) rows;
    string_vector notes; // printable; they stay below the rows
    size_t selected, top;
    struct arena arena;
    struct code_view *code; // of PANE_CODE; see code_pane.h
};

// `label` names the function for PANE_CALLERS and PANE_CALLEES.
struct pane pane_of_tree(const struct summed_tree *tree, enum pane_kind kind, uint32_t label, bool by_self);
struct pane pane_of_lines(const struct profile *profile, const struct sources *sources, uint32_t function_name,
                          const char *label);

// Lists where threads were off the CPU. A row's item is NONE if the wait has no stack.
struct pane pane_of_call_sites(const struct profile *profile);

// The first row is for all threads, and its item is NONE.
struct pane pane_of_threads(const struct profile *profile);
struct pane pane_of_help(const char *const *lines, size_t count);
void pane_free(struct pane *pane);

// Returns the tree node of a row, or NULL if the pane has no tree.
const struct tree_node *pane_node_at(const struct pane *pane, size_t row);

// These act on the selected row.
void pane_open_row(struct pane *pane);
void pane_open_hot_path(struct pane *pane);

// Closes the selected row, or else selects its parent. Returns false if neither can be done.
bool pane_close_row(struct pane *pane);

// Selects the next or the previous row that contains the text, ignoring case, and opens callees on the way to it.
// Returns false if there is none.
bool pane_search(struct pane *pane, const char *text, bool backwards, bool from_selected);
