// `perflame calls` lists each function's exact calls and times, from probes or an Intel PT trace.
#include "render/text/calls.h"
#include "cli/pipeline.h"

enum { ROWS_FOR_PEOPLE = 40 };

// The context is the filter that chooses rows.
static bool print_calls(const struct loaded *loaded, struct error *error)
{
    const struct profile *profile = loaded->profile;
    const struct settings *settings = loaded->settings;
    if (!profile->trace.is_exact && !profile->probes.functions.count)
        return fail(error, "calls needs an Intel PT trace or probes, as samples cannot count them. Record with "
                           "--trace FUNCTION or -e intel_pt//u, or use `perflame report`");
    if (profile->trace.is_exact && profile->probes.functions.count)
        return fail(error, "the calls of probes and of Intel PT do not add up. Give inputs of one kind");
    CLEANUP(call_times_free) struct call_times times;
    call_times_build(&times, profile);
    AUTO_FREE string_vector names = {0};
    for_each (row, &times.rows)
        vector_push(&names, row->name);
    warn_of_unmatched_patterns(loaded->context, &names);
    struct output_file output;
    bool done = call_times_choose(&times, loaded->context, error) && open_text_output(&output, settings, error);
    if (done) {
        write_calls(output.stream, profile, &times, settings->report);
        done = output_commit(&output, error);
    }
    if (done && settings->report.format == FORMAT_TSV && profile->trace.is_exact) {
        AUTO_FREE text_buffer text = {0};
        add_resolution(&text, &profile->trace);
        print_notice("%s", text.items);
    }
    return done;
}

static int run(struct settings *settings)
{
    if (settings->load.itrace || settings->load.lines || settings->load.weighting == WEIGHT_SAMPLES)
        return usage_error(
            &calls_command,
            "calls are counted exactly and by function, so --itrace, --lines and --weight samples do not apply");
    if (filter_hides_groups(&settings->filter))
        return usage_error(&calls_command, "rows are chosen by name, so --hide-module and --hide-kind do not apply");
    settle_table_options(settings, ROWS_FOR_PEOPLE);
    settings->load.calls = true;
    settings->load.weighting = WEIGHT_PERIOD; // the table has both
    // The pipeline would apply the filter to stacks.
    struct filter row_filter = settings->filter;
    settings->filter = (struct filter){0};
    int status = run_pipeline(settings, (struct pipeline){.finish = print_calls, .context = &row_filter});
    settings->filter = row_filter;
    return status;
}

static const struct option_group own_options = {
    "Output",
    (const struct option_spec[]){
        {"limit", 'n', "N", "rows to show; 0 for all (default: 40, or all with --tsv and --json)", .take = take_limit},
        {"tsv", 0, NULL, "tab-separated: name, calls, self_instructions, self_ns, total_ns, …",
         SET_TO(report.format, FORMAT_TSV)},
        JSON_OPTION,
        OUTPUT_OPTION,
        {0},
    },
};

const struct command calls_command = {
    .name = "calls",
    .operands = "[INPUT…]",
    .summary = "list each function's exact calls and run time, from --trace or Intel PT",
    .details =
        "Lists each function's calls, instructions, self and total time, and its shortest, median, 99th-percentile\n"
        "and longest call. A tail jump counts as a call, and recursion counts once in the total.\n"
        "For --trace, and for perf's entry and return probes, a histogram and the slowest calls follow.\n"
        "Here --focus, --exclude and --hide choose rows by name.\n" INPUT_HELP,
    .examples = "  perflame record --trace 'parse_*' -- ./program && perflame calls\n"
                "  perflame record -e intel_pt//u -- ./program && perflame calls\n"
                "  perflame calls --focus '^parse' --tid 1234\n"
                "  perflame calls --clock wall --tsv                 with the time in system calls\n",
    .groups = {&own_options, READ_OPTIONS},
    .run = run,
};
