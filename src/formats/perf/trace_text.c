#include "formats/perf/trace_text.h"

#include <inttypes.h>

enum { MAX_WIDTH = 100 };

// Some of the format's own text, and the conversion that follows it.
struct trace_piece {
    const char *text;
    size_t length;
    char conversion; // 0 for none
    bool to_left, with_zeros, with_prefix;
    unsigned width, bits;
    uint32_t argument;
};

// Starts after the percent sign. Returns what follows the conversion, or NULL if it is not one that we have.
static const char *parse_conversion(const char *next, struct trace_piece *piece)
{
    for (; *next && strchr("-0#", *next); next++)
        *(*next == '-' ? &piece->to_left : *next == '0' ? &piece->with_zeros : &piece->with_prefix) = true;
    piece->width = (unsigned)MIN(strtoul(next, NULL, 10), MAX_WIDTH);
    next += strspn(next, "0123456789");
    const char *end = next + strspn(next, "hlLzt");
    piece->bits = end == next ? 32 : starts_with(next, "hh") ? 8 : *next == 'h' ? 16 : 64;
    piece->conversion = *end;
    if (!*end || !strchr("diuxXocsp", *end))
        return NULL;
    if (*end++ != 'p')
        return end;
    // Letters after %p ask for what lies at the address. A function is shown by its address alone.
    piece->bits = 64;
    end += *end && strchr("sSfFx", *end);
    return (*end | 0x20) >= 'a' && (*end | 0x20) <= 'z' ? NULL : end;
}

static bool parse_format(struct trace_printer *printer, const char *source)
{
    struct trace_expressions *expressions = &printer->expressions;
    uint32_t format = trace_expression_parse(expressions, printer->tracepoint, &source);
    if (format == NONE || !trace_expression_is_text(expressions, format))
        return false;
    trace_expression_text(expressions, format, cursor_over((struct bytes){0}, false), &printer->format);
    for (const char *next = text_string(&printer->format); *next;) {
        struct trace_piece piece = {.text = next, .length = strcspn(next, "%")};
        next += piece.length;
        if (starts_with(next, "%%")) {
            piece.length++;
            next += 2;
        } else if (*next) {
            if (!(next = parse_conversion(next + 1, &piece)) || *source++ != ',')
                return false;
            piece.argument = trace_expression_parse(expressions, printer->tracepoint, &source);
            if (piece.argument == NONE ||
                (piece.conversion == 's' && !trace_expression_is_text(expressions, piece.argument)))
                return false;
        }
        vector_push(&printer->pieces, piece);
    }
    return true;
}

void trace_printer_init(struct trace_printer *printer, const struct tracepoint *tracepoint)
{
    *printer = (struct trace_printer){.tracepoint = tracepoint};
    if (!parse_format(printer, tracepoint->print_format))
        printer->pieces.count = 0;
}

static void add_number(const struct trace_piece *piece, uint64_t number, text_buffer *text)
{
    uint64_t mask = UINT64_MAX >> (64 - piece->bits);
    number &= mask;
    if ((piece->conversion == 'd' || piece->conversion == 'i') && number > mask / 2) {
        text_add(text, "-");
        number = -number & mask;
    }
    if (piece->conversion == 'p' || (piece->with_prefix && number))
        text_add(text, piece->conversion == 'o' ? "0" : "0x");
    if (piece->conversion == 'c')
        text_append(text, &(char){(char)number}, (char)number != 0);
    else if (strchr("xpXo", piece->conversion))
        text_format(text,
                    piece->conversion == 'X'   ? "%" PRIX64
                    : piece->conversion == 'o' ? "%" PRIo64
                                               : "%" PRIx64,
                    number);
    else
        text_add_number(text, number);
}

// Widens what was added from `start` on.
static void pad(const struct trace_piece *piece, size_t start, text_buffer *text)
{
    size_t length = text->count - start;
    if (length >= piece->width)
        return;
    size_t padding = piece->width - length;
    text_format(text, "%*s", (int)padding, "");
    if (piece->to_left)
        return;
    char *value = text->items + start;
    size_t sign = !piece->with_zeros ? 0 : starts_with(value, "0x") ? 2 : *value == '-';
    memmove(value + sign + padding, value + sign, length - sign);
    memset(value + sign, piece->with_zeros ? '0' : ' ', padding);
}

static void add_field(const struct trace_field *field, struct cursor raw, text_buffer *text)
{
    text_format(text, "%s=", field->name);
    if (field->kind == FIELD_STRING) {
        trace_field_add_text(field, raw, text);
        return;
    }
    const struct trace_piece style = {.conversion = *(field->is_address  ? "p"
                                                      : field->is_signed ? "d"
                                                                         : "u"),
                                      .bits = 64};
    for (struct cursor items = trace_field_contents(field, raw); cursor_left(&items);) {
        add_number(&style, trace_field_item(field, &items), text);
        text_add(text, cursor_left(&items) ? "," : "");
    }
}

void trace_printer_add(const struct trace_printer *printer, struct cursor raw, text_buffer *text)
{
    for_each (piece, &printer->pieces) {
        text_append(text, piece->text, piece->length);
        size_t start = text->count;
        if (piece->conversion == 's')
            trace_expression_text(&printer->expressions, piece->argument, raw, text);
        else if (piece->conversion)
            add_number(piece, trace_expression_number(&printer->expressions, piece->argument, raw), text);
        pad(piece, start, text);
    }
    size_t start = text->count;
    for_each (field, &printer->tracepoint->fields) {
        if (printer->pieces.count || starts_with(field->name, "common_"))
            continue;
        text_add(text, text->count > start ? " " : "");
        add_field(field, raw, text);
    }
}

void trace_printer_free(struct trace_printer *printer)
{
    trace_expressions_free(&printer->expressions);
    vector_free(&printer->pieces);
    vector_free(&printer->format);
}
