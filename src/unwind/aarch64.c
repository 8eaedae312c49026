#include "unwind/rule.h"

#include <elf.h>

// x0 to x30, sp and pc: perf's order is DWARF's, and the signal context's.
static const uint8_t registers[] = {
    0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
    17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32,
};

enum { SIGINFO_SIZE = 128, UCONTEXT_BEFORE_REGISTERS = 184 };

static const struct unwind_rule frameless = {
    .kind = RULE_CFI, .return_register = 30, .cfa = {.kind = REGISTER_RULE_IS_OFFSET, .number = 31}};

const struct architecture aarch64_architecture = {
    .machine = EM_AARCH64,
    .word_size = 8,
    .stack_pointer = 31,
    .frame_pointer = 29,
    .program_counter = 32,
    .link_register = 30,
    // Pointer authentication signs the bits above a user address, which has at most 48 unless a program asks for more.
    .address_mask = (UINT64_C(1) << 48) - 1,
    .registers = registers,
    .register_count = COUNT_OF(registers),
    .usual_register_mask = (UINT64_C(1) << 33) - 1,
    .frameless_rules = &frameless,
    .signal_return = "\x68\x11\x80\xd2\x01\x00\x00\xd4", // mov x8, __NR_rt_sigreturn; svc 0
    .signal_return_size = 8,
    .signal_context_offset = SIGINFO_SIZE + UCONTEXT_BEFORE_REGISTERS,
    .signal_registers = registers,
    .signal_register_count = COUNT_OF(registers),
};
