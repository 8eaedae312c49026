#include "runtime/v8/layout.h"

#include "base/text.h"

#include <stdio.h>

#define VERSION(major, minor) ((major)*100U + (minor))

// node 18.0 and node 26 have these.
enum { OLDEST = VERSION(10, 1), NEWEST = VERSION(14, 6) };

struct constant {
    const char *name;
    struct bytes bytes;
};

// The symbols that describe V8, without their prefixes.
typedef VECTOR(struct constant) constant_vector;

struct wanted_constant {
    const char *name; // Its start suffices, since the rest spells a field's type, which changes often.
    uint32_t *value;
    bool is_optional; // Then the value stays as it is if the constant is absent.
};

static void collect(struct elf *elf, uint32_t table_type, constant_vector *constants)
{
    static const char *const prefixes[] = {"v8dbg_", "_ZN2v88internal7Version",
                                           "_ZN2v88internal11interpreter9Bytecodes",
                                           "_ZZN2v88internal29TranslationOpcode"};
    struct elf_symbol_table table = elf_symbols(elf, table_type);
    for (size_t i = 0; i < table.count; i++) {
        struct elf_symbol symbol = elf_symbol_at(&table, i);
        const char *name = symbol.type == STT_OBJECT && symbol.section ? string_in(table.strings, symbol.name) : NULL;
        for (size_t k = 0; name && k < COUNT_OF(prefixes); k++)
            if (starts_with(name, prefixes[k]))
                vector_push(constants,
                            (struct constant){name + strlen(prefixes[k]),
                                              bytes_slice(elf_bytes_at(elf, symbol.address), 0, symbol.size)});
    }
}

static const struct constant *find(const constant_vector *constants, const char *name)
{
    for_each (constant, constants)
        if (starts_with(constant->name, name))
            return constant;
    return NULL;
}

static struct bytes bytes_in(const struct constant *constant)
{
    return constant ? constant->bytes : (struct bytes){0};
}

// A constant that is zero lies in .bss, and has no bytes in the file.
static uint32_t value_of(const struct constant *constant)
{
    struct cursor cursor = cursor_over(bytes_in(constant), false);
    return read_u32(&cursor);
}

static bool read_constants(const constant_vector *constants, const struct wanted_constant *wanted, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct constant *constant = find(constants, wanted[i].name);
        if (constant)
            *wanted[i].value = value_of(constant);
        else if (!wanted[i].is_optional)
            return false;
    }
    return true;
}

static bool read_types(const constant_vector *constants, struct v8_types *types)
{
    const struct wanted_constant wanted[] = {
        {"type_SharedFunctionInfo__", &types->shared, false},
        {"type_ScopeInfo__", &types->scope_info, false},
        {"type_Script__", &types->script, false},
        {"type_DebugInfo__", &types->debug_info, false},
        {"type_InterpreterData__", &types->interpreter_data, false},
        {"type_BytecodeArray__", &types->bytecode, false},
        {"type_Code__", &types->code, false},
        {"type_ByteArray__", &types->byte_array, false},
        {"type_FixedArray__", &types->fixed_array, false},
        {"type_WeakFixedArray__", &types->weak_array, false},
        {"type_InstructionStream__", &types->instruction_stream, true},
        {"type_TrustedByteArray__", &types->trusted_byte_array, true},
        {"type_SharedFunctionInfoWrapper__", &types->shared_wrapper, true},
        {"type_TrustedFixedArray__", &types->trusted_fixed_array, true},
        {"type_ProtectedFixedArray__", &types->protected_fixed_array, true},
        {"type_TrustedWeakFixedArray__", &types->trusted_weak_array, true},
    };
    return read_constants(constants, wanted, COUNT_OF(wanted));
}

