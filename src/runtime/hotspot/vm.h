// What all readers of one JVM share: its memory, its layout, and how old their caches are.
#pragma once

#include "base/clock.h"
#include "runtime/hotspot/layout.h"

// How long a sample waits for its round, and how late it may be on a busy machine.
#define PATIENCE (10 * NANOSECONDS_PER_MILLISECOND)
#define LATEST_SAMPLE (3 * PATIENCE)

struct hotspot_vm {
    struct runtime_process *process;
    const struct hotspot_binary *binary;
    struct hotspot_layout layout;
    bool has_exact_scopes; // See scopes.h.

    // These change with each round of samples.
    uint64_t now, last_round;
    uint32_t collections;  // how many garbage collections have begun
    uint64_t collected_at; // when that number was first seen
    bool has_ended;        // Nothing can be read any more, so the caches are all that there is.
};

// Returns whether a sample's code or method, which was found intact at `checked_at`, can be taken to be there still.
// A collection frees nothing that has run since it began. But samples arrive late, so only a check some time after its
// start shows that. Other ways of freeing are slow, and `lifetime` covers them.
static inline bool vm_trusts(const struct hotspot_vm *vm, uint64_t checked_at, uint64_t lifetime)
{
    return vm->has_ended || checked_at == vm->now ||
           (checked_at >= vm->collected_at + LATEST_SAMPLE && vm->now - checked_at < lifetime);
}

// Returns whether this round's samples may still have run what was last seen at `checked_at`. They were all taken
// since the last round, however long the recorder has been kept waiting.
static inline bool vm_may_have_run(const struct hotspot_vm *vm, uint64_t checked_at)
{
    return checked_at + LATEST_SAMPLE > vm->last_round;
}

// These return 0 if the memory cannot be read.
static inline uint64_t vm_word(const struct hotspot_vm *vm, uint64_t address)
{
    return remote_word(&vm->process->memory, address);
}

static inline uint32_t vm_u32(const struct hotspot_vm *vm, uint64_t address)
{
    return (uint32_t)remote_number(&vm->process->memory, address, sizeof(uint32_t));
}

static inline uint16_t vm_u16(const struct hotspot_vm *vm, uint64_t address)
{
    return (uint16_t)remote_number(&vm->process->memory, address, sizeof(uint16_t));
}

static inline uint8_t vm_u8(const struct hotspot_vm *vm, uint64_t address)
{
    return (uint8_t)remote_number(&vm->process->memory, address, sizeof(uint8_t));
}

// Reads a number in UNSIGNED5, the coding of the VM's debug information. From JDK 20 on it avoids zero bytes.
static inline uint32_t vm_read_unsigned5(const struct hotspot_vm *vm, struct cursor *cursor)
{
    enum { LONGEST = 5, FIRST_CONTINUING = 192, BITS = 6 };
    uint32_t excluded = vm->binary->version >= 20, sum = 0;
    for (unsigned i = 0; i < LONGEST; i++) {
        uint32_t byte = read_u8(cursor);
        sum += (byte - excluded) << BITS * i;
        if (byte < FIRST_CONTINUING)
            break;
    }
    return sum;
}

// Returns the frame of something that has no source, such as a stub. Without a name it is an unnamed frame.
static inline uint64_t vm_plain_frame(const struct hotspot_vm *vm, const char *name)
{
    return runtime_frame(vm->process, (struct runtime_name){.function = name});
}
