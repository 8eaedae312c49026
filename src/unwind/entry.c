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

static bool is_named(struct elf *code, uint64_t address, const char *name)
{
    return address == elf_symbol_address(code, SHT_DYNSYM, name) ||
           address == elf_symbol_address(code, SHT_SYMTAB, name);
}

// musl's start routines have no CFI and never return. They end as `exit(main())` and `pthread_exit(function())` do.
static bool passes_result_to_exit(struct elf *code, uint64_t return_address, bool is_static)
{
    struct bytes after = elf_bytes_at(code, return_address);
    bool is_main = bytes_start_with(after, "\x89\xc7\xe8"); // mov %eax, %edi; call
    if (code->machine != EM_X86_64 || !(is_main || bytes_start_with(after, "\x48\x89\xc7\xe8")))
        return false;
    struct cursor operand = cursor_at(after, is_main ? 3 : 4, code->swap);
    uint64_t distance = (uint64_t)(int32_t)read_u32(&operand),
             end = return_address + (uint64_t)(operand.next - after.data);
    if (!is_static || elf_symbols(code, SHT_SYMTAB).count)
        return is_named(code, end + distance, is_main ? "exit" : "pthread_exit");
    // Without names, only the padding after the call shows that the function ends there.
    struct bytes padding = elf_bytes_at(code, end);
    return bytes_start_with(padding, "\x0f\x1f") || bytes_start_with(padding, "\x66\x0f\x1f") ||
           bytes_start_with(padding, "\x66\x2e\x0f\x1f") || bytes_start_with(padding, "\x66\x66\x2e");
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
    struct frame_description description;
    if (has_libc && !binary_find_frame(binary, address, &description) &&
        passes_result_to_exit(code, address + 1, is_static))
        return START_ROUTINE;
    if (name || !has_libc)
        return name && equal_strings(name, "_start") ? THREAD_ENTRY : NOT_ENTRY;
    return is_glibc ? detect_in_glibc(detector, binary, address) : MAYBE_ENTRY;
}
