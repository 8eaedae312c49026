#include "runtime/v8/positions.h"

static int64_t read_zigzag(struct cursor *cursor)
{
    uint64_t value = read_uleb(cursor);
    return (int64_t)(value >> 1) ^ -(int64_t)(value & 1);
}

// Both numbers are stored plus one, so that zero stands for none.
static struct v8_position unpack(uint64_t bits)
{
    enum { IS_EXTERNAL = 1, OFFSET_BITS = 30, INLINING_BITS = 16 };
    uint32_t offset = bits >> 1 & ((1U << OFFSET_BITS) - 1);
    uint32_t inlining = bits >> (1 + OFFSET_BITS) & ((1U << INLINING_BITS) - 1);
    return (struct v8_position){bits & IS_EXTERNAL ? NONE : offset - 1, inlining - 1};
}

static uint64_t read_code_distance(const struct v8_layout *layout, struct cursor *cursor)
{
    // In the older form the sign is a flag, which zigzag coding has put in the low bit.
    return read_uleb(cursor) >> (layout->has_breakable_positions ? 2 : 1);
}

struct v8_position v8_position_at(const struct v8_layout *layout, struct bytes table, uint32_t offset)
{
    struct cursor cursor = cursor_over(table, false);
    uint64_t code_offset = 0, bits = 0;
    uint64_t wanted = (uint64_t)offset + 1; // Distances count from the function's entry, which has the offset -1.
    while (cursor_left(&cursor)) {
        code_offset += read_code_distance(layout, &cursor);
        int64_t distance = read_zigzag(&cursor);
        if (cursor.failed || code_offset > wanted)
            break;
        bits += (uint64_t)distance;
    }
    return unpack(bits);
}

bool v8_inlining_at(struct bytes table, uint32_t number, struct v8_inlining *inlining)
{
    enum { ENTRY_SIZE = 16 };
    struct cursor cursor = cursor_at(table, (uint64_t)number * ENTRY_SIZE, false);
    inlining->call = unpack(read_u64(&cursor));
    inlining->function = read_u32(&cursor);
    return !cursor.failed;
}

// Returns 0 if the bytecode is not known.
static size_t read_bytecode_size(struct bytes sizes, struct cursor bytecode)
{
    enum { WIDTHS = 3, PREFIXES = 4 }; // Wide, ExtraWide, and a debugger's version of each come first.
    size_t count = sizes.size / WIDTHS, code = read_u8(&bytecode), width = 0;
    if (code < PREFIXES) {
        width = 1 + code % 2;
        code = read_u8(&bytecode);
    }
    return code < count && !bytecode.failed ? (size_t)sizes.data[width * count + code] + (width > 0) : 0;
}

uint32_t v8_baseline_bytecode_at(const struct v8_layout *layout, struct bytes table, struct bytes bytecode,
                                 uint32_t offset)
{
    // The table has the size of the prologue, and then that of each bytecode's code.
    struct cursor sizes = cursor_over(table, false), cursor = cursor_over(bytecode, false);
    uint64_t end = read_uleb(&sizes);
    while (end <= offset && !sizes.failed) {
        size_t size = read_bytecode_size(layout->bytecode_sizes, cursor);
        end += read_uleb(&sizes);
        if (!size)
            break;
        if (end > offset)
            return (uint32_t)(bytecode.size - cursor_left(&cursor));
        cursor_skip(&cursor, size);
    }
    return NONE;
}
