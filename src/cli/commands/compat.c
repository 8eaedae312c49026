#include "cli/commands/compat.h"

#include "base/output_file.h"
#include "base/parallel.h"
#include "cli/command.h"
#include "cli/script_options.h"
#include "compat/collapse.h"
#include "compat/difffolded.h"
#include "compat/graph.h"
#include "compat/palette.h"

enum { GO_ON = -1 };

struct invocation {
    const struct script *script;
    char *const *arguments;
    string_vector operands;
    struct remarks remarks;
    FILE *stream;
    bool wants_help;
};

struct script {
    const char *name, *usage;
    int (*run)(struct invocation *run);
};

static int wrong_usage(const struct invocation *run, const char *message)
{
    print_error("%s. See `perflame compat %s --help`", message, run->script->name);
    return EXIT_USAGE;
}

static int print_usage(const struct invocation *run, const struct script_option *options)
{
    printf("Usage: perflame compat %s %s", run->script->name, run->script->usage);
    print_script_options(options);
    return EXIT_DONE;
}

static int parse(struct invocation *run, const struct script_option *options)
{
    struct error error;
    if (!parse_script_options(options, run->arguments, &run->operands, &error))
        return wrong_usage(run, error.message);
    return run->wants_help ? print_usage(run, options) : GO_ON;
}

static int run_collapse(struct invocation *run)
{
    struct collapse_options chosen = {.jobs = default_jobs()};
    const struct script_option options[] = {
        {"pid", NULL, "add the process's id to its name", .flag = &chosen.pid},
        {"tid", NULL, "add the process's id and the thread's", .flag = &chosen.tid},
        {"kernel", NULL, "mark kernel functions with _[k]", .flag = &chosen.kernel},
        {"jit", NULL, "mark JIT functions with _[j]", .flag = &chosen.jit},
        {"all", NULL, "both marks", .flag = &chosen.all},
        {"addrs", NULL, "add the address where there is no symbol", .flag = &chosen.addresses},
        {"inline", NULL, "ask addr2line for inlined functions", .flag = &chosen.inlines},
        {"context", NULL, "add file and line to what --inline finds", .flag = &chosen.context},
        {"srcline", NULL, "add the lines that `perf script -F +srcline` printed", .flag = &chosen.source_lines},
        {"event-filter", "EVENT", "the event to keep (default: the first)", .text = &chosen.event},
        {"help", NULL, "this text", .flag = &run->wants_help},
        {0},
    };
    int status = parse(run, options);
    if (status != GO_ON)
        return status;
    struct script_input input = script_input_of(&run->operands, &run->remarks);
    collapse_perf(run->stream, &input, &chosen);
    return EXIT_DONE;
}

// Completes the options. Returns a message if they are invalid, or else NULL.
static const char *settle_graph_options(struct graph_options *options, const char *least_width)
{
    char *end;
    options->least_width = strtod(least_width, &end);
    options->least_width_is_share = *end == '%';
    options->subtitle = options->subtitle && *options->subtitle ? options->subtitle : NULL;
    if (end == least_width || end[options->least_width_is_share] || !(options->least_width >= 0))
        return "--minwidth takes pixels, or a percentage such as 0.5%";
    if (options->notes && strpbrk(options->notes, "<>"))
        return "--notes cannot have < or >";
    if ((double)options->width <= 2 * GRAPH_MARGIN || options->factor == 0)
        return "--width must be more than 20, and --factor other than 0";
    return find_background(options, (const char *[2]){0}) ? NULL
                                                          : "--bgcolors takes yellow, blue, green, grey or #rrggbb";
}

static int run_graph(struct invocation *run)
{
    struct graph_options chosen = {.font = "Verdana",
                                   .count_name = "samples",
                                   .name_type = "Function:",
                                   .palette = "hot",
                                   .width = 1200,
                                   .frame_height = 16,
                                   .font_size = 12,
                                   .font_width = 0.59,
                                   .factor = 1};
    const char *least_width = "0.1";
    const struct script_option options[] = {
        {"title", "TEXT", "the heading", .text = &chosen.title},
        {"subtitle", "TEXT", "a line under it", .text = &chosen.subtitle},
        {"width", "N", "of the picture (default: 1200)", .integer = &chosen.width},
        {"height", "N", "of a frame (default: 16)", .integer = &chosen.frame_height},
        {"minwidth", "N[%]", "leave out narrower frames (default: 0.1 pixels)", .text = &least_width},
        {"fonttype", "FONT", "(default: Verdana)", .text = &chosen.font},
        {"fontsize", "N", "(default: 12)", .real = &chosen.font_size},
        {"fontwidth", "N", "a character's width over its size (default: 0.59)", .real = &chosen.font_width},
        {"countname", "TEXT", "what the counts are (default: samples)", .text = &chosen.count_name},
        {"nametype", "TEXT", "what the names are (default: Function:)", .text = &chosen.name_type},
        {"nameattr", "FILE", "links and other attributes by function", .text = &chosen.attributes_path},
        {"total", "N", "the count that fills the width", .real = &chosen.total},
        {"factor", "N", "multiply the counts in tooltips", .real = &chosen.factor},
        {"colors", "PALETTE",
         "hot, mem, io, wakeup, chain, java, js, perl, red, green, blue, aqua, yellow, purple, orange",
         .text = &chosen.palette},
        {"bgcolors", "COLOUR", "yellow, blue, green, grey or #rrggbb", .text = &chosen.background},
        {"hash", NULL, "shades by a hash of the name", .flag = &chosen.hash},
        {"random", NULL, "shades at random", .flag = &chosen.random},
        {"cp", NULL, "keep the colours in ./palette.map", .flag = &chosen.keeps_palette},
        {"reverse", NULL, "merge stacks from their leaves", .flag = &chosen.reverse},
        {"inverted", NULL, "draw from the top down", .flag = &chosen.inverted},
        {"flamechart", NULL, "keep the order of the lines", .flag = &chosen.chart},
        {"negate", NULL, "swap red and blue in a difference", .flag = &chosen.negate},
        {"notes", "TEXT", "a comment in the file", .text = &chosen.notes},
        {"encoding", "NAME", "of the input (default: UTF-8)", .text = &chosen.encoding},
        {"help", NULL, "this text", .flag = &run->wants_help},
        {0},
    };
    int status = parse(run, options);
    if (status != GO_ON)
        return status;
    const char *problem = settle_graph_options(&chosen, least_width);
    if (problem)
        return wrong_usage(run, problem);
    if (!is_palette(chosen.palette))
        add_remark(&run->remarks, "there is no palette '%s', so this is hot", chosen.palette);
    struct script_input input = script_input_of(&run->operands, &run->remarks);
    struct error error;
    if (draw_graph(run->stream, &input, &chosen, &error))
        return EXIT_DONE;
    print_error("%s", error.message);
    return EXIT_USAGE; // flamegraph.pl exits with 2 here
}

