#include "unwind/entry.h"

#include "base/text.h"

bool is_start_routine(const char *name)
{
    static const char *const names[] = {
        "__libc_start_call_main",
        "__libc_start_main",
        "__libc_start_main_impl",
        "start_thread",
        "__start_context", // glibc
        "_dl_start",
        "_dl_start_user", // its loader
        "libc_start_main_stage2",
        "__libc_init",
        "__pthread_start(void*)", // musl, bionic
        "runtime.goexit",
        "runtime.goexit.abi0",
        "runtime.mstart",
        "runtime.mstart.abi0",
        "runtime.rt0_go",
        "runtime.rt0_go.abi0",
    };
    return is_one_of(name, names, COUNT_OF(names));
}

// glibc exports neither routine that calls main() or a thread's function. They are its only callers of _setjmp.
static bool calls_setjmp(struct binary *binary, uint64_t address, uint64_t setjmp)
{
    enum { CALL = 0xe8, CALL_SIZE = 5 };
    struct frame_description function;
    if (!binary_find_frame(binary, address, &function))
        return false;
    struct bytes code = bytes_slice(elf_bytes_at(binary->code, function.start), 0, function.end - function.start);
    for (size_t i = 0; i + CALL_SIZE <= code.size; i++) {
        struct cursor operand = cursor_at(code, i + 1, binary->code->swap);
        if (code.data[i] == CALL && function.start + i + CALL_SIZE + (uint64_t)(int32_t)read_u32(&operand) == setjmp)
            return true;
    }
    return false;
}

static enum entry_kind detect_in_glibc(struct entry_detector *detector, struct binary *binary, uint64_t address)
{
    if (detector->libc != binary) {
        detector->libc = binary;
        detector->setjmp =
            binary->code->machine == EM_X86_64 ? elf_symbol_address(binary->code, SHT_DYNSYM, "_setjmp") : 0;
    }
    return !detector->setjmp                                 ? MAYBE_ENTRY
           : calls_setjmp(binary, address, detector->setjmp) ? START_ROUTINE
                                                             : NOT_ENTRY;
}

enum entry_kind entry_detect(struct entry_detector *detector, struct binary *binary, uint64_t address, const char *name)
{
    if (name && is_start_routine(name))
        return START_ROUTINE;
    struct elf *code = binary_code(binary);
    const char *file = base_name(binary->identity.path);
    bool is_glibc = starts_with(file, "libc.so") || starts_with(file, "libc-2");
    bool is_static = !elf_segment(code, PT_INTERP) && !strstr(file, ".so");
    bool has_libc = is_glibc || is_static || starts_with(file, "ld-") || starts_with(file, "libpthread");
    if (!has_libc && address - code->entry >= MAX_ENTRY_CODE_SIZE)
        return NOT_ENTRY;
    const struct architecture *architecture = architecture_of_machine(code->machine);
    if (architecture && rule_in_binary(architecture, binary, address, &detector->rules)->kind == RULE_ENTRY)
        return THREAD_ENTRY;
    if (name || !has_libc)
        return name && equal_strings(name, "_start") ? THREAD_ENTRY : NOT_ENTRY;
    return is_glibc ? detect_in_glibc(detector, binary, address) : MAYBE_ENTRY;
}
