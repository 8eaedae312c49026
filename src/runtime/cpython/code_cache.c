#include "runtime/cpython/code_cache.h"

#include "runtime/cpython/line_table.h"
#include "runtime/cpython/remote_capture.h"
#include "runtime/perf_map/script_name.h"

// A program that generates code all the time would fill the cache, which then starts afresh.
enum { LARGEST_CACHE = 64 << 20, MOST_CACHED_FRAMES = 1 << 20 };

// A string has one, two or four bytes for each character. A file name's bytes that are not UTF-8 are lone surrogates.
static void add_characters(text_buffer *text, struct bytes characters, size_t width)
{
    enum { FIRST_ESCAPED_BYTE = 0xdc80 };
    for (struct cursor cursor = cursor_over(characters, false); cursor_left(&cursor);) {
        uint32_t code = (uint32_t)read_sized(&cursor, width);
        if (code - FIRST_ESCAPED_BYTE < 128)
            text_append(text, &(char){(char)code}, 1);
        else
            text_add_character(text, code);
    }
}

void cpython_code_cache_add(struct cpython_code_cache *cache, uint32_t pid, struct bytes bytes)
{
    struct cpython_code_record record;
    size_t head_size = offsetof(struct cpython_code_record, line_table);
    struct cursor cursor = cursor_over(bytes, false);
    read_into(&cursor, &record, head_size);
    struct bytes table = read_bytes(&cursor, record.line_table_size);
    struct cpython_frame key = {record.code, 0, record.check};
    if (cursor.failed || table_find(&cache->codes, &key) != NONE)
        return;
    if (cache->size > LARGEST_CACHE)
        cpython_code_cache_free(cache);
    AUTO_FREE text_buffer function = {0}, file = {0}, name = {0};
    add_characters(&function, (struct bytes){record.name, MIN(record.name_size, sizeof record.name)},
                   record.name_width);
    add_characters(&file, (struct bytes){record.file, MIN(record.file_size, sizeof record.file)}, record.file_width);
    bool is_anonymous = ends_with(text_string(&function), ">") && !equal_strings(text_string(&function), "<module>");
    script_name_add(&name, text_string(&function), text_string(&file), is_anonymous ? record.first_line : 0, pid);
    // From 3.13 on, a call of a class has a frame whose only work is to check what __init__ returns.
    bool is_shim = equal_strings(text_string(&name), "__init__ (__init__)");
    *table_entry(&cache->codes, &key) = (struct cached_code){
        .key = key,
        .name = is_shim ? NULL : arena_copy_string(&cache->arena, text_string(&name)),
        .file = arena_copy_string(&cache->arena, text_string(&file)),
        .first_line = record.first_line,
        .line_table = {arena_copy(&cache->arena, table.data, table.size), table.size},
    };
    cache->size += sizeof(struct cached_code) + name.count + file.count + table.size;
}

static const struct cached_code *find_code(struct cpython_code_cache *cache, const struct runtime_process *process,
                                           const struct cpython_target *target, struct cpython_frame frame)
{
    AUTO_FREE byte_buffer record = {0};
    frame.offset = 0;
    if (table_find(&cache->codes, &frame) == NONE && cpython_capture_code(target, &process->memory, frame, &record))
        cpython_code_cache_add(cache, process->pid, bytes_of(&record));
    uint32_t entry = table_find(&cache->codes, &frame);
    return entry == NONE ? NULL : &cache->codes.items[entry];
}

uint64_t cpython_code_cache_name(struct cpython_code_cache *cache, const struct runtime_process *process,
                                 const struct cpython_target *target, struct cpython_frame frame)
{
    uint32_t entry = table_find(&cache->frames, &frame);
    if (entry != NONE)
        return cache->frames.items[entry].address;
    const struct cached_code *code = find_code(cache, process, target, frame);
    if (!code)
        return runtime_frame(process, (struct runtime_name){0});
    uint32_t line = cpython_line_at(target->layout.minor, code->line_table, code->first_line, frame.offset);
    uint64_t address =
        code->name ? runtime_frame(process, (struct runtime_name){code->name, code->file, line, false}) : 0;
    if (cache->frames.count > MOST_CACHED_FRAMES)
        table_free(&cache->frames);
    return table_entry(&cache->frames, &frame)->address = address;
}

void cpython_code_cache_free(struct cpython_code_cache *cache)
{
    table_free(&cache->codes);
    table_free(&cache->frames);
    arena_free(&cache->arena);
    cache->size = 0;
}
