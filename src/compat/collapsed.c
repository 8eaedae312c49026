#include "compat/collapsed.h"

void collapsed_add(struct collapsed *collapsed, const uint32_t *stack, size_t depth, long double count)
{
    uint32_t number = intern_bytes(&collapsed->stacks, stack, depth * sizeof *stack);
    if (number > collapsed->counts.count)
        vector_push(&collapsed->counts, 0);
    collapsed->counts.items[number - 1] += count;
}

struct line {
    const uint32_t *leaf, *root;
    long double count;
};

// Reads a line's text from one of its names on.
struct spelling {
    const struct string_table *names;
    const uint32_t *leaf, *after; // the names that are left
    struct cursor text;
};

// False at the end.
static bool refill(struct spelling *spelling)
{
    if (!cursor_left(&spelling->text) && spelling->after > spelling->leaf) {
        uint32_t name = *--spelling->after;
        spelling->text = span_of_text(string_at(spelling->names, name), string_length_at(spelling->names, name));
    }
    return cursor_left(&spelling->text);
}

// Stacks have long starts in common, which their numbers show without a look at the text.
static int compare_lines(const void *first, const void *second, void *names)
{
    const struct line *first_line = first, *second_line = second;
    struct spelling a = {names, first_line->leaf, first_line->root + 1, {0}};
    struct spelling b = {names, second_line->leaf, second_line->root + 1, {0}};
    enum { STEP = 8 };
    for (size_t left = (size_t)MIN(a.after - a.leaf, b.after - b.leaf);
         left >= STEP && memcmp(a.after - STEP, b.after - STEP, STEP * sizeof *a.after) == 0; left -= STEP) {
        a.after -= STEP;
        b.after -= STEP;
    }
    for (; a.after > a.leaf && b.after > b.leaf && a.after[-1] == b.after[-1]; b.after--)
        a.after--;
    while (refill(&a) && refill(&b)) {
        size_t size = MIN(cursor_left(&a.text), cursor_left(&b.text));
        int order = memcmp(a.text.next, b.text.next, size);
        if (order)
            return order;
        a.text.next += size;
        b.text.next += size;
    }
    return refill(&a) - refill(&b);
}

typedef VECTOR(struct line) line_vector;

static void add_lines(line_vector *lines, struct collapsed *part, struct string_table *names)
{
    AUTO_FREE uint32_t *numbers = allocate(string_count(&part->names), sizeof *numbers);
    for (uint32_t name = 1; name < string_count(&part->names); name++)
        numbers[name] = intern_bytes(names, string_at(&part->names, name), string_length_at(&part->names, name));
    for (uint32_t stack = 1; stack < string_count(&part->stacks); stack++) {
        uint32_t *leaf = (uint32_t *)string_at(&part->stacks, stack);
        size_t depth = string_length_at(&part->stacks, stack) / sizeof *leaf;
        for (size_t i = 0; i < depth; i++)
            leaf[i] = numbers[leaf[i]];
        vector_push(lines, (struct line){leaf, leaf + depth - 1, part->counts.items[stack - 1]});
    }
}

void write_collapsed(FILE *stream, struct collapsed *parts, size_t count)
{
    enum { BATCH_SIZE = 1 << 17 };
    CLEANUP(string_table_free) struct string_table names = {0};
    AUTO_FREE line_vector lines = {0};
    for (size_t i = 0; i < count; i++)
        add_lines(&lines, &parts[i], &names);
    if (lines.count)
        qsort_r(lines.items, lines.count, sizeof *lines.items, compare_lines, &names);
    AUTO_FREE text_buffer text = {0};
    for_each (line, &lines) {
        if (line != vector_last(&lines) && compare_lines(line, line + 1, &names) == 0) {
            line[1].count += line->count;
            continue;
        }
        for (const uint32_t *after = line->root + 1; after > line->leaf; after--)
            text_append(&text, string_at(&names, after[-1]), string_length_at(&names, after[-1]));
        text_add(&text, " ");
        add_perl_number(&text, line->count);
        text_add(&text, "\n");
        if (text.count >= BATCH_SIZE || line == vector_last(&lines)) {
            fwrite_unlocked(text.items, 1, text.count, stream);
            text.count = 0;
        }
    }
}

void collapsed_free(struct collapsed *collapsed)
{
    string_table_free(&collapsed->names);
    string_table_free(&collapsed->stacks);
    vector_free(&collapsed->counts);
}
