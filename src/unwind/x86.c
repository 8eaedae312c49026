#include "unwind/rule.h"

#include <elf.h>

#define UNUSED NO_REGISTER

// perf's order is ax, bx, cx, dx, si, di, bp, sp, ip, flags, six segment registers, r8 to r15.
static const uint8_t x86_64_registers[] = {
    0, 3, 2, 1, 4, 5, 6, 7, 16, UNUSED, UNUSED, UNUSED, UNUSED, UNUSED, UNUSED, UNUSED, 8, 9, 10, 11, 12, 13, 14, 15,
};

enum { UCONTEXT_BEFORE_REGISTERS = 40 };

// The signal context's order is r8 to r15, di, si, bp, bx, dx, ax, cx, sp, ip.
static const uint8_t x86_64_signal_registers[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};

static const uint8_t i386_registers[] = {0, 3, 1, 2, 6, 7, 5, 4, 8};

static const struct register_rule x86_64_return_address = {.kind = REGISTER_RULE_AT_OFFSET, .number = 16, .offset = -8};
static const struct register_rule i386_return_address = {.kind = REGISTER_RULE_AT_OFFSET, .number = 8, .offset = -4};

#define FRAMELESS(return_address, program_counter, stack_pointer, size)                                                \
    {                                                                                                                  \
        .kind = RULE_CFI, .return_register = (program_counter), .saved_count = 1, .saved = &(return_address), .cfa = { \
            .kind = REGISTER_RULE_IS_OFFSET,                                                                           \
            .number = (stack_pointer),                                                                                 \
            .offset = (size)                                                                                           \
        }                                                                                                              \
    }

static const struct unwind_rule x86_64_frameless[] = {
    FRAMELESS(x86_64_return_address, 16, 7, 8),
    FRAMELESS(x86_64_return_address, 16, 7, 16),
    FRAMELESS(x86_64_return_address, 16, 7, 24),
};

static const struct unwind_rule i386_frameless = FRAMELESS(i386_return_address, 8, 4, 4);

const struct architecture x86_64_architecture = {
    .machine = EM_X86_64,
    .word_size = 8,
    .stack_pointer = 7,
    .frame_pointer = 6,
    .program_counter = 16,
    .link_register = NO_REGISTER,
    .address_mask = UINT64_MAX,
    .registers = x86_64_registers,
    .register_count = COUNT_OF(x86_64_registers),
    .usual_register_mask = 0xff01ff,
    .frameless_rules = x86_64_frameless,
    .signal_return = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", // mov $__NR_rt_sigreturn, %rax; syscall
    .signal_return_size = 9,
    .signal_context_offset = UCONTEXT_BEFORE_REGISTERS,
    .signal_registers = x86_64_signal_registers,
    .signal_register_count = COUNT_OF(x86_64_signal_registers),
};

const struct architecture i386_architecture = {
    .machine = EM_386,
    .word_size = 4,
    .stack_pointer = 4,
    .frame_pointer = 5,
    .program_counter = 8,
    .link_register = NO_REGISTER,
    .address_mask = UINT32_MAX,
    .registers = i386_registers,
    .register_count = COUNT_OF(i386_registers),
    .usual_register_mask = 0x1ff,
    .frameless_rules = &i386_frameless,
};
