#include "cli/commands/view.h"

#include "base/file.h"
#include "cli/browser.h"
#include "cli/read_options.h"
#include "cli/serve.h"
#include "cli/temporary_page.h"
#include "cli/values.h"
#include "render/viewer.h"

#include <errno.h>
#include <strings.h>
#include <unistd.h>

static struct {
    bool embeds_source, uses_firefox;
    string_vector source_folders;
} own;

TAKE(take_title)
{
    settings->title = value;
    return true;
}

static TAKE(take_source)
{
    own.embeds_source = true;
    return true;
}

static TAKE(take_source_folder)
{
    int descriptor = open_directory(NULL, value);
    if (descriptor < 0)
        return fail(error, "%s", errno == EACCES ? file_problem(errno) : "no such folder");
    close(descriptor);
    vector_push(&own.source_folders, value);
    own.embeds_source = true;
    return true;
}

static TAKE(take_min_call)
{
    return parse_time(value, &settings->load.min_duration, error);
}

const struct option_group viewer_options = {
    "The viewer",
    (const struct option_spec[]){
        {"source", 0, NULL, "embed the source text around the lines that have samples", take_source},
        {"source-dir", 0, "DIR", "the same, and look for it in DIR first", take_source_folder},
        {"min-duration", 0, "TIME", "leave shorter Intel PT calls out of the timeline: 10us", take_min_call},
        {0},
    },
};

bool embeds_source(void)
{
    return own.embeds_source;
}

bool is_html_name(const char *path)
{
    const char *extension = strrchr(path, '.');
    return extension && (strcasecmp(extension, ".html") == 0 || strcasecmp(extension, ".htm") == 0);
}

void load_for_viewer(struct load_options *load)
{
    load->timeline = load->lines = load->diagnose = true;
}

static void tell_of_sources(const struct sources *sources)
{
    size_t found = sources->list.count, changed = 0;
    for_each (source, &sources->list)
        changed += source->changed;
    if (!found && !sources->missing_count)
        print_warning("--source: no frame has a line. Lines come from debug info, so build with -g");
    if (sources->missing_count)
        (found ? print_notice : print_warning)(
            "--source: %zu of %zu files were not found, such as %s. --source-dir DIR looks in another place",
            sources->missing_count, found + sources->missing_count, sources->worst_missing);
    if (changed)
        print_warning(
            "--source: %zu file%s changed after the recording, so lines may have moved. The viewer says which", changed,
            plural(changed));
}

void write_viewer_page(FILE *stream, const struct profile *profile, const struct quality *quality,
                       const struct settings *settings)
{
    struct sources sources = {0};
    if (own.embeds_source) {
        sources_read(&sources, profile, &own.source_folders, settings->load.search.symfs);
        tell_of_sources(&sources);
    }
    char *omission = viewer_omission(profile);
    if (omission)
        print_warning("%s", omission);
    free(omission);
    const char *title = settings->title || profile->command || !settings->operands.count
                            ? settings->title
                            : base_name(settings->operands.items[0]);
    write_viewer(stream, profile, quality,
                 (struct viewer_options){settings->labels, title, own.embeds_source ? &sources : NULL,
                                         settings->load.jobs, settings->query.group});
    sources_free(&sources);
}

static int write_and_open(struct settings *settings)
{
    load_for_viewer(&settings->load);
    int status = run_pipeline(settings, (struct pipeline){.write = write_viewer_page, .names_output = true});
    if (status == EXIT_DONE && !equal_strings(settings->output, "-"))
        open_in_browser(settings->output);
    return status;
}

static int view_temporary(struct settings *settings)
{
    struct error error;
    char *path = temporary_page_create(&error);
    if (!path)
        return print_error("%s", error.message);
    settings->output = path;
    int status = write_and_open(settings);
    if (status != EXIT_DONE)
        temporary_page_discard(path);
    free(path);
    return status;
}

static int run(struct settings *settings)
{
    if (own.uses_firefox && (settings->output || settings->title || own.embeds_source))
        return usage_error(&view_command, "--firefox does not go with -o, --title or --source. For a file, use "
                                          "`perflame convert --to firefox`");
    if (own.uses_firefox)
        return view_in_firefox(settings);
    if (settings->output && !is_html_name(settings->output) && !equal_strings(settings->output, "-"))
        return usage_error(&view_command, "%s: a browser needs the name to end in .html", settings->output);
    if (settings->operands.count == 1 && is_html_name(settings->operands.items[0]) && !settings->output &&
        access(settings->operands.items[0], R_OK) == 0) {
        open_in_browser(settings->operands.items[0]);
        return EXIT_DONE;
    }
    return settings->output ? write_and_open(settings) : view_temporary(settings);
}

static TAKE(take_firefox)
{
    own.uses_firefox = true;
    return true;
}

static const struct option_group own_options = {
    "Output",
    (const struct option_spec[]){
        {"output", 'o', "FILE.html", "keep the page there (default: in $TMPDIR, for a day or more)", take_output},
        {"title", 0, "TEXT", "the heading (default: the program and the files that it was given)", take_title},
        {"firefox", 0, NULL, "open the Firefox Profiler instead, and serve it the profile until Ctrl-C", take_firefox},
        {0},
    },
};

const struct command view_command = {
    .name = "view",
    .operands = "[INPUT…]",
    .summary = "explore a profile in the browser",
    .details =
        "Writes one HTML file, and opens it with $BROWSER or xdg-open. It has a flame graph, functions with their\n"
        "callers and lines, a timeline and the schedule, and needs no network. Press ? there for the "
        "keys.\n" INPUT_HELP,
    .examples = "  perflame view\n"
                "  perflame view server.data --source -o server.html     with source text, and kept\n"
                "  perflame view --firefox\n",
    .groups = {&own_options, &viewer_options, READ_OPTIONS},
    .run = run,
};
