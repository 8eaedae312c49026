#include "compat/perl.h"

#include <math.h>

void add_remark(struct remarks *remarks, const char *format, ...)
{
    vector_push(&remarks->warnings, format_own_arguments(format));
}

void remarks_free(struct remarks *remarks)
{
    for_each (warning, &remarks->warnings)
        free(*warning);
    vector_free(&remarks->warnings);
}

static void merge_sort(struct cursor *spans, size_t count, struct cursor *spare)
{
    if (count < 2)
        return;
    size_t half = count / 2;
    merge_sort(spans, half, spare);
    merge_sort(spans + half, count - half, spare);
    if (compare_spans(spans[half - 1], spans[half]) <= 0)
        return;
    memcpy(spare, spans, half * sizeof *spans);
    for (size_t left = 0, right = half, out = 0; left < half;)
        spans[out++] = right < count && compare_spans(spans[right], spare[left]) < 0 ? spans[right++] : spare[left++];
}

void sort_spans(struct cursor *spans, size_t count)
{
    AUTO_FREE struct cursor *spare = reallocate(NULL, count / 2, sizeof *spare);
    merge_sort(spans, count, spare);
}

long double number_of(struct cursor digits)
{
    uint64_t whole;
    if (parse_decimal(digits, &whole))
        return whole;
    char text[400] = {0}; // more digits than that are infinite, or lost in rounding
    memcpy(text, digits.next, MIN(cursor_left(&digits), sizeof text - 1));
    return strtod(text, NULL);
}

bool take_count(struct cursor *line, long double *count)
{
    const uint8_t *start = line->end;
    size_t points = 0;
    for (; start > line->next && (is_digit(start[-1]) || start[-1] == '.'); start--)
        points += start[-1] == '.';
    if (start == line->end || start == line->next || !is_space(start[-1]) || !is_digit(*start) || points > 1)
        return false;
    *count = number_of(span_of(start, line->end));
    line->end = start - 1;
    return true;
}

void add_perl_number(text_buffer *text, long double number)
{
    if (number < 0x1p64L && number == floorl(number))
        text_add_number(text, (uint64_t)number);
    else
        text_format(text, "%.15g", (double)number);
}

double add_fixed(text_buffer *text, double number, unsigned decimals)
{
    uint64_t one = decimals == 2 ? 100 : decimals == 1 ? 10 : 1;
    double scaled = number * (double)one;
    uint64_t rounded = scaled >= 0 && scaled < 1e9 ? (uint64_t)(scaled + 0.5) : 0;
    // Near a tie, only exact arithmetic knows which way to round.
    if (!(fabs(scaled - (double)rounded) < 0.4999) || scaled < 0) {
        size_t start = text->count;
        text_format(text, "%.*f", (int)decimals, number);
        return strtod(text->items + start, NULL);
    }
    text_add_number(text, rounded / one);
    char fraction[] = {'.', (char)('0' + rounded % one * 10 / one), (char)('0' + rounded % 10)};
    text_append(text, fraction, decimals ? decimals + 1 : 0);
    return (double)rounded / (double)one;
}
