#include "runtime/hotspot/layout.h"

#include "base/text.h"

// The tables have about a thousand entries.
enum { MOST_ENTRIES = 8192 };

struct wanted {
    const char *type, *field; // Without a field, the type's size is wanted.
    size_t member;
    bool is_optional;
};

#define ALWAYS(type, field, member)                                                                                    \
    {                                                                                                                  \
        type, field, offsetof(struct hotspot_layout, member), false                                                    \
    }
#define SOMETIMES(type, field, member)                                                                                 \
    {                                                                                                                  \
        type, field, offsetof(struct hotspot_layout, member), true                                                     \
    }

// A member that has moved or changed its name has several rows.
static const struct wanted wanted[] = {
    ALWAYS("CodeCache", "_heaps", statics.heaps),
    ALWAYS("Universe", "_collectedHeap", statics.heap),
    ALWAYS("StubRoutines", "_call_stub_return_address", statics.call_stub_return),
    ALWAYS("AbstractInterpreter", "_code", statics.interpreter),
    ALWAYS("JVMFlag", "flags", statics.flags),
    ALWAYS("JVMFlag", "numFlags", statics.flag_count),
    ALWAYS("GenericGrowableArray", "_len", array.length),
    ALWAYS("GrowableArrayBase", "_len", array.length),
    ALWAYS("GrowableArray<int>", "_data", array.data),
    ALWAYS("VirtualSpace", "_low_boundary", space.low_boundary),
    ALWAYS("VirtualSpace", "_high_boundary", space.high_boundary),
    ALWAYS("CodeHeap", "_memory", code_heap.memory),
    ALWAYS("CodeHeap", "_segmap", code_heap.segment_map),
    ALWAYS("CodeHeap", "_log2_segment_size", code_heap.segment_shift),
    ALWAYS("HeapBlock::Header", "_used", heap_block.used),
    ALWAYS("HeapBlock", NULL, heap_block.size),
    ALWAYS("CodeBlob", "_name", blob.name),
    ALWAYS("CodeBlob", "_size", blob.size),
    ALWAYS("CodeBlob", "_frame_size", blob.frame_size),
    ALWAYS("CodeBlob", "_frame_complete_offset", blob.frame_complete),
    ALWAYS("CodeBlob", "_data_offset", blob.data_offset),
    SOMETIMES("CodeBlob", "_code_begin", blob.code_begin),
    SOMETIMES("CodeBlob", "_code_offset", blob.code_offset),
    SOMETIMES("CodeBlob", "_mutable_data", blob.mutable_data),
    SOMETIMES("CodeBlob", "_mutable_data_size", blob.mutable_size),
    SOMETIMES("CodeBlob", "_relocation_size", blob.relocation_size),
    ALWAYS("CompiledMethod", "_method", nmethod.method),
    ALWAYS("nmethod", "_method", nmethod.method),
    ALWAYS("nmethod", "_compile_id", nmethod.compile_id),
    ALWAYS("nmethod", "_orig_pc_offset", nmethod.original_pc),
    ALWAYS("nmethod", "_stub_offset", nmethod.stub_offset),
    ALWAYS("nmethod", "_exception_offset", nmethod.exception_offset),
    SOMETIMES("nmethod", "_metadata_offset", nmethod.metadata_offset),
    ALWAYS("nmethod", "_scopes_pcs_offset", nmethod.pcs_offset),
    ALWAYS("CompiledMethod", "_deopt_handler_begin", nmethod.deopt_handler),
    ALWAYS("nmethod", "_deopt_handler_offset", nmethod.deopt_handler),
    ALWAYS("CompiledMethod", "_deopt_mh_handler_begin", nmethod.deopt_method_handle_handler),
    ALWAYS("nmethod", "_deopt_mh_handler_offset", nmethod.deopt_method_handle_handler),
    SOMETIMES("CompiledMethod", "_scopes_data_begin", nmethod.scopes_begin),
    SOMETIMES("nmethod", "_dependencies_offset", nmethod.dependencies_offset),
    SOMETIMES("nmethod", "_immutable_data", nmethod.immutable_data),
    SOMETIMES("nmethod", "_immutable_data_size", nmethod.immutable_size),
    SOMETIMES("nmethod", "_scopes_data_offset", nmethod.scopes_offset),
    ALWAYS("PcDesc", "_pc_offset", pc_descriptor.pc_offset),
    ALWAYS("PcDesc", "_scope_decode_offset", pc_descriptor.scope_offset),
    ALWAYS("PcDesc", NULL, pc_descriptor.size),
    ALWAYS("StubQueue", "_stub_buffer", stub_queue.buffer),
    ALWAYS("StubQueue", "_queue_end", stub_queue.end),
    ALWAYS("InterpreterCodelet", "_size", codelet.size),
    ALWAYS("InterpreterCodelet", "_description", codelet.description),
    ALWAYS("Method", "_constMethod", method.const_method),
    ALWAYS("ConstMethod", "_constants", const_method.constants),
    ALWAYS("ConstMethod", "_flags", const_method.flags),
    ALWAYS("ConstMethod", "_flags._flags", const_method.flags),
    ALWAYS("ConstMethod", "_code_size", const_method.code_size),
    ALWAYS("ConstMethod", "_name_index", const_method.name_index),
    ALWAYS("ConstMethod", "_constMethod_size", const_method.total_size),
    ALWAYS("ConstMethod", NULL, const_method.size),
    ALWAYS("ConstantPool", "_pool_holder", constant_pool.holder),
    ALWAYS("ConstantPool", "_cache", constant_pool.cache),
    SOMETIMES("ConstantPool", "_source_file_name_index", constant_pool.source_file_index),
    ALWAYS("ConstantPool", NULL, constant_pool.size),
    ALWAYS("Klass", "_name", klass.name),
    SOMETIMES("InstanceKlass", "_source_file_name_index", klass.source_file_index),
    ALWAYS("Symbol", "_length", symbol.length),
    SOMETIMES("Symbol", "_length_and_refcount", symbol.length_and_count),
    ALWAYS("Symbol", "_body", symbol.body),
    ALWAYS("CollectedHeap", "_total_collections", heap.collections),
    ALWAYS("JVMFlag", "_name", flag.name),
    ALWAYS("JVMFlag", "_addr", flag.address),
    ALWAYS("JVMFlag", NULL, flag.size),
};

