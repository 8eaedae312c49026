// Writes the names of the kernel, of JIT code and of runtime frames into a trace's folder, since no binary has them.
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

// What goes into one process's map.
struct process_names {
    uint32_t pid;
    struct jit_code *jit; // NULL if it has no named JIT code
    const struct runtime_frames *frames;
    const struct frame_use *uses, *uses_end; // sorted
};

static void write_map_line(FILE *stream, uint64_t start, uint64_t size, const char *name, text_buffer *printable)
{
    text_cut(printable, 0);
    text_add_printable(printable, name);
    fprintf(stream, "%" PRIx64 " %" PRIx64 " %s\n", start, size, text_string(printable));
}

static void write_map(FILE *stream, void *context)
{
    const struct process_names *names = context;
    AUTO_FREE text_buffer printable = {0};
    if (names->jit)
        for_each (function, &names->jit->table.functions)
            write_map_line(stream, function->start, function->size, function->name, &printable);
    for (const struct frame_use *use = names->uses; use != names->uses_end; use++) {
        if (use != names->uses && use[-1].number == use->number)
            continue;
        uint32_t entry = table_find(&names->frames->frames, &use->number);
        const struct runtime_frame *frame = entry == NONE ? NULL : &names->frames->frames.items[entry].frame;
        bool is_named = frame && frame->name && !(frame->flags & RUNTIME_FRAME_UNNAMED);
        AUTO_FREE char *name = format_string(
            is_named ? "%s" : "[%s]",
            frame ? string_at(&names->frames->strings, is_named ? frame->name : frame->runtime) : "unknown");
        write_map_line(stream, runtime_frame_address(use->number), runtime_frame_address(1) - runtime_frame_address(0),
                       name, &printable);
    }
}

static void write_dump(FILE *stream, void *context)
{
    const struct jit_code *jit = context;
    fwrite(jit->dump.bytes.data, 1, jit->dump.bytes.size, stream);
}

static bool write_process_files(struct ctf_trace *trace, struct process_names *names, struct error *error)
{
    struct jit_code *jit = names->jit;
    struct short_text map, dump;
    snprintf(map.text, sizeof map.text, CTF_SYMBOLS "/perf-%u.map", names->pid);
    snprintf(dump.text, sizeof dump.text, CTF_SYMBOLS "/jit-%u.dump", names->pid);
    trace->map_count++;
    // A map cannot say what lay at an address when, so a jitdump goes along for our own reader.
    bool has_only_dump = jit && jit->dump.bytes.size && !jit->map.bytes.size;
    return ctf_trace_add(trace, map.text, write_map, names, error) &&
           (!has_only_dump || ctf_trace_add(trace, dump.text, write_dump, jit, error));
}

static int compare_uses(const void *first, const void *second)
{
    const struct frame_use *a = first, *b = second;
    return a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->number, b->number);
}

bool ctf_write_symbol_files(struct ctf_trace *trace, struct perf_loader *source, frame_uses *uses, struct error *error)
{
    trace->has_kallsyms = kernel_kallsyms(&source->module_map.kernel);
    bool written = !trace->has_kallsyms ||
                   ctf_trace_add(trace, CTF_SYMBOLS "/kallsyms", write_kallsyms, &source->module_map, error);
    AUTO_FREE_TABLE TABLE(struct process_names) processes = {0};
    // A table was only sought for a process that ran code outside of files.
    for_each (jit, &source->module_map.jits)
        if (jit->code->table.functions.count)
            table_entry(&processes, &jit->pid)->jit = jit->code;
    vector_sort(uses, compare_uses);
    for_each (use, uses) {
        struct process_names *names = table_entry(&processes, &use->pid);
        names->frames = &source->recording.header.runtime_frames;
        names->uses = names->uses ? names->uses : use;
        names->uses_end = use + 1;
    }
    for_each (names, &processes)
        written = written && write_process_files(trace, names, error);
    return written;
}
