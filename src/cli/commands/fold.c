#include "cli/pipeline.h"
#include "cli/read_options.h"
#include "formats/folded/write.h"

static void write_fold(FILE *stream, const struct profile *profile, const struct quality *quality,
                       const struct settings *settings)
{
    (void)quality;
    write_folded(stream, profile, settings->labels);
}

static int run(struct settings *settings)
{
    return run_pipeline(settings, (struct pipeline){.default_output = "-", .write = write_fold});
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
