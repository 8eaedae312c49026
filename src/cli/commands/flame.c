// `perflame flame` draws a flame graph as SVG, or writes the viewer.
#include "cli/pipeline.h"

#include <unistd.h>

static int run(struct settings *settings)
{
    struct error error;
    if (settings->output && !check_picture_name(settings->output, &error))
        return usage_error(&flame_command, "%s, and `perflame convert` writes other profilers' formats", error.message);
    bool is_viewer = settings->output && is_html_name(settings->output);
    if (!is_viewer && settings->viewer.embeds_source)
        return usage_error(&flame_command,
                           "an SVG holds no source text. For the viewer, give -o a name that ends in .html");
    // A script that gave the name itself hears from us only when something is wrong.
    bool names_output = !settings->output || isatty(STDERR_FILENO);
    return run_pipeline(settings, (struct pipeline){"flamegraph.svg",
                                                    {.format = format_find_writer(is_viewer ? "html" : "svg")},
                                                    .names_output = names_output});
}

static const struct option_group own_options = {
    "Output",
    (const struct option_spec[]){
        {"output", 'o', "FILE", "where to write (default: flamegraph.svg; - for standard output)", SET_NAME(output)},
        TITLE_OPTION,
        {0},
    },
};

const struct command flame_command = {
    .name = "flame",
    .operands = "[INPUT…]",
    .summary = "draw a flame graph",
    .details = "Draws a flame graph as one SVG file. In a browser, click a frame to zoom and press / to search.\n"
               "If the name ends in .html, writes the whole viewer instead: see `perflame view --help`.\n" INPUT_HELP,
    .examples = "  perflame flame                                  perf.data to flamegraph.svg\n"
                "  perflame flame a.data b.data -o both.svg        merge two recordings\n"
                "  perflame flame --source -o profile.html         the viewer, to send to someone\n"
                "  perflame flame --group thread --focus parse     per thread, only stacks that parse\n"
                "  perf record -g -o - ./server | perflame flame -\n",
    .groups = {&own_options, &viewer_options, READ_OPTIONS},
    .run = run,
};
