// Fills a pane with a function's source and instructions, and folds and unfolds its inlined calls.
#pragma once

#include "render/terminal/pane.h"
#include "render/text/annotation_rows.h"

// Fills a listing as disassemble() does, which lies in another layer.
struct disassembly_service {
    bool (*list)(void *context, struct listing *listing, struct profile *profile, uint32_t module,
                 const number_vector *addresses, struct error *error);
    void *context;
};

// Shows the function of this name or, if its code is inlined, the function in which that weighs most. The weights are
// those of `subset`. The listing adds to the tables of `profile`, and `subset` is made to borrow them anew.
// `source_root` may be NULL. Free the pane even after a failure.
bool code_pane_open(struct pane *pane, struct profile *profile, struct profile *subset, uint32_t function_name,
                    const struct disassembly_service *service, const char *source_root, struct error *error);

enum fold_action { FOLD, UNFOLD, TOGGLE_FOLD };

// Acts on the inlined call or the elided code of the selected row. Returns false if that changes nothing.
bool code_pane_fold(struct pane *pane, enum fold_action action);

// Folds every inlined call, or unfolds them all if none is left open.
void code_pane_fold_all(struct pane *pane);
void code_pane_toggle_cold_code(struct pane *pane);
void code_pane_select_hottest(struct pane *pane);

// Returns the amount that the rows' shares are of.
struct amount code_pane_whole(const struct pane *pane);

// Like pane_free(), for a pane of any kind.
void code_pane_free(struct pane *pane);
