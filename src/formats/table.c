#include "formats/table.h"

#include "formats/chrome/write.h"
#include "formats/ctf/write.h"
#include "formats/firefox/write.h"
#include "formats/folded/write.h"
#include "formats/pprof/write.h"
#include "formats/script/write.h"
#include "formats/speedscope/write.h"
#include "render/svg.h"
#include "render/viewer.h"

static void write_as_folded(FILE *stream, const struct profile *profile, struct write_options options)
{
    write_folded(stream, profile, options.labels);
}

static void write_as_svg(FILE *stream, const struct profile *profile, struct write_options options)
{
    write_svg(stream, profile, options.quality, (struct svg_options){options.labels, options.title, options.jobs});
}

static void write_as_html(FILE *stream, const struct profile *profile, struct write_options options)
{
    write_viewer(stream, profile,
                 (struct viewer_options){options.labels, options.title, options.sources, options.jobs,
                                         options.group_key, options.names_event, options.code});
}

// The readers with the surest signatures come first.
const struct format format_table[] = {
    {"perf.data", .reader = &perf_data_format, .can_collect = true},
    {"ctf", &ctf_format, .write_folder = ctf_write, .needs_inputs = true, .can_collect = true},
    {"cpuprofile", .reader = &cpuprofile_format},
    {"speedscope", &speedscope_format, write_speedscope, .needs_times = true, .needs_lines = true},
    {"firefox", &firefox_format, write_firefox, .needs_times = true, .needs_lines = true, .needs_addresses = true,
     .needs_extents = true},
    // Firefox's reader reads the Gecko format too.
    {"gecko", NULL, write_gecko, .can_hold = gecko_can_hold, .needs_times = true, .needs_lines = true,
     .lacks_weights = true},
    {"pprof", &pprof_format, write_pprof, .needs_lines = true, .needs_addresses = true, .is_binary = true,
     .heap_detail = HEAP_TOTALS},
    {"chrome", NULL, write_chrome, .needs_times = true},
    {"bpftrace", .reader = &bpftrace_format},
    {"script", &script_format, write_script, .needs_times = true, .needs_addresses = true},
    {"dtrace", .reader = &dtrace_format},
    {"folded", &folded_format, write_as_folded, .has_own_command = true},
    {"svg", NULL, write_as_svg, .has_own_command = true},
    {"html", NULL, write_as_html, .needs_times = true, .needs_lines = true, .needs_diagnosis = true,
     .heap_detail = HEAP_HISTORY, .has_own_command = true},
    {0},
};

const struct format *format_find_writer(const char *name)
{
    for (const struct format *format = format_table; format->name; format++)
        if (equal_strings(format->name, name) && (format->write || format->write_folder))
            return format;
    return NULL;
}
