// `perflame fold` prints folded stacks.
#include "cli/pipeline.h"

static int run(struct settings *settings)
{
    return run_pipeline(settings,
                        (struct pipeline){.default_output = "-", .output.format = format_find_writer("folded")});
}

static const struct option_group own_options = {"Output", (const struct option_spec[]){OUTPUT_OPTION, {0}}};

const struct command fold_command = {
    .name = "fold",
    .operands = "[INPUT…]",
    .summary = "print folded stacks",
    .details =
        "Prints a sorted line for each distinct stack: root;…;leaf WEIGHT. A ; inside a name becomes :.\n" INPUT_HELP,
    .examples = "  perflame fold > stacks.folded\n"
                "  perflame fold --weight samples --group none | grep malloc\n",
    .groups = {&own_options, READ_OPTIONS},
    .run = run,
};
