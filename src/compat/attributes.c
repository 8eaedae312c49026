#include "compat/attributes.h"

#include "compat/script_input.h"

static const char *const keys[ATTRIBUTE_COUNT] = {
    [ATTRIBUTE_HREF] = "href=",   [ATTRIBUTE_TARGET] = "target=", [ATTRIBUTE_LINK_EXTRA] = "a_extra=",
    [ATTRIBUTE_ID] = "id=",       [ATTRIBUTE_CLASS] = "class=",   [ATTRIBUTE_GROUP_EXTRA] = "g_extra=",
    [ATTRIBUTE_TITLE] = "title=",
};

static void read_line(struct attributes *attributes, struct cursor line)
{
    struct cursor field;
    if (!next_piece(&line, '\t', &field))
        return;
    uint32_t name = intern_bytes(&attributes->names, field.next, cursor_left(&field));
    while (attributes->list.count <= name)
        vector_push(&attributes->list, (struct attribute_values){0});
    while (next_piece(&line, '\t', &field))
        for (size_t key = 0; key < ATTRIBUTE_COUNT; key++)
            if (line_starts_with(field, keys[key]))
                attributes->list.items[name].values[key] = arena_copy(
                    &attributes->names.arena, field.next + strlen(keys[key]), cursor_left(&field) - strlen(keys[key]));
}

bool attributes_read(struct attributes *attributes, const char *path, struct error *error)
{
    struct remarks problems = {0};
    struct script_input input = script_input_of(&(string_vector){&path, 1, 1}, &problems);
    struct file file;
    script_input_load(&input, &file);
    for (struct cursor rest = cursor_over(file.bytes, false), line; next_piece(&rest, '\n', &line);)
        read_line(attributes, line);
    file_close(&file);
    bool readable = !problems.warnings.count || fail(error, "--nameattr %s", problems.warnings.items[0]);
    remarks_free(&problems);
    return readable;
}

struct attribute_values attributes_of(struct attributes *attributes, struct cursor name)
{
    uint32_t number = attributes->list.count ? intern_bytes(&attributes->names, name.next, cursor_left(&name)) : 0;
    return number < attributes->list.count ? attributes->list.items[number] : (struct attribute_values){0};
}

void attributes_free(struct attributes *attributes)
{
    string_table_free(&attributes->names);
    vector_free(&attributes->list);
}
