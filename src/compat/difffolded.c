#include "compat/difffolded.h"

#include "base/string_table.h"

#include <math.h>

struct pair {
    long double counts[2];
};

struct pairing {
    struct string_table stacks; // each with its terminator, so that an empty one has a number too
    VECTOR(struct pair) pairs;
    long double totals[2];
    text_buffer text;
};

static void add_without_addresses(text_buffer *text, struct cursor stack)
{
    for (const uint8_t *start; (start = find_in(stack, "0x"));) {
        const uint8_t *digits = start + strlen("0x"), *end = digits;
        while (end < stack.end && is_hex_digit(*end))
            end++;
        add_span(text, span_of(stack.next, digits));
        text_add(text, end > digits ? "..." : "");
        stack.next = end;
    }
    add_span(text, stack);
}

// Sums of fractions have the script's precision.
static void add_count(long double *sum, long double count)
{
    *sum += count;
    if (*sum != floorl(*sum))
        *sum = (double)*sum;
}

// A line without a count becomes an empty stack that counts 0.
static bool read_column(struct pairing *pairing, const char *path, size_t column, bool strips, struct remarks *remarks)
{
    struct script_input input = script_input_of(&(string_vector){&path, 1, 1}, remarks);
    size_t remark_count = remarks->warnings.count, invalid = 0;
    struct file file;
    script_input_load(&input, &file);
    bool readable = remarks->warnings.count == remark_count;
    for (struct cursor rest = cursor_over(file.bytes, false), line; next_piece(&rest, '\n', &line);) {
        long double count = 0;
        if (!take_count(&line, &count)) {
            invalid++;
            line.end = line.next;
        }
        text_cut(&pairing->text, 0);
        (strips ? add_without_addresses : add_span)(&pairing->text, line);
        uint32_t number = intern_bytes(&pairing->stacks, pairing->text.items, pairing->text.count + 1);
        if (number > pairing->pairs.count)
            vector_push(&pairing->pairs, (struct pair){0});
        add_count(&pairing->pairs.items[number - 1].counts[column], count);
        add_count(&pairing->totals[column], count);
    }
    if (invalid)
        add_remark(remarks, "%s: %s line%s without a count at the end", path, with_commas(invalid).text,
                   plural(invalid));
    file_close(&file);
    return readable;
}

static void write_pairs(FILE *stream, struct pairing *pairing, bool scales)
{
    size_t count = pairing->pairs.count;
    AUTO_FREE struct cursor *stacks = allocate(count, sizeof *stacks);
    for (uint32_t i = 0; i < count; i++)
        stacks[i] = span_of_text(string_at(&pairing->stacks, i + 1), string_length_at(&pairing->stacks, i + 1));
    sort_spans(stacks, count);
    text_buffer *text = &pairing->text;
    for (const struct cursor *stack = stacks; stack < stacks + count; stack++) {
        struct pair pair = pairing->pairs.items[intern_bytes(&pairing->stacks, stack->next, cursor_left(stack)) - 1];
        if (scales)
            pair.counts[0] = trunc((double)pair.counts[0] * (double)pairing->totals[1] / (double)pairing->totals[0]);
        text_cut(text, 0);
        add_span(text, span_of(stack->next, stack->end - 1));
        for (size_t column = 0; column < 2; column++) {
            text_add(text, " ");
            add_perl_number(text, pair.counts[column]);
        }
        text_add(text, "\n");
        fwrite_unlocked(text->items, 1, text->count, stream);
    }
}

bool diff_folded(FILE *stream, const char *const paths[2], struct difffolded_options options, struct remarks *remarks,
                 struct error *error)
{
    struct pairing pairing = {0};
    bool done = true;
    for (size_t column = 0; column < 2 && done; column++)
        done = read_column(&pairing, paths[column], column, options.strip_addresses, remarks) ||
               fail(error, "cannot read %s", paths[column]);
    bool scales = options.normalise && pairing.totals[0] != pairing.totals[1];
    if (done && scales && pairing.totals[0] == 0)
        done = fail(error, "%s: it has no counts, so -n cannot scale them", paths[0]);
    if (done)
        write_pairs(stream, &pairing, scales);
    string_table_free(&pairing.stacks);
    vector_free(&pairing.pairs);
    vector_free(&pairing.text);
    return done;
}
