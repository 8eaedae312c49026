#include "runtime/cpython/line_table.h"

static uint32_t widen_signed(uint8_t byte)
{
    return (byte ^ 128U) - 128;
}

// Until 3.9, each pair of bytes moves the address and then the line.
static uint32_t line_in_lnotab(struct cursor table, uint32_t line, uint32_t offset)
{
    for (uint32_t address = 0; cursor_left(&table) && (address += read_u8(&table)) <= offset;)
        line += widen_signed(read_u8(&table));
    return line;
}

// In 3.10, each pair gives the size of a range and its line.
static uint32_t line_in_ranges(struct cursor table, uint32_t line, uint32_t offset)
{
    enum { NO_LINE = 128 };
    for (uint32_t end = 0; cursor_left(&table);) {
        end += read_u8(&table);
        uint8_t step = read_u8(&table);
        line += step == NO_LINE ? 0 : widen_signed(step);
        if (offset < end)
            return step == NO_LINE ? 0 : line;
    }
    return 0;
}

// A number has six bits in each byte, the lowest first, and its sign in the lowest of all.
static uint32_t read_line_step(struct cursor *table)
{
    uint32_t number = 0;
    for (unsigned shift = 0, byte = 64; byte & 64 && shift < 32; shift += 6) {
        byte = read_u8(table);
        number |= (byte & 63) << shift;
    }
    return number & 1 ? -(number >> 1) : number >> 1;
}

// From 3.11 on, an entry's first byte has its top bit set, and gives its form and its number of code units.
static uint32_t line_in_locations(struct cursor table, uint32_t line, uint32_t offset)
{
    enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LOCATION = 15 };
    for (uint32_t end = 0; cursor_left(&table);) {
        uint8_t first = read_u8(&table);
        if (first < 128) // It is a column of the last entry.
            continue;
        unsigned form = first >> 3 & 15;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += read_line_step(&table);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
        end += 2 * ((first & 7U) + 1);
        if (offset < end)
            return form == NO_LOCATION ? 0 : line;
    }
    return 0;
}

uint32_t cpython_line_at(unsigned minor, struct bytes table, uint32_t first_line, uint32_t offset)
{
    struct cursor cursor = cursor_over(table, false);
    return minor < 10    ? line_in_lnotab(cursor, first_line, offset)
           : minor == 10 ? line_in_ranges(cursor, first_line, offset)
                         : line_in_locations(cursor, first_line, offset);
}