// Sets what some or all versions do not export.
static void set_unexported(struct v8_layout *layout, uint32_t version)
{
    bool has_trusted_space = version >= VERSION(12, 0);
    layout->heap.collections = version >= VERSION(14, 0) ? 576 : 568; // Older versions export the code that shows it.
    layout->bytecode.positions = has_trusted_space ? 24 : 32;
    layout->code.data = has_trusted_space ? 8 : 16;
    layout->code.positions = layout->code.data + 8;
    layout->code.start = 40;
    layout->code.flags = 48;
    layout->code.size = 56;
    layout->deoptimization.literals = 2;
    layout->deoptimization.optimization_id = 5;
    layout->deoptimization.inlinings = 7;
    layout->maglev.safepoint_count = version >= VERSION(13, 0) ? 4 : 0;
    layout->has_breakable_positions = version >= VERSION(14, 0);
}

static bool read_offsets(const constant_vector *constants, struct v8_layout *layout)
{
    const struct wanted_constant wanted[] = {
        {"class_JSFunction__shared__", &layout->closure.shared, false},
        {"class_SharedFunctionInfo__name_or_scope_info__", &layout->shared.scope_info, false},
        {"class_SharedFunctionInfo__script", &layout->shared.script, false},
        {"class_SharedFunctionInfo__flags__", &layout->shared.flags, false},
        {"scopeinfo_idx_first_vars", &layout->scope_info.first_variable, false},
        {"class_BytecodeArray__data__", &layout->bytecode.instructions, false},
        {layout->types.instruction_stream ? "class_InstructionStream__instruction_start__"
                                          : "class_Code__instruction_start__",
         &layout->code.header_size, false},
        {"class_Code__instruction_start__Address", &layout->code.start, true},
        {"class_Code__instruction_size__", &layout->code.size, true},
        {"class_Code__flags__", &layout->code.flags, true},
        {"CodeKindBaseline", &layout->code.baseline_kind, false},
        {"DeoptimizationDataLiteralArrayIndex", &layout->deoptimization.literals, true},
        {"DeoptimizationDataOptimizationIdIndex", &layout->deoptimization.optimization_id, true},
        {"DeoptimizationDataInliningPositionsIndex", &layout->deoptimization.inlinings, true},
    };
    bool is_read = read_constants(constants, wanted, COUNT_OF(wanted));
    layout->deoptimization.shared = layout->deoptimization.inlinings - 1;
    layout->bytecode_sizes = bytes_in(find(constants, "14kBytecodeSizesE"));
    return is_read;
}

// Returns the problem, or NULL.
static const char *read_layout(const constant_vector *constants, uint32_t version, struct v8_layout *layout)
{
    if (version < OLDEST || version > NEWEST)
        return version < OLDEST ? "only node 18 and later can be read" : "its version is newer than perflame";
    if (value_of(find(constants, "TaggedSizeLog2")) != 3)
        return "it was built with pointer compression";
    set_unexported(layout, version);
    if (version >= VERSION(12, 0)) // Older translations have other opcodes, but node did not use Maglev then.
        layout->maglev.operand_counts = bytes_in(find(constants, "OperandCountENS0_17TranslationOpcodeEE6counts"));
    if (!read_types(constants, &layout->types) || !read_offsets(constants, layout))
        return "it does not describe its layout";
    return NULL;
}

bool v8_layout_detect(struct runtime_binary *binary)
{
    AUTO_FREE constant_vector constants = {0};
    struct elf *elf = binary->binary->code;
    // The full table is large, so it is searched only in node, and in a program that has no other.
    collect(elf, SHT_DYNSYM, &constants);
    if (constants.count || !elf_symbols(elf, SHT_DYNSYM).count)
        collect(elf, SHT_SYMTAB, &constants);
    if (!find(&constants, "HeapObjectTag"))
        return false;
    uint32_t major = value_of(find(&constants, "6major_E")), minor = value_of(find(&constants, "6minor_E"));
    snprintf(binary->name, sizeof binary->name, "V8 %u.%u", major, minor);
    struct v8_layout *layout = binary->layout = allocate(1, sizeof *layout);
    binary->problem = read_layout(&constants, VERSION(major, minor), layout);
    if (!binary->problem)
        v8_builtins_init(&layout->builtins, binary->binary);
    return true;
}

void v8_layout_free(void *layout)
{
    v8_builtins_free(&((struct v8_layout *)layout)->builtins);
    free(layout);
}
