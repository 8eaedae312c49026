#include "render/text/page.h"

#include "analysis/short_name.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum { GAP = 2, NARROWEST_NAME = 8 };

struct page page_open(FILE *stream)
{
    const char *columns = getenv("COLUMNS"), *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    struct winsize size = {0};
    bool is_terminal = isatty(fileno(stream));
    if (is_terminal)
        ioctl(fileno(stream), TIOCGWINSZ, &size);
    long width = columns && strtol(columns, NULL, 10) > 0 ? strtol(columns, NULL, 10) : size.ws_col;
    return (struct page){
        .stream = stream,
        .width = width ? (size_t)width : SIZE_MAX,
        .has_colour = is_terminal && !(no_colour && *no_colour) && terminal && !equal_strings(terminal, "dumb"),
    };
}

void page_close(struct page *page)
{
    vector_free(&page->line);
}

// wcwidth() would need a locale, which a server often lacks.
static size_t columns_of(uint32_t code)
{
    static const uint32_t wide[][2] = {{0x1100, 0x115f}, {0x2e80, 0xa4cf},   {0xac00, 0xd7a3},  {0xf900, 0xfaff},
                                       {0xff01, 0xff60}, {0x1f300, 0x1faff}, {0x20000, 0x3fffd}};
    for (size_t i = 0; i < COUNT_OF(wide) && code >= wide[i][0]; i++)
        if (code <= wide[i][1])
            return 2;
    return code < 0x300 || code > 0x36f;
}

size_t size_of_columns(const char *text, size_t *columns)
{
    size_t size = 0, used = 0;
    for (uint32_t code; text[size];) {
        size_t step = decode_utf8(text + size, &code);
        if (used + columns_of(code) > *columns)
            break;
        used += columns_of(code);
        size += step;
    }
    *columns = used;
    return size;
}

size_t count_columns(const char *text)
{
    size_t columns = SIZE_MAX;
    size_of_columns(text, &columns);
    return columns;
}

void add_fitted(text_buffer *text, const char *name, size_t width)
{
    text_buffer brief = {0};
    if (count_columns(name) > width && !strchr(name, '/')) {
        short_name(name, &brief);
        name = brief.count ? brief.items : name;
    }
    size_t length = count_columns(name);
    if (length > width && width) {
        // The end has the function's own name, or the file's. One more column goes, in case a wide character is cut.
        size_t head = (width - 1) / 3;
        text_append(text, name, size_of_columns(name, &head));
        text_add(text, "…");
        size_t wanted = length - (width - 1 - head), dropped = wanted, size = size_of_columns(name, &dropped);
        name += dropped == wanted ? size : size_of_columns(name, &(size_t){wanted + 1});
    }
    text_add(text, width ? name : "");
    vector_free(&brief);
}

void page_add(struct page *page, enum ink ink, const char *text)
{
    static const char *const starts[] = {
        [INK_BOLD] = "\033[1m", [INK_FAINT] = "\033[2m", [INK_RED] = "\033[31m", [INK_GREEN] = "\033[32m"};
    bool is_inked = page->has_colour && ink != INK_PLAIN && *text;
    text_add(&page->line, is_inked ? starts[ink] : "");
    text_add(&page->line, text);
    text_add(&page->line, is_inked ? "\033[m" : "");
    page->used += count_columns(text);
}

static void pad_to(struct page *page, size_t column)
{
    for (; page->used < column; page->used++)
        text_add(&page->line, " ");
}

void page_add_figure(struct page *page, enum ink ink, const char *text, size_t width)
{
    pad_to(page, page->used + width - MIN(width, count_columns(text)));
    page_add(page, ink, text);
    pad_to(page, page->used + GAP);
}

static void add_name(struct page *page, enum ink ink, const char *name, size_t width)
{
    text_buffer fitted = {0};
    add_fitted(&fitted, name, width);
    page_add(page, ink, fitted.items);
    vector_free(&fitted);
}

void page_add_name(struct page *page, enum ink ink, const char *name, size_t width)
{
    size_t end = page->used + width;
    add_name(page, ink, name, page->width == SIZE_MAX ? SIZE_MAX : width);
    pad_to(page, MAX(end, page->used) + GAP);
}

void page_end_line(struct page *page, enum ink ink, const char *name)
{
    add_name(page, ink, name, MAX(page->width - MIN(page->used, page->width), NARROWEST_NAME));
    while (page->line.count && *vector_last(&page->line) == ' ')
        page->line.count--;
    text_add(&page->line, "\n");
    fputs(page->line.items, page->stream);
    page->line.count = page->used = 0;
}

void page_paragraph(struct page *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_string_list(format, arguments);
    va_end(arguments);
    const char *rest = text;
    do {
        size_t size = size_of_columns(rest, &(size_t){MAX(page->width, NARROWEST_NAME)});
        const char *blank = rest[size] ? memrchr(rest, ' ', size + 1) : NULL;
        size = blank ? (size_t)(blank - rest) : size;
        fprintf(page->stream, "%.*s\n", (int)size, rest);
        rest += size + (blank != NULL);
    } while (*rest);
    free(text);
}

enum ink ink_of_share(uint64_t part, uint64_t whole)
{
    return part && part >= whole / 20 ? INK_RED : part ? INK_PLAIN : INK_FAINT;
}
