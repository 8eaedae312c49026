#include "runtime/v8/maglev.h"

enum { SAFEPOINT_HEADER_SIZE = 16, MOST_SAFEPOINTS = 1 << 16, MOST_OPERANDS = 8, MOST_FRAMES = 64 };

// The deoptimization data starts with the translations, and ends with an entry for each exit.
enum { TRANSLATIONS_INDEX = 0, EXITS_AFTER_INLININGS = 4, EXIT_SIZE = 3, EXIT_TRANSLATION = 1, EXIT_OFFSET = 2 };

// The first opcodes start an interpreted frame, and the next ones a builtin's that counts as JavaScript.
enum { INTERPRETED_OPCODES = 2, JAVASCRIPT_OPCODES = 4 };

// The code that deoptimizes when a call returns.
struct exit {
    uint32_t number, offset;
};

struct operation {
    uint8_t opcode;
    uint64_t operands[MOST_OPERANDS];
};

// A translation is a list of operations. It may say that a run of them is as in the same place of an earlier one.
struct translation {
    struct bytes operand_counts;
    struct cursor own, basis;
    uint64_t borrowed; // how many more come from the basis
};

// The table of safepoints follows the instructions. Its numbers take as few bytes as they need.
static bool find_exit(struct v8_heap *heap, uint64_t table, uint32_t offset, struct exit *exit)
{
    uint64_t header = table + heap->layout->maglev.safepoint_count;
    uint64_t count = remote_number(heap->memory, header, sizeof(uint32_t));
    uint64_t format = remote_number(heap->memory, header + sizeof(uint32_t), sizeof(uint32_t));
    size_t registers_size = 1 + (format >> 1 & 7), offset_size = format >> 4 & 7, number_size = format >> 7 & 7;
    size_t size = count * (2 * offset_size + number_size + registers_size);
    AUTO_FREE byte_buffer entries = {0};
    if (!(format & 1) || count > MOST_SAFEPOINTS || !v8_spend(heap, size) ||
        !remote_read_buffer(heap->memory, table + SAFEPOINT_HEADER_SIZE, size, &entries))
        return false;
    for (struct cursor cursor = cursor_over(bytes_of(&entries), false); cursor_left(&cursor);) {
        uint64_t return_offset = read_sized(&cursor, offset_size);
        exit->number = (uint32_t)read_sized(&cursor, number_size) - 1;
        exit->offset = (uint32_t)read_sized(&cursor, offset_size) - 1;
        // Once the code has been discarded, its calls return to their exits.
        if (cursor_skip(&cursor, registers_size) && (return_offset == offset || exit->offset == offset))
            return exit->number != NONE;
    }
    return false;
}

static struct operation read_operation(struct bytes operand_counts, struct cursor *cursor)
{
    struct operation operation = {.opcode = read_u8(cursor)};
    struct cursor counts = cursor_at(operand_counts, operation.opcode * sizeof(uint32_t), false);
    uint32_t count = read_u32(&counts); // It is 0 for the short form of a run.
    for (uint32_t i = 0; i < MIN(count, MOST_OPERANDS); i++)
        operation.operands[i] = read_uleb(cursor);
    return operation;
}

static bool next_operation(struct translation *translation, struct operation *operation)
{
    // The last opcode starts a run. Greater ones do too, and hold its length.
    size_t opcode_count = translation->operand_counts.size / sizeof(uint32_t);
    struct operation in_basis = read_operation(translation->operand_counts, &translation->basis);
    if (!translation->borrowed) {
        *operation = read_operation(translation->operand_counts, &translation->own);
        if (operation->opcode + 1U < opcode_count || translation->own.failed)
            return !translation->own.failed;
        translation->borrowed =
            operation->opcode < opcode_count ? operation->operands[0] : operation->opcode - opcode_count;
    }
    *operation = in_basis;
    return translation->borrowed-- > 0 && !translation->basis.failed;
}

// A signed operand has its sign in the low bit.
static uint32_t unless_negative(uint64_t operand)
{
    return operand & 1 ? NONE : (uint32_t)(operand >> 1);
}

static bool read_frames(struct bytes operand_counts, struct bytes all, uint64_t start, v8_maglev_frames *frames)
{
    enum { DISTANCE_TO_BASIS = 0, JAVASCRIPT_FRAME_COUNT = 2 }; // of the first operation
    struct translation translation = {operand_counts, cursor_at(all, start, false), .borrowed = 0};
    struct operation operation = read_operation(operand_counts, &translation.own);
    uint32_t left = unless_negative(operation.operands[JAVASCRIPT_FRAME_COUNT]);
    translation.basis = cursor_at(all, start - operation.operands[DISTANCE_TO_BASIS], false);
    read_operation(operand_counts, &translation.basis);
    while (left > 0 && left <= MOST_FRAMES && next_operation(&translation, &operation)) {
        if (operation.opcode < INTERPRETED_OPCODES)
            vector_push(frames, (struct v8_maglev_frame){unless_negative(operation.operands[1]),
                                                         unless_negative(operation.operands[0])});
        left -= operation.opcode < JAVASCRIPT_OPCODES;
    }
    return left == 0 && frames->count > 0;
}

bool v8_maglev_frames_at(struct v8_heap *heap, uint64_t code_end, uint64_t data, uint32_t offset,
                         v8_maglev_frames *frames)
{
    const struct v8_layout *layout = heap->layout;
    struct exit exit;
    if (!layout->maglev.operand_counts.size || !find_exit(heap, code_end, offset, &exit))
        return false;
    uint32_t entry = layout->deoptimization.inlinings + EXITS_AFTER_INLININGS + exit.number * EXIT_SIZE;
    uint32_t start = (uint32_t)v8_integer(v8_array_item(heap, data, entry + EXIT_TRANSLATION));
    AUTO_FREE byte_buffer all = {0};
    return (uint32_t)v8_integer(v8_array_item(heap, data, entry + EXIT_OFFSET)) == exit.offset &&
           v8_read_byte_array(heap, v8_array_item(heap, data, TRANSLATIONS_INDEX), &all) &&
           read_frames(layout->maglev.operand_counts, bytes_of(&all), start, frames);
}
