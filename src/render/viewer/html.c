// Writes the HTML around the viewer's data. All that comes from a profile is in base64, so none of it can become
// markup.
#include "base/gzip.h"
#include "base/memory_stream.h"
#include "render/viewer/data.h"

// From web/viewer, embedded by the build.
extern const char viewer_main_js[], viewer_style_css[], viewer_body_html[];

static const char page_head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\">\n<title>perflame</title>\n"
    "<link rel=\"icon\" href=\"data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E"
    "%3Cpath fill='%23f09248' d='M1 11h14v4H1zM1 6h9v4H1zM11 6h3v4h-3zM4 1h5v4H4z'/%3E%3C/svg%3E\">\n";

static void write_base64(FILE *stream, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t first = 0; first < size; first += 3) {
        size_t count = MIN(size - first, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)bytes[first + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            putc_unlocked(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=', stream);
    }
}

static void write_data(FILE *stream, const struct profile *profile, struct viewer_options options,
                       const struct viewer_comparison *comparison)
{
    AUTO_FREE byte_buffer packed = {0};
    FILE *memory = memory_stream_open(&packed);
    struct viewer_data data;
    viewer_data_init(&data, gzip_open(memory, options.jobs), profile);
    viewer_write_header(&data, options, comparison);
    viewer_write_tables(&data, options.jobs);
    fclose(data.stream);
    viewer_data_free(&data);
    fclose(memory);
    write_base64(stream, packed.items, packed.count);
}

static void write_page(FILE *stream, const struct profile *profile, struct viewer_options options,
                       const struct viewer_comparison *comparison)
{
    fprintf(stream, "%s<style>\n%s</style>\n<body>\n%s<script id=\"data\" type=\"application/gzip\">", page_head,
            viewer_style_css, viewer_body_html);
    write_data(stream, profile, options, comparison);
    fprintf(stream, "</script>\n<script type=\"module\">\n%s</script>\n</html>\n", viewer_main_js);
}

void write_viewer(FILE *stream, const struct profile *profile, struct viewer_options options)
{
    write_page(stream, profile, options, NULL);
}

void write_diff_viewer(FILE *stream, const struct comparison *comparison, const struct diff_options *options,
                       const char *title)
{
    CLEANUP(diff_tree_free) struct diff_tree diff;
    diff_tree_build(&diff, comparison, options, title);
    write_page(stream, &comparison->both, (struct viewer_options){options->labels, diff.title, .jobs = 1},
               &(struct viewer_comparison){options, &diff});
}
