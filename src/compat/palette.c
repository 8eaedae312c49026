#include "compat/palette.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/output_file.h"
#include "render/escape.h"

#define MAP_PATH "palette.map"

enum hue { HOT, MEMORY, IO, RED, GREEN, BLUE, AQUA, YELLOW, PURPLE, ORANGE };

// Red, green and blue run from `least` to `least + range`.
static const struct {
    const char *name;
    uint8_t least[3], range[3];
    const char *background;
} hues[] = {
    [HOT] = {"hot", {205, 0, 0}, {50, 230, 55}, "yellow"},
    [MEMORY] = {"mem", {0, 190, 0}, {0, 50, 210}, "green"},
    [IO] = {"io", {80, 80, 190}, {60, 60, 55}, "blue"},
    [RED] = {"red", {200, 50, 50}, {55, 80, 80}, "grey"},
    [GREEN] = {"green", {50, 200, 50}, {60, 55, 60}, "grey"},
    [BLUE] = {"blue", {80, 80, 205}, {60, 60, 50}, "grey"},
    [AQUA] = {"aqua", {50, 165, 165}, {60, 55, 55}, "grey"},
    [YELLOW] = {"yellow", {175, 175, 50}, {55, 55, 20}, "grey"},
    [PURPLE] = {"purple", {190, 80, 190}, {65, 60, 65}, "grey"},
    [ORANGE] = {"orange", {190, 90, 0}, {65, 65, 0}, "grey"},
};

static enum hue native_hue(struct cursor name)
{
    return find_in(name, "::") ? YELLOW : line_ends_with(name, "_[k]") ? ORANGE : RED;
}

static enum hue java_hue(struct cursor name)
{
    static const char *const packages[] = {"java/", "javax/", "jdk/", "net/", "org/", "com/", "io/", "sun/"};
    if (line_ends_with(name, "_[i]"))
        return AQUA;
    bool is_java = line_ends_with(name, "_[j]") || find_in(name, ":::");
    for (size_t i = 0; i < COUNT_OF(packages); i++)
        is_java |= line_starts_with(span_of(name.next + line_starts_with(name, "L"), name.end), packages[i]);
    return is_java ? GREEN : native_hue(name);
}

static enum hue javascript_hue(struct cursor name)
{
    const uint8_t *slash = find_in(name, "/");
    if (line_ends_with(name, "_[j]"))
        return slash ? GREEN : AQUA;
    if (find_in(name, "::"))
        return YELLOW;
    if ((slash && find_in(span_of(slash, name.end), ".js")) || (cursor_left(&name) == 1 && *name.next == ' '))
        return GREEN;
    return find_in(name, ":") ? AQUA : native_hue(name);
}

static enum hue perl_hue(struct cursor name)
{
    return !find_in(name, "::") && (find_in(name, "Perl") || find_in(name, ".pl")) ? GREEN : native_hue(name);
}

static enum hue wakeup_hue(struct cursor name)
{
    (void)name;
    return AQUA;
}

static enum hue chain_hue(struct cursor name)
{
    return find_in(name, "_[w]") ? AQUA : BLUE;
}

// Palettes whose hue depends on the name.
static const struct {
    const char *name;
    enum hue (*hue_of)(struct cursor name);
    const char *background;
} schemes[] = {
    {"java", java_hue, "yellow"},   {"js", javascript_hue, "yellow"}, {"perl", perl_hue, "yellow"},
    {"wakeup", wakeup_hue, "blue"}, {"chain", chain_hue, "blue"},
};

// Gives the palette's usual background, or NULL if there is no such palette.
static const char *look_up(const char *palette, struct cursor name, enum hue *hue)
{
    for (*hue = 0; *hue < COUNT_OF(hues); ++*hue)
        if (equal_strings(palette, hues[*hue].name))
            return hues[*hue].background;
    *hue = HOT;
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        if (equal_strings(palette, schemes[i].name)) {
            *hue = schemes[i].hue_of(name);
            return schemes[i].background;
        }
    }
    return NULL;
}

bool is_palette(const char *name)
{
    return look_up(name, span_of_text("", 0), &(enum hue){0});
}

bool find_background(const struct graph_options *options, const char *colours[2])
{
    static const char *const gradients[][3] = {{"yellow", "#eeeeee", "#eeeeb0"},
                                               {"blue", "#eeeeee", "#e0e0ff"},
                                               {"green", "#eef2ee", "#e0ffe0"},
                                               {"grey", "#f8f8f8", "#e8e8e8"}};
    const char *usual = look_up(options->palette, span_of_text("", 0), &(enum hue){0});
    const char *name = options->background && *options->background ? options->background : usual ? usual : "yellow";
    for (size_t i = 0; i < COUNT_OF(gradients); i++) {
        if (equal_strings(name, gradients[i][0])) {
            memcpy(colours, &gradients[i][1], 2 * sizeof *colours);
            return true;
        }
    }
    colours[0] = colours[1] = name;
    return *name == '#' && strlen(name) == 7 && strspn(name + 1, "0123456789abcdefABCDEF") == 6;
}

