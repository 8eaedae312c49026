#include "formats/firefox/symbol_api.h"

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "builder/disassembly.h"
#include "formats/firefox/native_address.h"
#include "object/breakpad_id.h"
#include "render/sources.h"
#include "symbols/binary.h"

#include <inttypes.h>
#include <strings.h>

struct api_request {
    struct arena arena;
    struct json_object members;
    const char *debug_name, *debug_id, *name, *code_id; // "" if absent
};

typedef bool answer_function(struct symbol_api *api, struct api_request *request, struct json *json,
                             struct error *error);

void symbol_api_init(struct symbol_api *api)
{
    AUTO_FREE struct amount *amounts = find_sampled_frames(api->profile);
    for (uint32_t frame = 0; frame < api->profile->frames.count; frame++)
        if (amounts[frame].count && api->profile->frames.items[frame].module != NONE)
            vector_push(&api->frames, frame);
    api->functions = list_functions(api->profile);
}

void symbol_api_free(struct symbol_api *api)
{
    vector_free(&api->frames);
    free(api->functions);
}

static const char *text_member(struct api_request *request, const char *key)
{
    AUTO_FREE text_buffer text = {0};
    return arena_copy_string(&request->arena, json_text_of(json_get(&request->members, key), &text));
}

static bool read_hexadecimal(struct api_request *request, const char *key, uint64_t *number, struct error *error)
{
    const char *text = text_member(request, key);
    size_t digits = starts_with(text, "0x") ? strspn(text + 2, "0123456789abcdefABCDEF") : 0;
    if (!digits || digits > 8 || text[2 + digits])
        return fail(error, "%s must be a string of 0x and up to 8 hexadecimal digits", key);
    *number = strtoull(text, NULL, 16);
    return true;
}

// The profiler has a name as the JSON writer spelled it.
static bool is_spelled(const struct profile *profile, uint32_t string, const char *spelling)
{
    AUTO_FREE text_buffer printable = {0};
    text_add_printable(&printable, profile_text(profile, string));
    return string && equal_strings(text_string(&printable), spelling);
}

// Returns for each module whether the request means it, as an array to free(). Without build ids there may be several.
static bool *mark_modules(const struct profile *profile, const struct api_request *request)
{
    bool *is_meant = allocate(profile->modules.count, sizeof *is_meant);
    for_each (module, &profile->modules) {
        const char *code_id = profile_text(profile, module->key.build_id);
        struct build_id id = parse_build_id(code_id);
        is_meant[module - profile->modules.items] =
            *request->debug_id ? is_spelled(profile, module->name, request->debug_name) &&
                                     strcasecmp(request->debug_id, breakpad_id_of(&id).text) == 0
                               : is_spelled(profile, module->name, request->name) && *code_id &&
                                     strcasecmp(request->code_id, code_id) == 0;
    }
    return is_meant;
}

// Returns the profile's string for the file if a frame at the address has it, or else 0.
static uint32_t find_file(const struct symbol_api *api, const bool *is_meant, uint64_t offset, const char *file)
{
    const struct profile *profile = api->profile;
    for_each (number, &api->frames) {
        const struct frame *frame = &profile->frames.items[*number];
        if (!is_meant[frame->module] || native_address_of(profile, frame).offset != offset)
            continue;
        if (is_spelled(profile, frame->file, file))
            return frame->file;
        // The profiler takes any frame of a function as the proof for the function's file.
        if (is_spelled(profile, api->functions[frame->name].file, file))
            return api->functions[frame->name].file;
    }
    return 0;
}

static bool answer_source(struct symbol_api *api, struct api_request *request, struct json *json, struct error *error)
{
    struct profile *profile = api->profile;
    uint64_t offset;
    if (!read_hexadecimal(request, "moduleOffset", &offset, error))
        return false;
    AUTO_FREE bool *is_meant = mark_modules(profile, request);
    uint32_t file = find_file(api, is_meant, offset, text_member(request, "file"));
    if (!file)
        return fail(error, "the profile has no such file at that address of that library");
    const char *path = profile_text(profile, file);
    AUTO_FREE text_buffer text = {0};
    bool is_changed;
    if (!source_read_whole(&text, &is_changed, profile, path, api->source_folders, api->options->search.symfs))
        return fail(error, "%s was not found, or is not text. --source-dir DIR looks in another place", path);
    if (is_changed)
        profile_note(profile, NOTE_WARNING,
                     "%s changed after the recording, so the text beside a figure may be another line's", path);
    json_raw(json, "\"symbolsLastModified\":null,\"sourceLastModified\":null");
    json_string(json_key(json, "file"), path);
    json_lines(json_key(json, "source"), text_string(&text));
    return true;
}

