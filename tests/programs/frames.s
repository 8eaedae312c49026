# Never run: the tests write its stacks. A function has one rule for all of its code.
        .macro function name
        .globl \name
        .type \name, @function
\name:
        .cfi_startproc
        .endm

        .macro end name
        nop
        .cfi_endproc
        .size \name, . - \name
        .endm

        .text
function _start
        .cfi_undefined rip
        nop
end _start

# As the dynamic linker's resolver does, to align its stack.
function found_by_rbx
        .cfi_def_cfa rbx, 16
        .cfi_offset rbx, -16
        nop
end found_by_rbx

function saves_rbx
        .cfi_def_cfa_offset 16
        .cfi_offset rbx, -16
        nop
end saves_rbx

function plain
        nop
end plain

# As a coroutine's trampoline does.
function switches_stack
        .cfi_register rsp, rbx
        nop
end switches_stack

function saves_rbp
        .cfi_def_cfa_offset 16
        .cfi_offset rbp, -16
        nop
end saves_rbp
