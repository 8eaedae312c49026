// Writes the kernel's and the JIT compilers' names into a trace's folder, since no binary has them.
#include "formats/ctf/events.h"

#include "formats/ctf/layout.h"

#include <inttypes.h>

enum { PAGE_SIZE_MASK = 4095 };

struct module_move {
    uint32_t name;
    uint64_t recorded, listed; // where its code starts
};

// A table from another boot has the kernel and each module somewhere else.
static void write_kallsyms(FILE *stream, void *context)
{
    struct module_map *module_map = context;
    const struct kallsyms_source *source = kernel_kallsyms(&module_map->kernel);
    CLEANUP(string_table_free) struct string_table names = {0};
    AUTO_FREE_TABLE TABLE(struct module_move) moves = {0};
    for_each (binary, &module_map->binaries) {
        if ((*binary)->identity.kind != BINARY_KERNEL_MODULE)
            continue;
        AUTO_FREE char *name = kernel_module_name((*binary)->identity.path);
        uint32_t number = intern_string(&names, name);
        *table_entry(&moves, &number) = (struct module_move){number, (*binary)->identity.start, UINT64_MAX};
    }
    for_each (symbol, &source->table.symbols) {
        uint32_t move = *symbol->module ? table_find(&moves, &(uint32_t){intern_string(&names, symbol->module)}) : NONE;
        if (move != NONE && (symbol->type | 0x20) == 't')
            moves.items[move].listed = MIN(moves.items[move].listed, symbol->address & ~(uint64_t)PAGE_SIZE_MASK);
    }
    for_each (symbol, &source->table.symbols) {
        uint64_t address = symbol->address + source->slide;
        if (*symbol->module && source->slide) {
            uint32_t move = table_find(&moves, &(uint32_t){intern_string(&names, symbol->module)});
            if (move == NONE || symbol->address < moves.items[move].listed)
                continue;
            address = symbol->address - moves.items[move].listed + moves.items[move].recorded;
        }
        fprintf(stream, *symbol->module ? "%016" PRIx64 " %c %.*s\t[%s]\n" : "%016" PRIx64 " %c %.*s%s\n", address,
                symbol->type, (int)symbol->name_length, symbol->name, symbol->module);
    }
}

static void write_map(FILE *stream, void *context)
{
    const struct jit_code *jit = context;
    AUTO_FREE text_buffer name = {0};
    for_each (function, &jit->table.functions) {
        text_cut(&name, 0);
        text_add_printable(&name, function->name);
        fprintf(stream, "%" PRIx64 " %" PRIx64 " %s\n", function->start, function->size, text_string(&name));
    }
}

static void write_dump(FILE *stream, void *context)
{
    const struct jit_code *jit = context;
    fwrite(jit->dump.bytes.data, 1, jit->dump.bytes.size, stream);
}

static bool write_jit_files(struct ctf_trace *trace, struct jit_code *jit, struct error *error)
{
    struct short_text map, dump;
    snprintf(map.text, sizeof map.text, CTF_SYMBOLS "/perf-%u.map", jit->pid);
    snprintf(dump.text, sizeof dump.text, CTF_SYMBOLS "/jit-%u.dump", jit->pid);
    trace->map_count++;
    // A map cannot say what lay at an address when, so a jitdump goes along for our own reader.
    bool has_only_dump = jit->dump.bytes.size && !jit->map.bytes.size;
    return ctf_trace_add(trace, map.text, write_map, jit, error) &&
           (!has_only_dump || ctf_trace_add(trace, dump.text, write_dump, jit, error));
}

bool ctf_write_symbol_files(struct ctf_trace *trace, struct perf_loader *source, struct error *error)
{
    trace->has_kallsyms = kernel_kallsyms(&source->module_map.kernel);
    bool written = !trace->has_kallsyms ||
                   ctf_trace_add(trace, CTF_SYMBOLS "/kallsyms", write_kallsyms, &source->module_map, error);
    // A table was only sought for a process that ran code outside of files.
    for_each (jit, &source->module_map.jits)
        written = written && (!jit->code->table.functions.count || write_jit_files(trace, jit->code, error));
    return written;
}
