// Captures a thread's Python frames. The BPF program runs this code at the sample, and the recorder runs it on a
// stopped thread; each defines cpython_read(). It is written for the kernel's verifier: the walk goes in steps, and
// every index is masked.
#pragma once

#include "runtime/cpython/layout.h"
#include "runtime/cpython/records.h"

#include <stdbool.h>

// Set the first three members, and call cpython_walk_begin().
struct cpython_walk {
    struct cpython_target target;
    uint64_t thread_pointer; // which is also what pthread_self() returns
    const void *reader;      // for cpython_read()

    uint64_t interpreter, next_thread, thread, frame; // `thread` is the last state that has been looked at
    uint64_t cframe, outer_cframe, outer_frame;       // in 3.11, which has no entry frames
    uint64_t code, file;                              // of the last frame, which the next often shares
    uint32_t check, hash_of_file;
    bool is_in_thread, has_found_thread, has_open_entry;
    uint8_t object[CPYTHON_OBJECT_SIZE + sizeof(uint64_t)]; // the last frame, and then its code object
    struct cpython_stack_record stack;
};

// A string's characters in the target's memory. The size is in bytes, and the width is a character's.
struct cpython_text {
    uint64_t data, size, hash;
    uint16_t width;
};

// Reads the target's memory. After a failure `into` is zeroed.
static bool cpython_read(const struct cpython_walk *walk, void *into, uint32_t size, uint64_t address);

#define CPYTHON_ODD 0x9e3779b97f4a7c15 // for hashing
#define CPYTHON_INLINE static inline __attribute__((always_inline))

// The barriers keep the compiler from bounding another copy of the number than the one that the verifier sees in use.
CPYTHON_INLINE uint64_t cpython_at_most(uint64_t number, uint64_t limit)
{
    __asm__ volatile("" : "+r"(number));
    number = number > limit ? limit : number;
    __asm__ volatile("" : "+r"(number));
    return number;
}

CPYTHON_INLINE uint64_t cpython_word(const struct cpython_walk *walk, uint64_t address)
{
    uint64_t word;
    cpython_read(walk, &word, sizeof word, address);
    return word;
}

CPYTHON_INLINE bool cpython_load(struct cpython_walk *walk, uint64_t address, uint32_t size)
{
    return cpython_read(walk, walk->object, ((size - 1) & (CPYTHON_OBJECT_SIZE - 1)) + 1, address);
}

// Returns the word at an offset of the object that was loaded last.
CPYTHON_INLINE uint64_t cpython_field(const struct cpython_walk *walk, uint16_t offset)
{
    typedef uint64_t __attribute__((may_alias, aligned(1))) any_word;
    return *(const any_word *)(walk->object + (offset & (CPYTHON_OBJECT_SIZE - 1)));
}

CPYTHON_INLINE bool cpython_load_code(struct cpython_walk *walk, uint64_t code)
{
    return cpython_load(walk, code, walk->target.code_size) &&
           cpython_field(walk, walk->target.layout.type) == walk->target.code_type;
}

// Finds a string's characters. Their size is 0 after a failure.
CPYTHON_INLINE struct cpython_text cpython_find_string(const struct cpython_walk *walk, uint64_t string)
{
    enum { WIDTH = 7, IS_COMPACT = 8, IS_ASCII = 16 };
    const struct cpython_layout *layout = &walk->target.layout;
    struct {
        uint64_t length, hash, state;
    } header;
    cpython_read(walk, &header, sizeof header, string + layout->length);
    uint64_t state = header.state >> (walk->target.kind_shift & 31);
    // Other strings than ASCII have room for a UTF-8 copy, and until 3.12 for a wide one.
    uint64_t data = string + layout->ascii_data + (state & IS_ASCII ? 0 : layout->minor < 12 ? 24 : 16);
    return (struct cpython_text){data, state & IS_COMPACT ? header.length * (state & WIDTH) : 0, header.hash,
                                 state & WIDTH};
}

// Hashes one of the loaded code object's strings. Python's own hash saves a read, but is -1 until Python has needed it.
// The result is 0 if the page is not in memory, as a static string's may be.
CPYTHON_INLINE uint32_t cpython_hash_of_string(const struct cpython_walk *walk, uint16_t field)
{
    struct cpython_text text = cpython_find_string(walk, cpython_field(walk, field));
    if (text.hash != UINT64_MAX)
        return (uint32_t)text.hash;
    uint64_t tail[16] = {0}, size = cpython_at_most(text.size, sizeof tail), hash = text.size;
    if (!size || !cpython_read(walk, tail, (uint32_t)size, text.data + text.size - size))
        return 0;
    for (unsigned i = 0; i < sizeof tail / sizeof *tail; i++)
        hash = (hash ^ hash >> 32 ^ tail[i]) * CPYTHON_ODD;
    return (uint32_t)(hash >> 32);
}