// The VM's description of itself goes on with "for linux-amd64 JRE (17.0.15+6)". JDK 8 calls itself 1.8.
static unsigned find_version(struct elf *elf)
{
    static const char mark[] = " JRE (";
    struct bytes constants = elf_named_data(elf, ".rodata");
    for (const uint8_t *found;
         constants.size && (found = memmem(constants.data, constants.size, mark, strlen(mark)));) {
        size_t offset = (size_t)(found - constants.data) + strlen(mark);
        constants = bytes_slice(constants, offset, constants.size - offset);
        const char *text = string_in(constants, 0);
        unsigned long version = text ? strtoul(text + (starts_with(text, "1.") ? 2 : 0), NULL, 10) : 0;
        if (version && version < UINT16_MAX)
            return (unsigned)version;
    }
    return 0;
}

static uint64_t exported(struct elf *elf, const char *name)
{
    return elf_symbol_address(elf, SHT_DYNSYM, name);
}

bool hotspot_binary_read(struct elf *elf, struct hotspot_binary *binary)
{
    uint64_t structs = exported(elf, "gHotSpotVMStructs");
    if (!structs)
        return false;
    *binary = (struct hotspot_binary){
        .version = find_version(elf),
        .stub_list = elf_symbol_address(elf, SHT_SYMTAB, "_ZN12StubCodeDesc5_listE"),
        .structs =
            {
                .entries = structs,
                .stride = exported(elf, "gHotSpotVMStructEntryArrayStride"),
                .type_name = exported(elf, "gHotSpotVMStructEntryTypeNameOffset"),
                .name = exported(elf, "gHotSpotVMStructEntryFieldNameOffset"),
                .value = exported(elf, "gHotSpotVMStructEntryOffsetOffset"),
                .address = exported(elf, "gHotSpotVMStructEntryAddressOffset"),
            },
        .types =
            {
                .entries = exported(elf, "gHotSpotVMTypes"),
                .stride = exported(elf, "gHotSpotVMTypeEntryArrayStride"),
                .type_name = exported(elf, "gHotSpotVMTypeEntryTypeNameOffset"),
                .value = exported(elf, "gHotSpotVMTypeEntrySizeOffset"),
            },
    };
    return true;
}

const char *hotspot_constant(const struct runtime_process *process, uint64_t address)
{
    return string_in(elf_bytes_at(process->binary->binary->code, address - process->bias), 0);
}

static uint64_t *member_of(struct hotspot_layout *layout, const struct wanted *row)
{
    return (uint64_t *)((char *)layout + row->member);
}

static void read_table(const struct runtime_process *process, const struct exported_table *table,
                       struct hotspot_layout *layout)
{
    const struct remote *memory = &process->memory;
    uint64_t entry = remote_word(memory, process->bias + table->entries);
    uint64_t stride = remote_word(memory, process->bias + table->stride);
    uint64_t type_name = remote_word(memory, process->bias + table->type_name);
    uint64_t name = remote_word(memory, process->bias + table->name);
    uint64_t value = remote_word(memory, process->bias + table->value);
    uint64_t address = remote_word(memory, process->bias + table->address);
    for (size_t count = 0; count < MOST_ENTRIES; count++, entry += stride) {
        const char *type = hotspot_constant(process, remote_word(memory, entry + type_name));
        const char *field = table->name ? hotspot_constant(process, remote_word(memory, entry + name)) : "";
        if (!type || !field)
            return;
        for (const struct wanted *row = wanted; row < wanted + COUNT_OF(wanted); row++) {
            if (!equal_strings(row->type, type) || !equal_strings(row->field ? row->field : "", field))
                continue;
            uint64_t static_address = table->address ? remote_word(memory, entry + address) : 0;
            *member_of(layout, row) = static_address ? static_address : remote_word(memory, entry + value);
        }
    }
}

bool hotspot_layout_read(const struct runtime_process *process, struct hotspot_layout *layout)
{
    const struct hotspot_binary *binary = process->binary->layout;
    memset(layout, 0xff, sizeof *layout);
    read_table(process, &binary->structs, layout);
    read_table(process, &binary->types, layout);
    if (layout->symbol.length_and_count != ABSENT)
        layout->symbol.length = layout->symbol.length_and_count + sizeof(uint16_t);
    for (const struct wanted *row = wanted; row < wanted + COUNT_OF(wanted); row++)
        if (!row->is_optional && *member_of(layout, row) == ABSENT)
            return false;
    return true;
}
