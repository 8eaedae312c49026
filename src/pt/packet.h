// Parses the packets of Intel Processor Trace, as volume 3 of Intel's Software Developer's Manual specifies them.
#pragma once

#include "base/cursor.h"

enum packet_kind {
    PACKET_PAD,
    PACKET_TNT, // `value` is branch bits
    PACKET_TIP, // of these four, `value` is the address, or 0 if it is withheld
    PACKET_ENABLE,
    PACKET_DISABLE,
    PACKET_FUP,
    PACKET_MODE_EXEC,
    PACKET_MODE_TSX,
    PACKET_TSC,
    PACKET_TMA,
    PACKET_MTC,
    PACKET_CYC,
    PACKET_CBR,
    PACKET_PSB,
    PACKET_PSBEND,
    PACKET_OVF,
    PACKET_PIP,
    PACKET_OTHER,   // power, PTWRITE, PEBS and the like; `value` is whether the next FUP belongs to it
    PACKET_INVALID, // the reader has moved on by one byte
    PACKET_END,     // also for a packet that is cut short
};

enum { SHORT_TIP = 0x2d, LONGER_TIP = 0x4d, PSB_SIZE = 16, MODE_64_BIT = 1, MODE_ABORTED = 2 };

// Branch bits stand at the top of a word, oldest first, and a set bit marks their end.
#define NO_BITS (UINT64_C(1) << 63)

struct pt_packet {
    enum packet_kind kind;
    uint64_t value;
};

struct packet_reader {
    struct cursor bytes;
    uint64_t last_address;
    uint8_t item_size; // within a block of PEBS items, which look like TNT packets; else 0
};

static inline struct packet_reader packet_reader_over(struct bytes bytes)
{
    return (struct packet_reader){.bytes = cursor_over(bytes, HOST_IS_BIG_ENDIAN)};
}

// `payload` has a set bit above its branch bits.
static inline uint64_t branch_bits(uint64_t payload)
{
    return (payload << 1 | 1) << __builtin_clzll(payload);
}

static inline bool is_short_tnt(uint8_t first)
{
    return !(first & 1) && first > 2;
}

// The slow path of read_packet().
struct pt_packet read_rare_packet(struct packet_reader *reader);

// Reads the next packet. It never reads past the end, and reports bad bytes as PACKET_INVALID.
static inline struct pt_packet read_packet(struct packet_reader *reader)
{
    uint8_t first = cursor_left(&reader->bytes) ? *reader->bytes.next : 1;
    // Most TIPs give two or four bytes, and most CYCs have just one.
    if ((first == SHORT_TIP || first == LONGER_TIP) && cursor_left(&reader->bytes) > sizeof(uint32_t)) {
        struct cursor payload = {reader->bytes.next + 1, reader->bytes.end, HOST_IS_BIG_ENDIAN, false};
        uint64_t mask = first == SHORT_TIP ? UINT16_MAX : UINT32_MAX;
        reader->last_address = (reader->last_address & ~mask) | (read_u32(&payload) & mask);
        reader->bytes.next += first == SHORT_TIP ? 3 : 5;
        return (struct pt_packet){PACKET_TIP, reader->last_address};
    }
    if ((first & 7) == 3)
        return (struct pt_packet){PACKET_CYC, *reader->bytes.next++ >> 3};
    if (!is_short_tnt(first) || reader->item_size)
        return read_rare_packet(reader);
    reader->bytes.next++;
    return (struct pt_packet){PACKET_TNT, branch_bits(first >> 1)};
}

// Adds to a TNT packet's bits those of the short ones that follow it, as far as they fit.
static inline uint64_t join_bits(struct packet_reader *reader, uint64_t bits)
{
    const uint8_t *next = reader->bytes.next;
    for (unsigned room = (unsigned)__builtin_ctzll(bits); room >= 6 && next < reader->bytes.end && is_short_tnt(*next);
         next++) {
        uint64_t more = branch_bits(*next >> 1);
        bits = (bits & (bits - 1)) | more >> (63 - room);
        room -= 63 - (unsigned)__builtin_ctzll(more);
    }
    reader->bytes.next = next;
    return bits;
}

// Returns the offset of the first PSB, or the size of `bytes` if there is none.
size_t find_psb(struct bytes bytes);

static inline void skip_to_psb(struct packet_reader *reader)
{
    cursor_skip(&reader->bytes, find_psb((struct bytes){reader->bytes.next, cursor_left(&reader->bytes)}));
}

// Returns the name that perf prints.
const char *packet_name(enum packet_kind kind);
