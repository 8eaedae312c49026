// A name is a list of words: its own name, its scopes from the inside out, its file, line and folders, and then its
// arguments. The sorted lists form a trie, and the words at which that branches are the ones that tell names apart.
#include "render/abbreviation.h"

#include "analysis/short_name.h"
#include "base/parallel.h"
#include "render/text/printer.h"

#include <ctype.h>

enum {
    MOST_TELLING_WORDS = 8,
    SHORTEST_CUT_SCOPE = 4,
    SHORTEST_CUT_DETAIL = 6,
    SHORTEST_CUT_IN_THE_MIDDLE = 8,
    LONG_ENOUGH = 18
};

enum { NAMES_PER_BATCH = 256 };

enum word_role { WORD_OWN, WORD_SCOPE, WORD_FILE, WORD_FOLDER, WORD_ARGUMENT };

struct word {
    const char *text;
    uint32_t size; // An empty word ends the words of one role.
    uint8_t role;  // enum word_role
    bool tells;
};

struct parsed_name {
    struct abbreviation *name;
    const char *place, *file; // in `brief`: what follows the function, and the file's base name in that
    VECTOR(struct word) words;
};

static void add_word(struct parsed_name *parsed, const char *start, const char *end, enum word_role role)
{
    vector_push(&parsed->words, (struct word){start, (uint32_t)(end - start), (uint8_t)role, false});
}

static bool is_in_word(char character, enum word_role role)
{
    if (role == WORD_FOLDER)
        return character != '/';
    return isalnum((unsigned char)character) || (unsigned char)character >= 0x80 || character == '_' ||
           character == '$' || character == '#' ||
           (role == WORD_ARGUMENT && (character == ':' || character == '*' || character == '&'));
}

static void add_words_backwards(struct parsed_name *parsed, const char *start, const char *end, enum word_role role)
{
    for (const char *next = end; next > start; end = next -= next > start) {
        while (next > start && is_in_word(next[-1], role))
            next--;
        if (next < end)
            add_word(parsed, next, end, role);
    }
    add_word(parsed, start, start, role);
}

// Of `ns::Key`, `Key` comes first, because that mostly suffices.
static void add_arguments(struct parsed_name *parsed)
{
    for (const char *next = parsed->name->whole, *start = next; *next; start = next += *next != '\0') {
        while (*next && is_in_word(*next, WORD_ARGUMENT))
            next++;
        const char *last = next;
        while (last > start && last[-1] != ':')
            last--;
        if (next > start) {
            add_word(parsed, last, next, WORD_ARGUMENT);
            add_word(parsed, start, last, WORD_ARGUMENT);
        }
    }
}

// Finds " (app/parser.js:12)", or a perf map's " /app/parser.js:12" or ":/app/parser.py", or else the name's end.
static const char *find_place(const char *brief)
{
    const char *next = brief;
    for (; *(next += strcspn(next, " :")); next++)
        if (next > brief && (next[1] == '/' || (starts_with(next, " (") && ends_with(next, ")") &&
                                                !starts_with(next, " (anonymous namespace)"))))
            break;
    return next;
}

// Java, C# and Go have dots between their scopes, but `parse.cold` has no scope.
static const char *find_own_name(const char *function)
{
    const char *own = own_name(function);
    if (own > function || *function == '[')
        return own;
    for (const char *next = function; *(next += strcspn(next, "./")); next++)
        if (*next == '/' ? isalpha((unsigned char)next[1]) : isupper((unsigned char)next[1]) || next[1] == '(')
            own = next + 1;
    return own;
}

static void parse_name(struct parsed_name *parsed, text_buffer *text, struct arena *arena)
{
    struct abbreviation *name = parsed->name;
    short_name(name->whole, text);
    bool is_short = *name->whole == '[' || equal_strings(name->whole, text_string(text));
    const char *brief = name->brief = is_short ? name->whole : arena_copy_string(arena, text_string(text));
    const char *place = parsed->place = find_place(brief);
    name->medium = *place ? arena_copy(arena, brief, (size_t)(place - brief)) : brief;
    name->own = find_own_name(name->medium);
    add_word(parsed, name->own, name->own + strlen(name->own), WORD_OWN);
    add_words_backwards(parsed, name->medium, name->own, WORD_SCOPE);
    bool is_bracketed = starts_with(place, " (");
    const char *path = *place ? place + 1 + is_bracketed : place;
    parsed->file = base_name(path);
    add_word(parsed, parsed->file, path + strlen(path) - is_bracketed, WORD_FILE);
    add_words_backwards(parsed, path, parsed->file, WORD_FOLDER);
    if (!is_short)
        add_arguments(parsed);
}

