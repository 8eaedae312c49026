# Stands in for a kernel: one system call, without conditional branches.
    .text
    .globl _text
_text:
    nop

.macro function name
    .globl \name
    .type \name, @function
\name:
.endm
.macro end name
    .size \name, . - \name
.endm

function entry_SYSCALL_64
    swapgs
    call do_syscall_64
    swapgs
    sysretq
end entry_SYSCALL_64

function do_syscall_64
    push %rbx
    .globl patched
patched:
    .nops 5
    call __x64_sys_work
    pop %rbx
    ret
end do_syscall_64

function __x64_sys_work
    mov $1, %eax
    call __schedule
    ret
end __x64_sys_work

function __schedule
    nop
    call __switch_to
    nop
    ret
end __schedule

function __switch_to
    nop
    ret
end __switch_to

function trace_hook
    xor %eax, %eax
    ret
end trace_hook

    .globl _etext
_etext:
