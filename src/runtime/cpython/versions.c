#include "runtime/cpython/versions.h"

#include "base/text.h"

#include <stdio.h>

// From this version on, _PyRuntime begins with _Py_DebugOffsets.
enum { FIRST_PUBLISHING_MINOR = 13 };

// scripts/cpython-layout prints these rows. For a version that publishes its offsets, a row says where each of them
// lies in _Py_DebugOffsets.
static const struct cpython_layout layouts[] = {
    {.minor = 8,
     .interpreters = 32,
     .next_interpreter = 0,
     .next_thread = 8,
     .thread_id = 176,
     .threads = 8,
     .current_frame = 24,
     .previous_frame = 24,
     .code = 32,
     .instruction = 104,
     .name = 112,
     .file = 104,
     .first_line = 40,
     .line_table = 120,
     .type = 8,
     .length = 16,
     .string_state = 32,
     .bytes_data = 32,
     .ascii_data = 48},
    {.minor = 9,
     .interpreters = 32,
     .next_interpreter = 0,
     .next_thread = 8,
     .thread_id = 176,
     .threads = 8,
     .current_frame = 24,
     .previous_frame = 24,
     .code = 32,
     .instruction = 104,
     .name = 112,
     .file = 104,
     .first_line = 40,
     .line_table = 120,
     .type = 8,
     .length = 16,
     .string_state = 32,
     .bytes_data = 32,
     .ascii_data = 48},
    {.minor = 10,
     .interpreters = 32,
     .next_interpreter = 0,
     .next_thread = 8,
     .thread_id = 176,
     .threads = 8,
     .current_frame = 24,
     .previous_frame = 24,
     .code = 32,
     .instruction = 96,
     .name = 112,
     .file = 104,
     .first_line = 40,
     .line_table = 120,
     .type = 8,
     .length = 16,
     .string_state = 32,
     .bytes_data = 32,
     .ascii_data = 48},
    {.minor = 11,
     .interpreters = 40,
     .next_interpreter = 0,
     .next_thread = 8,
     .thread_id = 152,
     .threads = 16,
     .current_frame = 56,
     .previous_frame = 48,
     .code = 32,
     .instruction = 56,
     .owner = 69,
     .name = 128,
     .bytecode = 184,
     .cframe_frame = 8,
     .previous_cframe = 16,
     .file = 112,
     .first_line = 72,
     .line_table = 136,
     .type = 8,
     .length = 16,
     .string_state = 32,
     .bytes_data = 32,
     .ascii_data = 48},
    {.minor = 12,
     .interpreters = 40,
     .next_interpreter = 0,
     .next_thread = 8,
     .thread_id = 136,
     .threads = 72,
     .current_frame = 56,
     .previous_frame = 8,
     .code = 0,
     .instruction = 56,
     .owner = 70,
     .name = 128,
     .bytecode = 192,
     .cframe_frame = 0,
     .previous_cframe = 8,
     .file = 112,
     .first_line = 68,
     .line_table = 136,
     .type = 8,
     .length = 16,
     .string_state = 32,
     .bytes_data = 32,
     .ascii_data = 40},
    {.minor = 13,
     .interpreters = 40,
     .next_interpreter = 64,
     .next_thread = 168,
     .thread_id = 192,
     .threads = 72,
     .current_frame = 184,
     .previous_frame = 232,
     .code = 240,
     .instruction = 248,
     .owner = 264,
     .name = 296,
     .bytecode = 344,
     .file = 280,
     .first_line = 312,
     .line_table = 304,
     .type = 360,
     .length = 552,
     .string_state = 544,
     .bytes_data = 528,
     .ascii_data = 560},
    {.minor = 14,
     .interpreters = 40,
     .next_interpreter = 64,
     .next_thread = 192,
     .thread_id = 216,
     .threads = 72,
     .current_frame = 208,
     .previous_frame = 256,
     .code = 264,
     .instruction = 272,
     .owner = 288,
     .name = 336,
     .bytecode = 384,
     .bytecode_index = 304,
     .bytecode_copies = 392,
     .file = 320,
     .first_line = 352,
     .line_table = 344,
     .type = 408,
     .length = 632,
     .string_state = 624,
     .bytes_data = 608,
     .ascii_data = 640},
    {.minor = 15,
     .interpreters = 40,
     .next_interpreter = 64,
     .next_thread = 192,
     .thread_id = 240,
     .threads = 72,
     .current_frame = 208,
     .previous_frame = 320,
     .code = 328,
     .instruction = 336,
     .owner = 352,
     .name = 400,
     .bytecode = 448,
     .bytecode_index = 368,
     .bytecode_copies = 456,
     .file = 384,
     .first_line = 416,
     .line_table = 408,
     .type = 472,
     .length = 728,
     .string_state = 720,
     .bytes_data = 704,
     .ascii_data = 736},
};

