#include "runtime/runtime.h"

uint64_t runtime_frame(const struct runtime_process *process, struct runtime_name name)
{
    const struct runtime_binary *binary = process->binary;
    struct string_table *strings = &process->namer->strings;
    struct runtime_frame frame = {
        .name = intern_string(strings, name.function),
        .file = intern_string(strings, name.file),
        .line = name.line,
        .runtime = intern_string(strings, binary->name),
        .plumbing = binary->type->has_plumbing ? intern_string(strings, binary->binary->identity.path) : 0,
        .flags = (name.is_inlined ? RUNTIME_FRAME_INLINED : 0U) | (name.function ? 0U : RUNTIME_FRAME_UNNAMED),
    };
    return runtime_frame_address(table_intern(&process->namer->frames, &frame));
}