static int compare_words(const struct parsed_name *a, const struct parsed_name *b, size_t index)
{
    if (index >= a->words.count || index >= b->words.count)
        return COMPARE(index < a->words.count, index < b->words.count);
    struct word first = a->words.items[index], second = b->words.items[index];
    int order = memcmp(first.text, second.text, MIN(first.size, second.size));
    return order ? order : COMPARE(first.size, second.size);
}

static size_t count_shared_words(const struct parsed_name *a, const struct parsed_name *b)
{
    size_t count = 0;
    while (count < a->words.count && compare_words(a, b, count) == 0)
        count++;
    return count;
}

static int compare_parsed_names(const void *a, const void *b)
{
    return compare_words(a, b, count_shared_words(a, b));
}

// The names are sorted. Each call marks one more word in each, so `levels` also bounds the recursion.
static void mark_telling_words(struct parsed_name *names, size_t count, unsigned levels)
{
    if (count < 2 || !levels)
        return;
    size_t index = count_shared_words(names, &names[count - 1]);
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && compare_words(&names[first], &names[end], index) == 0; end++)
            if (index < names[end].words.count)
                names[end].words.items[index].tells = true;
        mark_telling_words(names + first, end - first, levels - 1);
    }
}

static void note_shared_starts(struct parsed_name *names, size_t count)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_words(&names[first], &names[end], 0) == 0)
            end++;
        const char *own = names[first].name->own;
        const char *neighbours[] = {first ? names[first - 1].name->own : "", end < count ? names[end].name->own : ""};
        size_t size = 0;
        for (size_t i = 0; i < COUNT_OF(neighbours); i++)
            while (own[size] && strncmp(own, neighbours[i], size + 1) == 0)
                size++;
        for (size_t i = first; i < end; i++)
            names[i].name->shared = (uint32_t)(count_characters(own) - count_characters(own + size));
    }
}

// Appends the scopes or folders that tell, each with its separator or an ellipsis. Returns the outermost, or NULL.
static const char *add_telling_path(text_buffer *text, const struct parsed_name *parsed, enum word_role role)
{
    const char *outermost = NULL;
    for (const struct word *word = vector_last(&parsed->words); word > parsed->words.items; word--) {
        if (word->role != role || !word->tells || !word->size)
            continue;
        const char *end = word->text + word->size;
        size_t separator = strspn(end, role == WORD_FOLDER ? "/" : ":./");
        bool is_adjacent = separator && (word[-1].tells || word[-1].role != role);
        outermost = outermost ? outermost : word->text;
        text_append(text, word->text, word->size + (is_adjacent ? separator : 0));
        text_add(text, is_adjacent ? "" : "…");
    }
    return outermost;
}

static void add_place(text_buffer *text, const struct parsed_name *parsed)
{
    text_add(text, " (");
    add_telling_path(text, parsed, WORD_FOLDER);
    text_add(text, parsed->file);
    text_add(text, starts_with(parsed->place, " (") ? "" : ")");
}

static void compose(const struct parsed_name *parsed, text_buffer *text, struct arena *arena)
{
    struct abbreviation *name = parsed->name;
    text_cut(text, 0);
    const char *outermost = add_telling_path(text, parsed, WORD_SCOPE);
    name->scope = outermost ? arena_copy_string(arena, text->items) : "";
    name->telling = (uint32_t)count_characters(outermost ? outermost : name->own);

    bool place_tells = false;
    text_cut(text, 0);
    for_each (word, &parsed->words) {
        place_tells |= word->tells && (word->role == WORD_FILE || word->role == WORD_FOLDER);
        if (word->tells && word->size && word->role == WORD_ARGUMENT)
            text_format(text, "%s%.*s", text->count ? ", " : "‹", (int)word->size, word->text);
    }
    text_add(text, text->count ? "›" : "");
    size_t arguments = text->count;
    if (*parsed->place)
        add_place(text, parsed);
    if (*parsed->place && !place_tells && !arguments) {
        name->medium = arena_format(arena, "%s%s", name->medium, text->items);
        name->telling += (uint32_t)count_characters(text->items);
        text_cut(text, 0);
    }
    name->detail = text->count ? arena_copy_string(arena, text->items) : "";
}