// The loaded code object's check is this hash, XORed with those of its name and its file. Their addresses would not do,
// because a freed object's address is soon reused.
CPYTHON_INLINE uint32_t cpython_hash_of_fields(const struct cpython_walk *walk)
{
    const struct cpython_layout *layout = &walk->target.layout;
    uint64_t hash = cpython_field(walk, layout->length) << 32 | (uint32_t)cpython_field(walk, layout->first_line);
    hash = (hash * CPYTHON_ODD + cpython_field(walk, layout->name)) * CPYTHON_ODD;
    hash = (hash + cpython_field(walk, layout->file)) * CPYTHON_ODD;
    return (uint32_t)((hash + cpython_field(walk, layout->line_table)) * CPYTHON_ODD >> 32);
}

// Copies up to `room` bytes of a string's characters. Returns how many, which is 0 after a failure.
CPYTHON_INLINE uint16_t cpython_copy_string(const struct cpython_walk *walk, uint64_t string, uint8_t *into,
                                            uint32_t room, uint16_t *width)
{
    struct cpython_text text = cpython_find_string(walk, string);
    uint64_t size = cpython_at_most(text.size, room);
    *width = text.width;
    return cpython_read(walk, into, (uint32_t)size, text.data) ? (uint16_t)size : 0;
}

// Fills in the record of the loaded code object. Returns its size, or 0 if any part cannot be read.
CPYTHON_INLINE uint64_t cpython_copy_code(const struct cpython_walk *walk, struct cpython_frame frame,
                                          struct cpython_code_record *record)
{
    const struct cpython_layout *layout = &walk->target.layout;
    record->kind = CPYTHON_CODE_RECORD;
    record->code = frame.code;
    record->check = frame.check;
    record->first_line = (uint32_t)cpython_field(walk, layout->first_line);
    record->name_size = cpython_copy_string(walk, cpython_field(walk, layout->name), record->name, CPYTHON_NAME_SIZE,
                                            &record->name_width);
    record->file_size = cpython_copy_string(walk, cpython_field(walk, layout->file), record->file, CPYTHON_FILE_SIZE,
                                            &record->file_width);
    uint64_t table = cpython_field(walk, layout->line_table);
    uint64_t size = cpython_at_most(cpython_word(walk, table + layout->length), CPYTHON_LINE_TABLE_SIZE);
    record->line_table_size = (uint32_t)size;
    return record->name_size && record->file_size &&
                   cpython_read(walk, record->line_table, (uint32_t)size, table + layout->bytes_data)
               ? __builtin_offsetof(struct cpython_code_record, line_table) + size
               : 0;
}

CPYTHON_INLINE void cpython_enter_interpreter(struct cpython_walk *walk, uint64_t interpreter)
{
    walk->interpreter = interpreter;
    walk->next_thread = interpreter ? cpython_word(walk, interpreter + walk->target.layout.threads) : 0;
    walk->is_in_thread = false;
}

CPYTHON_INLINE void cpython_leave_interpreter(struct cpython_walk *walk)
{
    cpython_enter_interpreter(walk, cpython_word(walk, walk->interpreter + walk->target.layout.next_interpreter));
}

CPYTHON_INLINE void cpython_walk_begin(struct cpython_walk *walk)
{
    walk->stack.kind = CPYTHON_STACK_RECORD;
    walk->stack.end = CPYTHON_FAILED;
    walk->stack.count = 0;
    walk->code = walk->file = walk->check = walk->hash_of_file = 0;
    walk->has_found_thread = walk->has_open_entry = false;
    cpython_enter_interpreter(walk, cpython_word(walk, walk->target.runtime + walk->target.layout.interpreters));
}

CPYTHON_INLINE void cpython_enter_cframe(struct cpython_walk *walk, uint64_t cframe)
{
    const struct cpython_layout *layout = &walk->target.layout;
    walk->cframe = cframe;
    walk->outer_cframe = cpython_word(walk, cframe + layout->previous_cframe);
    walk->outer_frame = walk->outer_cframe ? cpython_word(walk, walk->outer_cframe + layout->cframe_frame) : 0;
}

// A thread has a state in each interpreter that it has entered. The newest interpreter comes first.
CPYTHON_INLINE void cpython_seek_thread(struct cpython_walk *walk)
{
    const struct cpython_layout *layout = &walk->target.layout;
    uint64_t thread = walk->next_thread;
    if (!thread) {
        cpython_leave_interpreter(walk);
        return;
    }
    walk->thread = thread;
    walk->next_thread = cpython_word(walk, thread + layout->next_thread);
    if (cpython_word(walk, thread + layout->thread_id) != walk->thread_pointer)
        return;
    walk->frame = cpython_word(walk, thread + layout->current_frame);
    if (layout->minor == 11)
        cpython_enter_cframe(walk, walk->frame);
    if (layout->minor == 11 || layout->minor == 12)
        walk->frame = cpython_word(walk, walk->frame + layout->cframe_frame);
    // A state that is made for a new thread has its creator's id at first, and no frames.
    walk->is_in_thread = walk->frame;
    walk->has_found_thread = true;
}

enum cpython_step { CPYTHON_GOES_ON, CPYTHON_ADDED_FRAME, CPYTHON_ENDED };