struct elf_symbol cpython_symbol(struct elf *elf, const char *name)
{
    static const uint32_t types[] = {SHT_DYNSYM, SHT_SYMTAB};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct elf_symbol_table table = elf_symbols(elf, types[i]);
        for (size_t j = 0; j < table.count; j++) {
            struct elf_symbol symbol = elf_symbol_at(&table, j);
            const char *found = symbol.section ? string_in(table.strings, symbol.name) : NULL;
            if (found && equal_strings(found, name))
                return symbol;
        }
    }
    return (struct elf_symbol){0};
}

static struct cursor data_at(const struct elf *elf, uint64_t address)
{
    return cursor_over(elf_bytes_at(elf, address), elf->swap);
}

// Py_Version came with 3.11. Each earlier version is known by a function that it added. Returns 0 before 3.8.
static unsigned find_minor(struct elf *elf)
{
    uint64_t version = cpython_symbol(elf, "Py_Version").address;
    struct cursor cursor = data_at(elf, version);
    return version                                         ? read_u64(&cursor) >> 16 & 0xff
           : cpython_symbol(elf, "PyIter_Send").address    ? 10
           : cpython_symbol(elf, "PyCMethod_New").address  ? 9
           : cpython_symbol(elf, "PyConfig_Clear").address ? 8
                                                           : 0;
}

// Replaces each position in _Py_DebugOffsets with the offset that lies there. Returns false if that is not possible.
static bool read_published_offsets(const struct elf *elf, struct cpython_target *target)
{
    struct cursor header = data_at(elf, target->runtime);
    bool is_read = bytes_start_with(read_bytes(&header, 8), "xdebugpy");
    // The table changes until a version's first release candidate.
    enum { RELEASE_CANDIDATE = 0xc };
    is_read &= (read_u64(&header) >> 4 & 0xf) >= RELEASE_CANDIDATE;
    bool is_free_threaded = read_u64(&header);
    if (is_free_threaded && target->layout.minor >= 14)
        target->kind_shift = 8;
    uint16_t fields[sizeof target->layout / sizeof(uint16_t)];
    memcpy(fields, &target->layout, sizeof fields);
    for (size_t i = 1; i < COUNT_OF(fields); i++) {
        struct cursor field = data_at(elf, target->runtime + fields[i]);
        uint64_t offset = fields[i] ? read_u64(&field) : 0;
        is_read &= !field.failed && offset <= UINT16_MAX;
        fields[i] = (uint16_t)offset;
    }
    memcpy(&target->layout, fields, sizeof fields);
    return is_read;
}

static const char *find_layout(struct elf *elf, unsigned minor, struct cpython_target *target)
{
    if (minor < layouts[0].minor || minor - layouts[0].minor >= COUNT_OF(layouts))
        return "only versions 3.8 to 3.15 can be read";
    target->layout = layouts[minor - layouts[0].minor];
    target->kind_shift = 2;
    // Until 3.13, this option puts two more pointers in front of every object.
    if (minor < FIRST_PUBLISHING_MINOR ? cpython_symbol(elf, "_Py_ForgetReference").address
                                       : !read_published_offsets(elf, target))
        return "it is a pre-release, or a build with an unknown layout";
    const struct cpython_layout *layout = &target->layout;
    size_t frame = MAX(MAX(layout->previous_frame, layout->code), MAX(layout->instruction, layout->owner));
    size_t code = MAX(MAX(layout->name, layout->file), MAX(layout->line_table, layout->bytecode_copies));
    frame = MAX(frame, layout->bytecode_index) + sizeof(uint64_t);
    code += sizeof(uint64_t);
    target->frame_size = (uint16_t)frame;
    target->code_size = (uint16_t)code;
    // A string's length, hash and state are read at once.
    bool has_usual_strings = layout->string_state == layout->length + 2 * sizeof(uint64_t);
    return MAX(frame, code) <= CPYTHON_OBJECT_SIZE && has_usual_strings ? NULL : "its layout is not known";
}

bool cpython_identify(struct runtime_binary *binary, struct cpython_target *target)
{
    struct elf *elf = binary->binary->code;
    // A search of the names alone rules out other binaries quickly.
    struct bytes names = elf_symbols(elf, elf_segment(elf, PT_DYNAMIC) ? SHT_DYNSYM : SHT_SYMTAB).strings;
    static const char evaluator[] = "PyEval_EvalFrameEx";
    if (!names.size || !memmem(names.data, names.size, evaluator, sizeof evaluator) ||
        !cpython_symbol(elf, evaluator).address)
        return false;
    unsigned minor = find_minor(elf);
    snprintf(binary->name, sizeof binary->name, minor ? "CPython 3.%u" : "CPython before 3.8", minor);
    target->runtime = cpython_symbol(elf, "_PyRuntime").address;
    target->code_type = cpython_symbol(elf, "PyCode_Type").address;
    binary->problem = find_layout(elf, minor, target);
    if (!binary->problem && !(target->runtime && target->code_type))
        binary->problem = "it does not export _PyRuntime";
    return true;
}