// Returns a frame of the function that holds the offset, or NULL.
static const struct frame *find_function(const struct symbol_api *api, const bool *is_meant, uint64_t offset)
{
    const struct frame *found = NULL;
    struct native_address best = {0};
    for_each (number, &api->frames) {
        const struct frame *frame = &api->profile->frames.items[*number];
        if (!is_meant[frame->module] || !api->profile->modules.items[frame->module].binary)
            continue;
        struct native_address place = native_address_of(api->profile, frame);
        // Symbols may nest, and one without a size ends behind the last of its addresses.
        bool is_better =
            !found || place.start > best.start || (place.start == best.start && place.offset > best.offset);
        if (offset - place.start < place.size && is_better) {
            found = frame;
            best = place;
        }
    }
    return found;
}

// The server may run for hours, and a mapping shows what is written over its file in that time.
static bool is_overwritten(const struct elf *elf)
{
    const struct stat *before = elf ? &elf->file.status : NULL;
    struct stat now;
    return before && stat(elf->path, &now) == 0 && is_same_file(&now, before) &&
           (now.st_size != before->st_size || memcmp(&now.st_mtim, &before->st_mtim, sizeof now.st_mtim) != 0);
}

static void write_hexadecimal(struct json *json, const char *key, uint64_t number)
{
    struct short_text text;
    snprintf(text.text, sizeof text.text, "0x%" PRIx64, number);
    json_string(json_key(json, key), text.text);
}

static bool answer_assembly(struct symbol_api *api, struct api_request *request, struct json *json, struct error *error)
{
    struct profile *profile = api->profile;
    uint64_t offset, size;
    if (!read_hexadecimal(request, "startAddress", &offset, error) || !read_hexadecimal(request, "size", &size, error))
        return false;
    AUTO_FREE bool *is_meant = mark_modules(profile, request);
    const struct frame *found = find_function(api, is_meant, offset);
    if (!found)
        return fail(error, "the profile has no function with code at that address of that library");
    struct frame frame = *found; // The listing's frames will move the profile's.
    const struct module *module = &profile->modules.items[frame.module];
    const char *path = profile_text(profile, module->key.path);
    if (is_overwritten(module->binary->code) || is_overwritten(module->binary->debug))
        return fail(error, "%s or its debug file has been overwritten. Start `perflame view --firefox` again", path);
    CLEANUP(listing_free) struct listing listing = {0};
    if (!disassemble(&listing, profile, frame.module, &(number_vector){&frame.address, 1, 1}, api->options, error))
        return false;
    if (!listing.instructions.items->text)
        return fail(error, "the code of %s cannot be decoded", path);
    uint64_t start = module->base_address + offset, end = start;
    bool takes_rest = json_number_of(json_get(&request->members, "continueUntilFunctionEnd")) == 1;
    uint16_t machine = module->binary->code->machine;
    write_hexadecimal(json, "startAddress", offset);
    json_string(json_key(json, "arch"), machine == EM_AARCH64 ? "aarch64" : machine == EM_386 ? "i686" : "x86_64");
    json_string(json_key(json, "syntax"), machine == EM_AARCH64 ? "ARM" : "AT&T");
    json_open(json_key(json, "instructions"), '[');
    for_each (instruction, &listing.instructions) {
        if (instruction->address < start || (!takes_rest && instruction->address - start >= size))
            continue;
        json_open(json, '[');
        json_number(json, instruction->address - start);
        json_string(json, profile_text(profile, instruction->text));
        json_close(json, ']');
        end = instruction->address + instruction->size;
    }
    json_close(json, ']');
    write_hexadecimal(json, "size", end - start);
    return true;
}

static void respond(struct symbol_api *api, answer_function *answer, struct bytes text, FILE *stream)
{
    struct json *json = &(struct json){.stream = stream};
    struct api_request request = {0};
    struct cursor value;
    struct error error;
    const char *fault = json_parse(cursor_over(text, false), &value);
    json_open(json, '{');
    if (fault) {
        error_set(&error, "the request is not JSON: %s", fault);
    } else {
        request.members = json_object_of(value, &request.arena);
        request.debug_name = text_member(&request, "debugName");
        request.debug_id = text_member(&request, "debugId");
        request.name = text_member(&request, "name");
        request.code_id = text_member(&request, "codeId");
    }
    if (fault || !answer(api, &request, json, &error))
        json_string(json_key(json, "error"), error.message);
    json_close(json, '}');
    json_end(json);
    arena_free(&request.arena);
}

void symbol_api_source(struct symbol_api *api, struct bytes request, FILE *stream)
{
    respond(api, answer_source, request, stream);
}

void symbol_api_assembly(struct symbol_api *api, struct bytes request, FILE *stream)
{
    respond(api, answer_assembly, request, stream);
}
