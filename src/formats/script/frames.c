// Turns a frame's line into a frame that is named as it would be from perf.data.
#include "formats/script/read.h"
#include "symbols/demangle.h"
#include "unwind/entry.h"

#include <inttypes.h>

// The lines of JIT code seldom recur, and memory must not follow their number.
enum { MOST_CACHED_LINES = 1 << 17 };

static enum frame_kind kind_of(const char *path, uint64_t address)
{
    const char *file = base_name(path);
    if ((starts_with(file, "perf-") && ends_with(file, ".map")) || starts_with(file, "jitted-") ||
        is_runtime_module_name(path))
        return FRAME_JIT;
    bool is_high = address >= UINT64_C(0xffff000000000000) && !equal_strings(path, "[vsyscall]");
    return is_high || starts_with(file, "[kernel.") || starts_with(file, "vmlinux") || ends_with(file, ".ko") ||
                   strstr(file, ".ko.")
               ? FRAME_KERNEL
               : FRAME_USER;
}

static struct frame place_frame(struct profile *profile, const struct script_frame *parsed)
{
    struct cursor text = parsed->module;
    text.end -= line_ends_with(text, " (deleted)") ? strlen(" (deleted)") : 0;
    struct module_key key = {.path = intern_cursor(profile, text)};
    const char *path = profile_text(profile, key.path);
    if (equal_strings(path, "[unknown]"))
        return (struct frame){.module = NONE};
    struct frame frame = {.module = NONE, .kind = (uint8_t)kind_of(path, parsed->address)};
    if (key.path) {
        frame.module = table_intern(&profile->modules, &key);
        struct module *module = &profile->modules.items[frame.module];
        module->name = profile_string(profile, base_name(path));
        module->is_runtime = is_runtime_module_name(path);
        module->kind = MAX(module->kind, (enum frame_kind)frame.kind);
    }
    return frame;
}

// Leaves the name in `cache->name`.
static void name_frame(struct script_cache *cache, struct profile *profile, const struct script_frame *parsed,
                       struct frame *frame)
{
    struct module *module = frame->module == NONE ? NULL : &profile->modules.items[frame->module];
    text_cut(&cache->symbol, 0);
    text_append(&cache->symbol, (const char *)parsed->symbol.next, cursor_left(&parsed->symbol));
    const char *symbol = cache->symbol.items;
    frame->unnamed = !*symbol || is_placeholder_name(symbol);
    if (*symbol && !equal_strings(symbol, "[unknown]")) {
        demangle_printed_name(symbol, &cache->name);
        if (module)
            module->has_symbols |= !frame->unnamed;
        if (frame->kind == FRAME_JIT || strpbrk(cache->name.items, " /"))
            return;
        // This takes off symbol versions and LLVM's unique suffixes.
        text_cut(&cache->symbol, 0);
        text_add(&cache->symbol, cache->name.items);
        text_cut(&cache->name, 0);
        demangle(cache->symbol.items, &cache->name);
        return;
    }
    const char *place = module ? profile_text(profile, module->name) : "[unknown]";
    text_cut(&cache->name, 0);
    if (!*symbol && !cursor_left(&parsed->module))
        text_format(&cache->name, "[0x%" PRIx64 "]", parsed->address);
    else
        text_format(&cache->name, *place == '[' ? "%s" : "[%s]", place);
}

// A text does not say where a stack broke, so all that can be told is that it got to a known entry.
static enum stack_end end_at(const char *name)
{
    static const char *const entries[] = {
        "_start",
        "clone",
        "clone3",
        "__clone",
        "__clone3",
        "ret_from_fork",
        "ret_from_fork_asm",
        "start_kernel",
        "start_secondary",
        "common_startup_64",
        "secondary_startup_64",
        "secondary_startup_64_no_verify",
    };
    if (equal_strings(name, TRUNCATED_NAME))
        return STACK_BROKEN_UNWIND;
    return is_start_routine(name) || is_one_of(name, entries, COUNT_OF(entries)) ? STACK_COMPLETE : STACK_UNVERIFIED;
}

static struct script_location parse_location(struct script_cache *cache, struct profile *profile, struct cursor line,
                                             bool addresses)
{
    struct script_frame parsed;
    if (!parse_script_frame(line, &parsed))
        return (struct script_location){.frame = NONE};
    struct frame frame = place_frame(profile, &parsed);
    name_frame(cache, profile, &parsed, &frame);
    const char *name = cache->name.items;
    frame.name = profile_string(profile, name);
    frame.address = addresses ? parsed.address : 0;
    return (struct script_location){
        .address = parsed.address,
        .frame = is_marker_name(name) ? profile_marker(profile, name) : table_intern(&profile->frames, &frame),
        .inlined = parsed.inlined,
        .has_module = parsed.inlined || cursor_left(&parsed.module),
        .end = (uint8_t)end_at(name),
    };
}

struct script_location script_location_of_line(struct script_cache *cache, struct profile *profile, struct cursor line,
                                               bool addresses)
{
    if (cache->locations.count == MOST_CACHED_LINES) {
        string_table_free(&cache->lines);
        cache->locations.count = 0;
    }
    uint32_t number = intern_bytes(&cache->lines, line.next, cursor_left(&line));
    if (number > cache->locations.count)
        vector_push(&cache->locations, parse_location(cache, profile, line, addresses));
    return cache->locations.items[number - 1];
}

void script_cache_free(struct script_cache *cache)
{
    string_table_free(&cache->lines);
    vector_free(&cache->locations);
    vector_free(&cache->symbol);
    vector_free(&cache->name);
}
