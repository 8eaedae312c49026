#include "analysis/locks.h"

#include "analysis/call_site.h"
#include "analysis/labels.h"
#include "analysis/wakers.h"

struct party_entry {
    struct party_key {
        uint32_t row, role, frames;
    } key;
    struct amount waits;
};

struct row_key {
    uint32_t name, process;
};

struct locks_builder {
    struct locks *locks;
    const struct profile *profile;
    uint8_t *ranks; // NULL for whole stacks
    TABLE(struct row_key) rows;
    TABLE(struct party_entry) parties;
    index_vector frames; // of the present sample, leaf first
    text_buffer text;
};

// Returns the position of the marker that has this prefix, or NONE, and puts the name within it into `text`.
static uint32_t find_marker(struct locks_builder *builder, const char *prefix)
{
    text_cut(&builder->text, 0);
    for (uint32_t i = 0; i < builder->frames.count; i++) {
        const struct frame *frame = &builder->profile->frames.items[builder->frames.items[i]];
        const char *name = profile_text(builder->profile, frame->name);
        if (frame->kind == FRAME_MARKER && starts_with(name, prefix) && ends_with(name, "]")) {
            text_add_printable(&builder->text, name + strlen(prefix));
            text_cut(&builder->text, builder->text.count - 1);
            return i;
        }
    }
    return NONE;
}

// Returns the position of the function that the innermost of the user's own frames called.
static size_t find_callee(const struct locks_builder *builder, size_t leaf, size_t end)
{
    const uint32_t *frames = builder->frames.items;
    size_t site = leaf;
    for (size_t i = leaf; i < end; i++)
        site = builder->ranks[frames[i]] > builder->ranks[frames[site]] ? i : site;
    return site > leaf && builder->profile->frames.items[frames[site - 1]].kind != FRAME_KERNEL ? site - 1 : site;
}

// `text` has the party's first name, and the frames from `leaf` up to `end` follow it.
static void add_party(struct locks_builder *builder, struct party_key key, size_t leaf, size_t end, struct amount waits)
{
    const struct profile *profile = builder->profile;
    leaf = builder->ranks ? find_callee(builder, leaf, end) : leaf;
    text_add(&builder->text, "\n");
    while (end-- > leaf) {
        add_frame_label(&builder->text, profile, &profile->frames.items[builder->frames.items[end]], true);
        text_add(&builder->text, "\n");
    }
    key.frames = intern_string(&builder->locks->strings, builder->text.items);
    amount_add(&table_entry(&builder->parties, &key)->waits, waits);
}

static void add_sample(struct locks_builder *builder, const struct sample *sample)
{
    const struct profile *profile = builder->profile;
    const struct thread *thread = &profile->threads.items[sample->key.thread];
    struct locks *locks = builder->locks;
    stack_frames(&profile->stacks, sample->key.stack, &builder->frames);
    uint32_t lock = find_marker(builder, LOCK_PREFIX);
    if (lock == NONE)
        return;
    struct row_key key = {.name = intern_string(&locks->strings, builder->text.items)};
    text_cut(&builder->text, 0);
    add_group_label(&builder->text, profile, thread, GROUP_PROCESS);
    key.process = intern_string(&locks->strings, builder->text.items);
    uint32_t row = table_intern(&builder->rows, &key);
    if (row == locks->rows.count)
        vector_push(&locks->rows, (struct lock_row){.name = string_at(&locks->strings, key.name),
                                                    .process = string_at(&locks->strings, key.process)});
    amount_add(&locks->rows.items[row].waits, sample->amount);

    text_cut(&builder->text, 0);
    add_group_label(&builder->text, profile, thread, GROUP_COMM);
    add_party(builder, (struct party_key){row, ROLE_WAITER, 0}, lock + 1, builder->frames.count, sample->amount);
    uint32_t waker = find_marker(builder, WAKER_PREFIX);
    if (waker == NONE)
        text_add(&builder->text, "[no wake-up recorded]");
    add_party(builder, (struct party_key){row, ROLE_RELEASER, 0}, 0, waker == NONE ? 0 : waker, sample->amount);
}

static int compare_parties(const void *first, const void *second)
{
    const struct lock_party *a = first, *b = second;
    return a->waits.weight != b->waits.weight ? COMPARE(b->waits.weight, a->waits.weight)
                                              : strcmp(a->frames, b->frames);
}

static int compare_rows(const void *first, const void *second)
{
    const struct lock_row *a = first, *b = second;
    int order = COMPARE(b->waits.weight, a->waits.weight);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : strcmp(a->process, b->process);
}

void locks_build(struct locks *locks, const struct profile *profile, bool is_brief)
{
    *locks = (struct locks){0};
    struct locks_builder builder = {locks, profile, .ranks = is_brief ? rank_frames(profile) : NULL};
    for_each (sample, &profile->samples)
        add_sample(&builder, sample);
    for_each (party, &builder.parties)
        vector_push(&locks->rows.items[party->key.row].parties[party->key.role],
                    (struct lock_party){string_at(&locks->strings, party->key.frames), party->waits});
    for_each (row, &locks->rows)
        for (enum lock_role role = 0; role < LOCK_ROLE_COUNT; role++)
            vector_sort(&row->parties[role], compare_parties);
    vector_sort(&locks->rows, compare_rows);
    free(builder.ranks);
    table_free(&builder.rows);
    table_free(&builder.parties);
    vector_free(&builder.frames);
    vector_free(&builder.text);
}

void locks_free(struct locks *locks)
{
    for_each (row, &locks->rows)
        for (enum lock_role role = 0; role < LOCK_ROLE_COUNT; role++)
            vector_free(&row->parties[role]);
    vector_free(&locks->rows);
    string_table_free(&locks->strings);
}