CPYTHON_INLINE enum cpython_step cpython_add(struct cpython_walk *walk, struct cpython_frame frame)
{
    uint64_t count = walk->stack.count;
    if (count >= CPYTHON_MOST_FRAMES) {
        walk->stack.end = CPYTHON_TOO_DEEP;
        return CPYTHON_ENDED;
    }
    walk->stack.frames[count] = frame;
    walk->stack.count++;
    walk->has_open_entry = frame.offset != CPYTHON_ENTRY_MARK && walk->target.layout.minor >= 11;
    return frame.offset == CPYTHON_ENTRY_MARK ? CPYTHON_GOES_ON : CPYTHON_ADDED_FRAME;
}

// Only the innermost call of the evaluator can lack frames, as it starts or ends. Other such entries are sentinels.
CPYTHON_INLINE enum cpython_step cpython_mark_entry(struct cpython_walk *walk, uint64_t address)
{
    return walk->has_open_entry || !walk->stack.count
               ? cpython_add(walk, (struct cpython_frame){address, CPYTHON_ENTRY_MARK, 0})
               : CPYTHON_GOES_ON;
}

// Returns the offset in bytes of the instruction at `position`, in the loaded code object.
CPYTHON_INLINE uint32_t cpython_offset(const struct cpython_walk *walk, uint64_t code, uint64_t position, uint32_t copy)
{
    const struct cpython_layout *layout = &walk->target.layout;
    int64_t offset = (int64_t)(position - code - layout->bytecode);
    if (layout->minor <= 10)
        offset = (int64_t)(int32_t)position * (layout->minor == 10 ? 2 : 1);
    else if (layout->bytecode_copies && copy) // The array of copies starts with its size.
        offset = (int64_t)(position - cpython_word(walk, cpython_field(walk, layout->bytecode_copies) +
                                                             (copy + (uint64_t)1) * sizeof(uint64_t)));
    // A frame that has yet to start stands before its first instruction.
    return offset < 0 || offset >= CPYTHON_ENTRY_MARK ? 0 : (uint32_t)offset;
}

// Takes one step. After CPYTHON_ADDED_FRAME, `added` is the frame and its code object is loaded.
CPYTHON_INLINE enum cpython_step cpython_walk_step(struct cpython_walk *walk, struct cpython_frame *added)
{
    enum { FIRST_ENTRY_OWNER = 3, TAG_BITS = 7 };
    const struct cpython_layout *layout = &walk->target.layout;
    uint64_t frame = walk->frame;
    if (!walk->interpreter) {
        walk->stack.end = walk->has_found_thread ? CPYTHON_COMPLETE : CPYTHON_FAILED;
        return CPYTHON_ENDED;
    }
    if (!walk->is_in_thread) {
        cpython_seek_thread(walk);
        return CPYTHON_GOES_ON;
    }
    if (layout->minor == 11 && walk->cframe && frame == walk->outer_frame) {
        uint64_t entry = walk->cframe;
        cpython_enter_cframe(walk, frame ? walk->outer_cframe : 0);
        return cpython_mark_entry(walk, entry);
    }
    if (!frame) {
        cpython_leave_interpreter(walk);
        return walk->has_open_entry ? CPYTHON_ENDED : CPYTHON_GOES_ON;
    }
    if (!cpython_load(walk, frame, walk->target.frame_size))
        return CPYTHON_ENDED;
    walk->frame = cpython_field(walk, layout->previous_frame);
    if (layout->minor >= 12 && (uint8_t)cpython_field(walk, layout->owner) >= FIRST_ENTRY_OWNER)
        return cpython_mark_entry(walk, frame);
    uint64_t code = cpython_field(walk, layout->code) & ~(uint64_t)TAG_BITS;
    uint64_t position = cpython_field(walk, layout->instruction);
    uint32_t copy = (uint32_t)cpython_field(walk, layout->bytecode_index);
    // The reads are most of the cost, and a recursion has the same code in frame after frame.
    if (code && code == walk->code && !(layout->bytecode_copies && copy)) {
        struct cpython_frame again = {code, cpython_offset(walk, code, position, 0), walk->check};
        return cpython_add(walk, again) == CPYTHON_ENDED ? CPYTHON_ENDED : CPYTHON_GOES_ON;
    }
    if (!cpython_load_code(walk, code))
        return CPYTHON_ENDED;
    if (walk->file != cpython_field(walk, layout->file))
        walk->hash_of_file = cpython_hash_of_string(walk, layout->file);
    walk->file = cpython_field(walk, layout->file);
    walk->code = code;
    walk->check = cpython_hash_of_fields(walk) ^ cpython_hash_of_string(walk, layout->name) ^ walk->hash_of_file;
    *added = (struct cpython_frame){code, cpython_offset(walk, code, position, copy), walk->check};
    return cpython_add(walk, *added);
}

// Returns the size of the stack's record.
CPYTHON_INLINE uint64_t cpython_stack_size(const struct cpython_walk *walk)
{
    return cpython_at_most(__builtin_offsetof(struct cpython_stack_record, frames) +
                               walk->stack.count * sizeof(struct cpython_frame),
                           sizeof walk->stack);
}
