// `perflame view` opens a profile in the web browser: in perflame's own viewer, or in the Firefox Profiler.
#include "cli/pipeline.h"
#include "formats/firefox/symbol_api.h"
#include "render/firefox_server.h"
#include "render/temporary_page.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

static bool write_for_firefox(int descriptor, const struct loaded *loaded, struct error *error)
{
    FILE *stream = descriptor < 0 ? NULL : fdopen(dup(descriptor), "w");
    if (stream)
        format_find_writer("firefox")->write(stream, loaded->profile,
                                             (struct write_options){.labels = loaded->settings->labels});
    bool written = stream && fflush(stream) == 0 && !ferror(stream);
    if (!written)
        error_set(error, "cannot keep a temporary file: %s. Set TMPDIR to a folder with room", strerror(errno));
    if (stream)
        fclose(stream);
    return written;
}

static void answer_query(void *context, enum firefox_query query, struct bytes request, FILE *stream)
{
    struct symbol_api *api = context;
    (query == QUERY_SOURCE ? symbol_api_source : symbol_api_assembly)(api, request, stream);
    print_notes(api->profile);
}

static bool serve_until_interrupted(struct firefox_content content, const char *site, struct error *error)
{
    // These are blocked before the server's thread starts, which would otherwise receive them.
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    struct firefox_urls urls;
    struct firefox_server *server = firefox_server_start(content, site, &urls, error);
    if (!server)
        return false;
    puts(urls.page);
    fflush(stdout);
    print_notice("serving the profile at %s. Press Ctrl-C to stop", urls.profile);
    open_in_browser(urls.page);
    sigwait(&endings, &(int){0});
    firefox_server_stop(server);
    return true;
}

// The context is the profiler's address.
static bool serve_to_firefox(const struct loaded *loaded, struct error *error)
{
    AUTO_CLOSE int descriptor = create_temporary_file();
    if (!write_for_firefox(descriptor, loaded, error))
        return false;
    clear_progress();
    warn_of_quality(loaded->profile, &loaded->quality);
    struct load_options options = loaded->settings->load;
    options.progress = (struct progress){0};
    // Answers add to the profile, which nothing else reads from here on.
    CLEANUP(symbol_api_free)
    struct symbol_api api = {(struct profile *)loaded->profile, &options,
                             .source_folders = &loaded->settings->viewer.source_folders};
    symbol_api_init(&api);
    return serve_until_interrupted((struct firefox_content){descriptor, answer_query, &api}, loaded->context, error);
}

static int view_in_firefox(struct settings *settings)
{
    struct error error;
    const char *site = firefox_profiler_site(&error);
    if (!site)
        return print_error("%s", error.message);
    driver_prepare(&settings->load, format_find_writer("firefox"));
    settings->load.keeps_inputs = true;
    return run_pipeline(settings,
                        (struct pipeline){.finish = serve_to_firefox, .context = (void *)site, .tells_quality = true});
}

static int write_and_open(struct settings *settings)
{
    int status =
        run_pipeline(settings, (struct pipeline){.output.format = format_find_writer("html"), .names_output = true});
    if (status == EXIT_DONE && !equal_strings(settings->output, "-"))
        open_in_browser(settings->output);
    return status;
}

static int view_temporary(struct settings *settings)
{
    struct error error;
    AUTO_FREE char *path = temporary_page_create(&error);
    if (!path)
        return print_error("%s", error.message);
    settings->output = path;
    int status = write_and_open(settings);
    if (status != EXIT_DONE)
        temporary_page_discard(path);
    return status;
}

static int run(struct settings *settings)
{
    if (settings->viewer.uses_firefox && (settings->output || settings->title))
        return usage_error(&view_command, "--firefox does not go with -o or --title. For a file, use "
                                          "`perflame convert --to firefox`");
    if (settings->viewer.uses_firefox)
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

static const struct option_group own_options = {
    "Output",
    (const struct option_spec[]){
        {"output", 'o', "FILE.html", "where to write the page (default: in $TMPDIR, where it stays at least a day)",
         SET_NAME(output)},
        TITLE_OPTION,
        {"firefox", 0, NULL, "open the Firefox Profiler instead, and serve it the profile and its code until Ctrl-C",
         SET(viewer.uses_firefox)},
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