static void add_rgb(text_buffer *text, const unsigned channels[3])
{
    for (size_t i = 0; i < 3; i++) {
        text_add(text, i ? "," : "rgb(");
        text_add_number(text, channels[i]);
    }
    text_add(text, ")");
}

// From 0 to 1. By default it is the first number that drand48() gives when the sum of the name's bytes is its seed.
static double shade_of(struct palette *palette, struct cursor name)
{
    name = name.next ? name : span_of_text("", 0);
    if (palette->options->hash)
        return (double)(XXH64(name.next, cursor_left(&name), 0) >> 11) * 0x1p-53;
    if (palette->options->random)
        return random_fraction(&palette->random);
    uint32_t sum = 0;
    for (const uint8_t *next = name.next; next < name.end; next++)
        sum += *next;
    return erand48((unsigned short[]){0x330e, (unsigned short)sum, (unsigned short)(sum >> 16)});
}

static void add_name_colour(text_buffer *text, struct palette *palette, struct cursor name)
{
    enum hue hue;
    look_up(palette->options->palette, name, &hue);
    double shade = shade_of(palette, name);
    unsigned channels[3];
    for (size_t i = 0; i < 3; i++)
        channels[i] = hues[hue].least[i] + (unsigned)(hues[hue].range[i] * shade);
    add_rgb(text, channels);
}

static void add_change_colour(text_buffer *text, double change, double greatest)
{
    unsigned pale = change == 0 ? 255 : (unsigned)(210 * (greatest - (change > 0 ? change : -change)) / greatest);
    add_rgb(text, (unsigned[]){change > 0 ? 255 : pale, pale, change < 0 ? 255 : pale});
}

// NULL until it is set.
static const char **kept_colour(struct palette *palette, struct cursor name)
{
    AUTO_FREE char *key = format_string("%.*s", (int)cursor_left(&name), (const char *)name.next);
    uint32_t number = intern_bytes(&palette->names, key, strlen(key) + 1);
    if (number > palette->colours.count)
        vector_push(&palette->colours, NULL);
    return &palette->colours.items[number - 1];
}

void add_frame_colour(text_buffer *text, struct palette *palette, const struct graph_frame *frame,
                      double greatest_change)
{
    struct cursor name = frame->name;
    if (cursor_left(&name) <= 2 && line_starts_with(name, "-") && line_ends_with(name, "-")) {
        text_add(text, cursor_left(&name) == 1 ? "rgb(200,200,200)" : "rgb(160,160,160)");
    } else if (frame->has_change) {
        add_change_colour(text, palette->options->negate ? -frame->change : frame->change, greatest_change);
    } else if (!palette->options->keeps_palette) {
        add_name_colour(text, palette, name);
    } else {
        const char **colour = kept_colour(palette, name);
        size_t start = text->count;
        if (*colour) {
            add_xml(text, *colour);
            return;
        }
        add_name_colour(text, palette, name);
        *colour = arena_copy_string(&palette->arena, text->items + start);
    }
}

// Its lines are NAME->COLOUR.
void palette_open(struct palette *palette, const struct graph_options *options)
{
    *palette = (struct palette){.options = options, .random = random_seeded(clock_now(CLOCK_REALTIME))};
    struct file file;
    if (!options->keeps_palette || !file_open(&file, NULL, MAP_PATH))
        return;
    for (struct cursor rest = cursor_over(file.bytes, false), line; next_piece(&rest, '\n', &line);) {
        const uint8_t *arrow = memrchr(line.next, '>', cursor_left(&line));
        if (arrow && arrow > line.next && arrow[-1] == '-')
            *kept_colour(palette, span_of(line.next, arrow - 1)) =
                arena_copy(&palette->arena, arrow + 1, (size_t)(line.end - arrow - 1));
    }
    file_close(&file);
}

static bool save_map(struct palette *palette, struct error *error)
{
    struct output_file output;
    if (!output_open(&output, MAP_PATH, error))
        return false;
    size_t count = palette->colours.count;
    AUTO_FREE struct cursor *names = allocate(count, sizeof *names);
    for (uint32_t i = 0; i < count; i++)
        names[i] = span_of_text(string_at(&palette->names, i + 1), string_length_at(&palette->names, i + 1) - 1);
    sort_spans(names, count);
    for (size_t i = 0; i < count; i++)
        fprintf(output.stream, "%s->%s\n", (const char *)names[i].next, *kept_colour(palette, names[i]));
    return output_commit(&output, error);
}

void palette_close(struct palette *palette, struct remarks *remarks)
{
    struct error error;
    if (palette->options->keeps_palette && !save_map(palette, &error))
        add_remark(remarks, "%s", error.message);
    string_table_free(&palette->names);
    vector_free(&palette->colours);
    arena_free(&palette->arena);
}
