#include "cli/serve.h"

#include "cli/browser.h"
#include "cli/loopback.h"
#include "cli/pipeline.h"
#include "formats/firefox/write.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#define PROFILER_URL "https://profiler.firefox.com"

// Of the profile, once it is written. The pipeline has freed the profile by the time that we serve.
static int descriptor = -1;

static bool write_temporary(const struct profile *profile, const struct quality *quality,
                            const struct settings *settings, struct error *error)
{
    (void)quality;
    descriptor = create_temporary_file();
    FILE *stream = descriptor < 0 ? NULL : fdopen(dup(descriptor), "w");
    if (stream)
        write_firefox(stream, profile, (struct export_options){.labels = settings->labels});
    bool written = stream && fflush(stream) == 0 && !ferror(stream);
    if (!written)
        error_set(error, "cannot keep a temporary file: %s. Set TMPDIR to a folder with room", strerror(errno));
    if (stream)
        fclose(stream);
    return written;
}

static void add_escaped_address(text_buffer *text, const char *address)
{
    for (; *address; address++)
        text_format(text, *address == ':' || *address == '/' ? "%%%02X" : "%c", *address);
}

static int serve(const char *profiler)
{
    // Blocked before the server's thread starts, which would take them otherwise.
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    const char *host = strstr(profiler, "://") + strlen("://");
    char *origin = format_string("%.*s", (int)(strchrnul(host, '/') - profiler), profiler);
    struct error error;
    struct loopback *server = loopback_start(descriptor, origin, &error);
    if (server) {
        text_buffer link = {0};
        text_format(&link, "%s%sfrom-url/", profiler, ends_with(profiler, "/") ? "" : "/");
        add_escaped_address(&link, loopback_address(server));
        puts(link.items);
        fflush(stdout);
        print_notice("serving the profile at %s. Press Ctrl-C to stop", loopback_address(server));
        open_in_browser(link.items);
        vector_free(&link);
        sigwait(&endings, &(int){0});
        loopback_stop(server);
    }
    free(origin);
    return server ? EXIT_DONE : print_error("%s", error.message);
}

int view_in_firefox(struct settings *settings)
{
    const char *profiler = getenv("PROFILER_URL");
    profiler = profiler && *profiler ? profiler : PROFILER_URL;
    if (!starts_with(profiler, "https://") && !starts_with(profiler, "http://"))
        return print_error("PROFILER_URL is %s, and must be an address such as http://localhost:4242", profiler);
    settings->load.timeline = settings->load.lines = true;
    int status = run_pipeline(settings, (struct pipeline){.deliver = write_temporary});
    status = status == EXIT_DONE ? serve(profiler) : status;
    if (descriptor >= 0)
        close(descriptor);
    return status;
}
