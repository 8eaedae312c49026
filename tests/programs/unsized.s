# A library's exported function without a size or CFI, and after it one that stripping leaves without a symbol.
    .text
    .globl unsized, calls_hidden
    .type unsized, @function
    .type calls_hidden, @function
calls_hidden:
    call hidden
    ret
    .size calls_hidden, . - calls_hidden
unsized:
    mov $100000, %ecx
    test %ecx, %ecx
    jnz 1f
    ret
1:  imul %rax, %rax
    dec %ecx
    jnz 1b
    ret
hidden:
    mov $100000, %ecx
2:  imul %rax, %rax
    dec %ecx
    jnz 2b
    ret
    .section .note.GNU-stack, "", @progbits
