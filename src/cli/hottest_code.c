#include "cli/hottest_code.h"

#include "builder/disassembly.h"
#include "cli/messages.h"
#include "render/text/annotation_rows.h"

// Each function costs a walk over all stacks. A function is hot from one part in this many of the self weight on.
enum { MOST_FUNCTIONS = 25, HOT_PART = 1000 };

// A page is made to be sent, so it gets none of the kernel's addresses.
static bool may_have_code(const struct profile *profile, const struct annotated_function *function)
{
    const struct module *module = function->key.module == NONE ? NULL : &profile->modules.items[function->key.module];
    return function->addresses.count && module && module->kind != FRAME_KERNEL;
}

void hottest_code_find(struct viewer_code *code, struct profile *profile, const struct settings *settings)
{
    struct error error;
    *code = (struct viewer_code){0};
    // An exact trace is shown by whole calls, so its addresses say nothing about instructions.
    if (profile->trace.is_exact || !annotated_functions_find(&code->functions, profile, NULL, &error))
        return;
    uint64_t all = 0;
    for_each (function, &code->functions)
        all += function->cost.self.weight;
    AUTO_FREE source_places places = {0};
    bool can_decode = true;
    for_each (function, &code->functions) {
        if (!can_decode || code->annotations.count == MOST_FUNCTIONS || function->cost.self.weight <= all / HOT_PART)
            break;
        if (!may_have_code(profile, function))
            continue;
        struct annotation annotation = {.function = function};
        can_decode = disassemble(&annotation.listing, profile, function->key.module, &function->addresses,
                                 &settings->load, &error);
        if (listing_has_code(&annotation.listing)) {
            annotation_weigh(&annotation, profile);
            annotation_list_places(&places, &annotation, profile);
            vector_push(&code->annotations, annotation);
        } else {
            annotation_free(&annotation);
        }
    }
    if (!can_decode)
        print_warning("--source: the page lacks instructions: %s", error.message);
    sources_read_at(&code->sources, profile, &places, &settings->viewer.source_folders, settings->load.search.symfs);
}

void hottest_code_free(struct viewer_code *code)
{
    for_each (annotation, &code->annotations)
        annotation_free(annotation);
    vector_free(&code->annotations);
    annotated_functions_free(&code->functions);
    sources_free(&code->sources);
}
