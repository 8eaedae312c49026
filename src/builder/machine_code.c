#include "builder/machine_code.h"

#include "base/sort.h"
#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/symtab_symbolizer.h"

#include <unistd.h>

// Compilers make nothing near this, so a larger symbol is damaged.
enum { LARGEST_FUNCTION = 16 << 20 };

enum { KCORE_HEADERS_SIZE = 64 << 10, AARCH64_INSTRUCTION_SIZE = 4 };

static bool is_found(const struct machine_code *code, uint64_t address)
{
    return code->blocks.count && address < vector_last(&code->blocks)->end;
}

static void find_in_binary(struct machine_code *code, struct binary *binary, const number_vector *addresses)
{
    code->binary = binary;
    code->machine = binary->code->machine;
    AUTO_FREE number_vector in_file = {0};
    for_each (address, addresses)
        vector_push(&in_file, *address - code->slide);
    vector_sort_by_number(&in_file);
    AUTO_FREE struct code_symbol *ranges = symtab_function_ranges(binary, &in_file);
    for (struct code_symbol *range = ranges; range < ranges + in_file.count; range++) {
        // A symbol without a size may go on past the end that its unwind table gives.
        if (range->start < range->end && is_found(code, range->start) && !is_found(code, range->end - 1))
            range->start = vector_last(&code->blocks)->end;
        // Where all instructions have one size, one can be read without knowing where its function starts.
        if (range->start == range->end && code->machine == EM_AARCH64) {
            range->start = in_file.items[range - ranges] / AARCH64_INSTRUCTION_SIZE * AARCH64_INSTRUCTION_SIZE;
            range->end = range->start + AARCH64_INSTRUCTION_SIZE;
        }
        struct bytes bytes = elf_bytes_at(binary->code, range->start);
        if (bytes.size && range->start < range->end && range->end - range->start <= LARGEST_FUNCTION &&
            !is_found(code, range->start))
            vector_push(&code->blocks, (struct code_block){range->start, range->end, .bytes = bytes});
    }
}

static void find_in_jitdump(struct machine_code *code, const struct jit_table *table, const number_vector *addresses)
{
    code->jit = table;
    code->machine = table->machine;
    for_each (function, &table->functions) {
        uint64_t start = function->position, end = start + function->code.size;
        size_t first = count_below(addresses->items, addresses->count, sizeof start, start);
        if (first < addresses->count && addresses->items[first] < end)
            vector_push(&code->blocks, (struct code_block){start, end, function->code, function});
    }
}

// /proc/kcore cannot be mapped.
static struct bytes read_at(struct machine_code *code, int kcore, uint64_t offset, size_t size)
{
    uint8_t *data = arena_allocate(&code->arena, size);
    ssize_t count = pread(kcore, data, size, (off_t)offset);
    return (struct bytes){data, (size_t)MAX(count, 0)};
}

static struct bytes read_memory(struct machine_code *code, int kcore, const struct elf *headers, uint64_t start,
                                uint64_t end)
{
    for (size_t i = 0; i < headers->segment_count; i++) {
        const struct elf_segment *segment = &headers->segments[i];
        uint64_t within = start - segment->address;
        if (segment->type == PT_LOAD && within < segment->file_size)
            return read_at(code, kcore, segment->offset + within, MIN(end - start, segment->file_size - within));
    }
    return (struct bytes){0};
}

static void find_in_kcore(struct machine_code *code, const struct module *module, const number_vector *addresses)
{
    AUTO_CLOSE int kcore = kernel_open_kcore(module->kernel, &code->kallsyms);
    struct elf *headers = kcore < 0 ? NULL : elf_peek(read_at(code, kcore, 0, KCORE_HEADERS_SIZE), 0);
    if (!headers)
        return;
    const struct binary_identity *identity = &module->binary->identity;
    bool is_module = identity->kind == BINARY_KERNEL_MODULE;
    AUTO_FREE char *owner = is_module ? kernel_module_name(identity->path) : copy_string("");
    code->machine = headers->machine;
    code->slide = is_module ? RELOCATABLE_BASE - identity->start : 0;
    for_each (sampled, addresses) {
        uint64_t address = *sampled - code->slide, end;
        const struct kernel_symbol *function =
            is_found(code, address) ? NULL : kallsyms_function_at(code->kallsyms, address, &end);
        // Another module may have been loaded in the place of the recorded one.
        if (!function || !equal_strings(function->module, owner))
            continue;
        struct bytes bytes = read_memory(code, kcore, headers, function->address, end);
        if (bytes.size)
            vector_push(&code->blocks, (struct code_block){function->address, end, .bytes = bytes});
    }
    elf_close(headers);
}

// vmlinux comes first, because it has the lines. A module's file is of no use, as its calls are not yet relocated.
static struct machine_code find_in_kernel(const struct module *module, const number_vector *addresses)
{
    struct machine_code code = {0};
    if (module->binary->identity.kind == BINARY_KERNEL && kernel_image_slide(module->kernel, &code.slide))
        find_in_binary(&code, module->binary, addresses);
    if (code.blocks.count)
        return code;
    code = (struct machine_code){0};
    find_in_kcore(&code, module, addresses);
    return code;
}

struct machine_code machine_code_find(const struct module *module, const number_vector *addresses)
{
    struct machine_code code = {0};
    if (module->kernel)
        code = find_in_kernel(module, addresses);
    else if (module->jit)
        find_in_jitdump(&code, module->jit, addresses);
    else if (module->binary && binary_code(module->binary))
        find_in_binary(&code, module->binary, addresses);
    return code;
}

const char *machine_code_name_at(struct machine_code *code, const struct code_block *from, uint64_t address)
{
    if (code->kallsyms) {
        const struct kernel_symbol *symbol = kallsyms_function_at(code->kallsyms, address, &(uint64_t){0});
        return symbol ? arena_copy(&code->arena, symbol->name, symbol->name_length) : NULL;
    }
    // A call within the block has a position for its target. Addresses are reused, so others go by the caller's time.
    uint32_t callee = jit_table_find(code->jit, jit_table_version_at(code->jit, from->jit->time), address);
    const struct jit_function *function = address >= from->start && address < from->end ? from->jit
                                          : callee != NONE ? &code->jit->functions.items[callee]
                                                           : NULL;
    if (!function)
        return NULL;
    AUTO_FREE text_buffer name = {0};
    demangle_jit_name(function->name, &name);
    return arena_copy_string(&code->arena, text_string(&name));
}

void machine_code_free(struct machine_code *code)
{
    vector_free(&code->blocks);
    arena_free(&code->arena);
}
