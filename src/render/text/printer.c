#include "render/text/printer.h"

#include "analysis/short_name.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum { GAP = 2, NARROWEST_NAME = 8 };

struct printer printer_open(FILE *stream)
{
    const char *columns = getenv("COLUMNS"), *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    struct winsize size = {0};
    bool is_terminal = isatty(fileno(stream));
    if (is_terminal)
        ioctl(fileno(stream), TIOCGWINSZ, &size);
    long width = columns && strtol(columns, NULL, 10) > 0 ? strtol(columns, NULL, 10) : size.ws_col;
    return (struct printer){
        .stream = stream,
        .width = width ? (size_t)width : SIZE_MAX,
        .has_colour = is_terminal && !(no_colour && *no_colour) && terminal && !equal_strings(terminal, "dumb"),
    };
}

void printer_close(struct printer *printer)
{
    vector_free(&printer->line);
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

// Returns the name, or its short form in `brief` if it is wider than `width` and is not a path.
static const char *shorten_if_wider(const char *name, size_t width, text_buffer *brief)
{
    if (count_columns(name) <= width || strchr(name, '/'))
        return name;
    short_name(name, brief);
    return brief->count ? brief->items : name;
}

void add_fitted(text_buffer *text, const char *name, size_t width)
{
    AUTO_FREE text_buffer brief = {0};
    name = shorten_if_wider(name, width, &brief);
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
}

void printer_add(struct printer *printer, enum text_style style, const char *text)
{
    static const char *const starts[] = {
        [STYLE_BOLD] = "\033[1m", [STYLE_FAINT] = "\033[2m", [STYLE_RED] = "\033[31m", [STYLE_GREEN] = "\033[32m"};
    bool is_styled = printer->has_colour && style != STYLE_PLAIN && *text;
    text_add(&printer->line, is_styled ? starts[style] : "");
    text_add(&printer->line, text);
    text_add(&printer->line, is_styled ? "\033[m" : "");
    printer->used += count_columns(text);
}

static void pad_to(struct printer *printer, size_t column)
{
    for (; printer->used < column; printer->used++)
        text_add(&printer->line, " ");
}

void printer_add_figure(struct printer *printer, enum text_style style, const char *text, size_t width)
{
    pad_to(printer, printer->used + width - MIN(width, count_columns(text)));
    printer_add(printer, style, text);
    pad_to(printer, printer->used + GAP);
}

static void add_name(struct printer *printer, enum text_style style, const char *name, size_t width)
{
    AUTO_FREE text_buffer brief = {0}, fitted = {0};
    add_fitted(&fitted, printer->width == SIZE_MAX ? shorten_if_wider(name, WIDEST_WHOLE_NAME, &brief) : name, width);
    printer_add(printer, style, fitted.items);
}

void printer_add_name(struct printer *printer, enum text_style style, const char *name, size_t width)
{
    size_t end = printer->used + width;
    add_name(printer, style, name, printer->width == SIZE_MAX ? SIZE_MAX : width);
    pad_to(printer, MAX(end, printer->used) + GAP);
}

void printer_end_line(struct printer *printer, enum text_style style, const char *name)
{
    add_name(printer, style, name, MAX(printer->width - MIN(printer->used, printer->width), NARROWEST_NAME));
    while (printer->line.count && *vector_last(&printer->line) == ' ')
        printer->line.count--;
    text_add(&printer->line, "\n");
    fputs(printer->line.items, printer->stream);
    printer->line.count = printer->used = 0;
}

size_t take_wrapped_line(const char **rest, size_t width)
{
    const char *line = *rest;
    size_t size = size_of_columns(line, &(size_t){MAX(width, NARROWEST_NAME)});
    const char *blank = line[size] ? memrchr(line, ' ', size + 1) : NULL;
    size = blank ? (size_t)(blank - line) : size;
    *rest += size + (blank != NULL);
    return size;
}

void printer_paragraph(struct printer *printer, const char *format, ...)
{
    AUTO_FREE char *text = format_own_arguments(format);
    const char *rest = text;
    do {
        const char *line = rest;
        fprintf(printer->stream, "%.*s\n", (int)take_wrapped_line(&rest, printer->width), line);
    } while (*rest);
}

enum text_style style_of_share(uint64_t part, uint64_t whole)
{
    return part && part >= whole / 20 ? STYLE_RED : part ? STYLE_PLAIN : STYLE_FAINT;
}