static int run_difference(struct invocation *run)
{
    struct difffolded_options chosen = {0};
    char *const *next = run->arguments;
    while (*next && **next == '-' && (*next)[1] && !equal_strings(*next++, "--")) {
        const char *letters = next[-1] + 1;
        if (equal_strings(letters, "-help") || equal_strings(letters, "h"))
            return print_usage(run, &(struct script_option){0});
        if (letters[strspn(letters, "ns")])
            return wrong_usage(run, "its options are -n and -s");
        chosen.normalise |= strchr(letters, 'n') != NULL;
        chosen.strip_addresses |= strchr(letters, 's') != NULL;
    }
    if (!next[0] || !next[1])
        return wrong_usage(run, "name two files of folded stacks");
    struct error error;
    return diff_folded(run->stream, (const char *const *)next, chosen, &run->remarks, &error)
               ? EXIT_DONE
               : print_error("%s", error.message);
}

static const struct script scripts[] = {
    {"stackcollapse-perf",
     "[OPTION…] [FILE…]\n\nFolds the text of `perf script`, as stackcollapse-perf.pl does.\n\n"
     "Example:\n  perf script | perflame compat stackcollapse-perf --all > stacks.folded\n\nOptions:\n",
     run_collapse},
    {"flamegraph",
     "[OPTION…] [FILE…]\n\nDraws folded stacks, as flamegraph.pl does.\n\n"
     "Example:\n  perflame compat flamegraph --colors java stacks.folded > graph.svg\n\nOptions:\n",
     run_graph},
    {"difffolded",
     "[-n] [-s] BEFORE AFTER\n\nPuts the counts of two files of folded stacks side by side, as difffolded.pl does.\n\n"
     "Example:\n  perflame compat difffolded -n a.folded b.folded | perflame compat flamegraph > change.svg\n\n"
     "Options:\n  -n  scale the first file's counts to the second's total\n  -s  write every 0x1f00 as 0x...\n",
     run_difference},
};

static const struct script *find_script(const char *name)
{
    for (const struct script *script = scripts; script < scripts + COUNT_OF(scripts); script++)
        if (starts_with(name, script->name) &&
            (!name[strlen(script->name)] || equal_strings(name + strlen(script->name), ".pl")))
            return script;
    return NULL;
}

bool is_script_name(const char *name)
{
    return find_script(name);
}

int run_script(char *const *arguments)
{
    const struct script *script = *arguments ? find_script(base_name(*arguments)) : NULL;
    if (!script)
        return usage_error(&compat_command, "name a script: stackcollapse-perf, flamegraph or difffolded");
    struct output_file output;
    struct error error;
    if (!output_open(&output, "-", &error))
        return print_error("%s", error.message);
    struct invocation run = {.script = script, .arguments = arguments + 1, .stream = output.stream};
    int status = run.script->run(&run);
    if (!output_commit(&output, &error))
        status = print_error("%s", error.message);
    for_each (warning, &run.remarks.warnings)
        print_warning("%s", *warning);
    remarks_free(&run.remarks);
    vector_free(&run.operands);
    return status;
}

static int run(struct settings *settings)
{
    vector_push(&settings->operands, NULL);
    return run_script((char *const *)settings->operands.items);
}

const struct command compat_command = {
    .name = "compat",
    .operands = "stackcollapse-perf|flamegraph|difffolded [ARGUMENT…]",
    .summary = "stand in for the FlameGraph scripts",
    .details =
        "Takes a script's own options and gives its output, quirks included. --help after a script's name lists them.\n"
        "A link to perflame that is named after a script, such as flamegraph.pl, does the same.",
    .examples =
        "  perf script | perflame compat stackcollapse-perf | perflame compat flamegraph > graph.svg\n"
        "  perflame compat difffolded -n before.folded after.folded | perflame compat flamegraph > change.svg\n",
    .takes_command = true,
    .run = run,
};
