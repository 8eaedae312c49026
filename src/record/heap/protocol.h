// The shared memory through which the preloaded library reports to the recorder. All of a command's processes share
// one.
//
// A thread claims a free slot, fills it and marks it ready. There is no lock and no order among the slots, so a thread
// that is killed or stopped halfway holds up no other. The recorder orders the messages by their times.
#pragma once

#include "record/heap/gap_protocol.h"

#include <stdatomic.h>

// It holds the id of the System V segment. Unlike a descriptor, that is nothing a program could find or close.
#define HEAP_VARIABLE "PERFLAME_HEAP"
#define HEAP_MAGIC UINT64_C(0x3370616568667270) // "prfheap3"

enum { HEAP_SLOTS = 256, HEAP_STACK_WORDS = 16 << 10, HEAP_PIDS = 4096, HEAP_REGISTERS = 33 };

// A return address modulo this is the same wherever its module is loaded.
enum { HEAP_CALLERS = 4096 };

enum heap_message_kind {
    MESSAGE_STARTED,  // The process has loaded the library.
    MESSAGE_BYPASSED, // The program calls a malloc of its own, so only mappings will be reported.
    MESSAGE_ALLOCATED,
    MESSAGE_FREED,
    MESSAGE_MAPPED,
    MESSAGE_RESERVED,  // anonymous memory is mapped without access
    MESSAGE_PROTECTED, // memory of any kind has become accessible,
    MESSAGE_BARRED,    // or inaccessible
    MESSAGE_REMAPPED,
    MESSAGE_UNMAPPED,
};

// Memory that is released has a time from before the call, and memory that is obtained one from after it. So the times
// are in order even if another thread gets the same address at once.
struct heap_event {
    uint32_t kind;      // enum heap_message_kind
    uint32_t is_sample; // The message has a stack.
    uint64_t time;      // on CLOCK_MONOTONIC
    uint64_t address, size;
    uint64_t old_address, old_size, old_time; // of MESSAGE_REMAPPED
};

struct heap_message {
    struct heap_event event;
    uint32_t pid, tid;
    // The rest is set only for a sample.
    uint64_t thread_pointer;
    uint64_t library_start, library_end;
    uint64_t registers[HEAP_REGISTERS]; // by DWARF number; only those that a call preserves
    uint64_t stack_words;               // 0 if the recorder must read the stack from the thread
};

// A slot's state is 0 if it is free, and otherwise the tid of its thread times SLOT_PHASES, plus a phase.
enum slot_phase {
    SLOT_WRITING = 1,
    SLOT_READY,
    SLOT_HELD, // It is ready, and its thread waits for the state to change.
    SLOT_PHASES,
};

struct heap_channel {
    uint64_t magic;
    _Atomic uint32_t doorbell;         // a futex; a thread sets it to wake the recorder
    _Atomic uint32_t heartbeat;        // a futex; it changes as long as the recorder serves the slots
    _Atomic uint32_t is_stalled;       // The heartbeat has stopped, so no thread waits.
    _Atomic uint32_t is_doorbell_mute; // Some thread may make no system call, so the recorder must look.
    _Atomic uint32_t gap_entries;
    _Atomic uint64_t lost; // messages
    // Which threads must wait while their samples are read: all, or those of these processes, by pid modulo their
    // number.
    _Atomic uint32_t holds_all, held_pids[HEAP_PIDS];
    struct heap_gaps gaps;
    // For each caller of the allocator that has had a sample: how many words of its frame lie below the end of its own
    // return address, or 0. A wrong entry only chooses another stream.
    _Alignas(64) uint8_t frame_words[HEAP_CALLERS];
    _Atomic uint32_t states[HEAP_SLOTS];
    struct heap_slot {
        struct heap_message message;
        uint64_t stack[HEAP_STACK_WORDS];
    } slots[HEAP_SLOTS];
};
