// `perflame collect` saves the files that symbolizing a recording needs.
#include "cli/pipeline.h"

static int run(struct settings *settings)
{
    // A later command may ask for any event, so the files of all are saved.
    settings->load.collect = true;
    settings->load.event = "all";
    settings->load.weighting = WEIGHT_SAMPLES;
    return run_pipeline(settings, (struct pipeline){0});
}

const struct command collect_command = {
    .name = "collect",
    .operands = "[INPUT…]",
    .summary = "save a recording's binaries and symbols, for analysis on another machine",
    .details = "Copies the binaries, debug info, kernel symbols and JIT maps that a recording's stacks need into\n"
               "INPUT.symbols/. Every command finds that folder by itself.",
    .examples = "  perflame collect && scp -r perf.data perf.data.symbols laptop:\n"
                "  perflame collect daemon.data --symfs /mnt/image\n",
    .groups = {&name_options, &general_options},
    .run = run,
};