struct parsing {
    struct parsed_name *parsed;
    size_t count;
    struct arena arenas[MAX_JOBS];
};

static void parse_batch(void *context, size_t index, unsigned worker)
{
    struct parsing *parsing = context;
    AUTO_FREE text_buffer text = {0};
    for (size_t i = index * NAMES_PER_BATCH; i < MIN((index + 1) * NAMES_PER_BATCH, parsing->count); i++)
        parse_name(&parsing->parsed[i], &text, &parsing->arenas[worker]);
}

void abbreviate_together(struct abbreviation *names, size_t count, unsigned jobs, struct arena *arena)
{
    AUTO_FREE struct parsed_name *parsed = allocate(count, sizeof *parsed);
    AUTO_FREE text_buffer text = {0};
    struct parsing parsing = {.parsed = parsed, .count = count};
    for (size_t i = 0; i < count; i++)
        parsed[i].name = &names[i];
    parallel_for(jobs, (count + NAMES_PER_BATCH - 1) / NAMES_PER_BATCH, parse_batch, &parsing);
    for (size_t i = 0; i < COUNT_OF(parsing.arenas); i++)
        arena_adopt(arena, &parsing.arenas[i]);
    qsort(parsed, count, sizeof *parsed, compare_parsed_names);
    mark_telling_words(parsed, count, MOST_TELLING_WORDS);
    note_shared_starts(parsed, count);
    for (size_t i = 0; i < count; i++) {
        compose(&parsed[i], &text, arena);
        vector_free(&parsed[i].words);
    }
}

// Appends at most `room` characters. Of a longer part, `head` stand before the ellipsis and the rest after it.
static void add_cut(text_buffer *text, const char *part, size_t room, size_t head)
{
    size_t length = count_characters(part);
    if (length <= room)
        text_add(text, part);
    else if (room > 1)
        text_format(text, "%.*s%s%s", (int)size_of_characters(part, head), part,
                    !head && ends_with(text_string(text), "…") ? "" : "…",
                    part + size_of_characters(part, length - (room - 1 - head)));
}

// A part gets what its rival leaves of the room, and at least half, up to a length that says enough.
static size_t share_of_room(size_t room, size_t length, size_t rival)
{
    return MIN(length, MAX(room - MIN(room, rival), MIN((room + 1) / 2, LONG_ENOUGH)));
}

// A few letters of a part only clutter the name.
static size_t unless_stump(size_t room, size_t length, size_t shortest)
{
    return room < MIN(length, shortest) ? 0 : room;
}

static void add_characters(text_buffer *text, const struct abbreviation *name, size_t room)
{
    size_t scope = count_characters(name->scope), detail = count_characters(name->detail);
    if (count_characters(name->whole) <= room) {
        text_add(text, name->whole);
    } else if (count_characters(name->medium) + detail <= room || name->telling + detail < room) {
        add_cut(text, name->medium, room - detail, 0);
        text_add(text, name->detail);
    } else {
        size_t rest = room - share_of_room(room, count_characters(name->own), scope + detail);
        detail = unless_stump(share_of_room(rest, detail, scope), detail, SHORTEST_CUT_DETAIL);
        scope = unless_stump(MIN(rest - detail, scope), scope, SHORTEST_CUT_SCOPE);
        size_t own = room - scope - detail;
        add_cut(text, name->scope, scope, scope - 1);
        add_cut(text, name->own, own, own >= SHORTEST_CUT_IN_THE_MIDDLE && name->shared >= own - 1 ? own / 3 : own - 1);
        add_cut(text, name->detail, detail, 0);
    }
}

void add_abbreviated(text_buffer *text, const struct abbreviation *name, size_t columns)
{
    size_t start = text->count, room = columns;
    do {
        text_cut(text, start);
        add_characters(text, name, room);
    } while (count_columns(text->items + start) > columns && room--);
}

void write_abbreviation(struct json *json, const struct abbreviation *name)
{
    const char *texts[] = {name->whole, name->brief, name->medium, name->own, name->scope, name->detail};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (i && equal_strings(texts[i], texts[i - 1]))
            json_number(json, 0);
        else
            json_string(json, texts[i]);
    }
    json_number(json, name->telling);
    json_number(json, name->shared);
}
