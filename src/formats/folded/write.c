#include "formats/folded/write.h"

#include "analysis/call_tree.h"

// A stack's own line, or all the lines of its callees. Those start alike and so stay together when sorted; the stack's
// own line may not be next to them, as "f (x) 1" lies between "f 1" and "f;g 1".
struct piece {
    const char *label;
    size_t length;
    size_t prefix_length; // of its callers' text
    uint32_t stack;
    char ending[28]; // " WEIGHT\n" or ";"
};

static unsigned char byte_of(const struct piece *piece, size_t index)
{
    return (unsigned char)(index < piece->length ? piece->label[index] : piece->ending[index - piece->length]);
}

// Sorts in reverse, because the pieces are taken off a stack.
static int compare_pieces(const void *first, const void *second)
{
    const struct piece *a = first, *b = second;
    size_t index = MIN(a->length, b->length);
    int order = memcmp(b->label, a->label, index);
    for (; !order && (byte_of(a, index) || byte_of(b, index)); index++)
        order = byte_of(b, index) - byte_of(a, index);
    return order;
}

void write_folded(FILE *stream, const struct profile *profile, struct label_options options)
{
    CLEANUP(call_tree_free) struct call_tree tree = {0};
    call_tree_build(&tree, profile, options, LABELS_FOLDED);
    AUTO_FREE struct amount *amounts = call_tree_amounts(&tree);
    AUTO_FREE struct stack_links *links = stack_tree_links(&tree.stacks);
    AUTO_FREE VECTOR(struct piece) pending = {0};
    AUTO_FREE text_buffer line = {0};
    unsigned decimals = profile->unit.decimals;
    vector_push(&pending, (struct piece){.label = "", .stack = EMPTY_STACK});
    while (pending.count && !ferror_unlocked(stream)) {
        struct piece piece = pending.items[--pending.count];
        line.count = piece.prefix_length;
        text_append(&line, piece.label, piece.length);
        text_add(&line, piece.ending);
        if (*piece.ending == ' ') {
            fwrite_unlocked(line.items, 1, line.count, stream);
            continue;
        }
        size_t first = pending.count;
        for (uint32_t callee = links[piece.stack].first_callee; callee; callee = links[callee].next_sibling) {
            uint32_t label = stack_at(&tree.stacks, callee).frame;
            struct piece next = {string_at(&tree.labels, label), string_length_at(&tree.labels, label), line.count,
                                 callee, ";"};
            if (links[callee].first_callee)
                vector_push(&pending, next);
            if (amounts[callee].count || amounts[callee].weight) {
                snprintf(next.ending, sizeof next.ending, " %.24s\n",
                         as_decimal(amounts[callee].weight, decimals).text);
                vector_push(&pending, next);
            }
        }
        if (pending.count - first > 1)
            qsort(pending.items + first, pending.count - first, sizeof *pending.items, compare_pieces);
    }
}
