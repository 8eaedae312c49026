#include "pt/packet.h"

static const char psb[PSB_SIZE + 1] = "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82";

static uint64_t read_48_bits(struct cursor *bytes)
{
    uint64_t low = read_u32(bytes);
    return low | (uint64_t)read_u16(bytes) << 32;
}

// Most addresses give only the bytes in which they differ from the last.
static struct pt_packet read_address(struct packet_reader *reader, enum packet_kind kind, uint8_t first)
{
    struct cursor *bytes = &reader->bytes;
    uint64_t last = reader->last_address, sign = UINT64_C(1) << 47;
    switch (first >> 5) {
    case 0:
        return (struct pt_packet){kind, 0};
    case 1:
        return (struct pt_packet){kind, reader->last_address = last >> 16 << 16 | read_u16(bytes)};
    case 2:
        return (struct pt_packet){kind, reader->last_address = last >> 32 << 32 | read_u32(bytes)};
    case 3:
        return (struct pt_packet){kind, reader->last_address = (read_48_bits(bytes) ^ sign) - sign};
    case 4:
        return (struct pt_packet){kind, reader->last_address = last >> 48 << 48 | read_48_bits(bytes)};
    case 6:
        return (struct pt_packet){kind, reader->last_address = read_u64(bytes)};
    default:
        return (struct pt_packet){.kind = PACKET_INVALID};
    }
}

static struct pt_packet read_cycles(struct cursor *bytes, uint8_t first)
{
    uint64_t cycles = first >> 3;
    bool goes_on = first & 4;
    for (unsigned shift = 5; goes_on && shift < 64; shift += 7) {
        uint8_t byte = read_u8(bytes);
        cycles |= (uint64_t)(byte >> 1) << shift;
        goes_on = byte & 1;
    }
    return (struct pt_packet){goes_on ? PACKET_INVALID : PACKET_CYC, cycles};
}

static struct pt_packet read_other(struct packet_reader *reader, uint8_t second)
{
    static const struct {
        uint8_t code, size;
        bool has_fup;
    } others[] = {
        {0x83, 0, false}, {0xc8, 5, false}, {0xc3, 9, false}, {0x53, 9, false}, // TraceStop, VMCS, MNT, EVD
        {0x12, 4, false}, {0x32, 8, false}, {0x92, 4, true},  {0xb2, 8, true},  // PTW
        {0x62, 0, false}, {0xe2, 0, true},  {0x33, 0, false}, {0xb3, 0, true},  // EXSTOP, BEP
        {0xc2, 8, false}, {0x22, 2, false}, {0xa2, 5, false},                   // MWAIT, PWRE, PWRX
    };
    if (second == 0x63) { // BBP
        reader->item_size = read_u8(&reader->bytes) & 0x80 ? 4 : 8;
        return (struct pt_packet){PACKET_OTHER, false};
    }
    if (second == 0x13) // CFE
        return (struct pt_packet){PACKET_OTHER, (read_u16(&reader->bytes) & 0x80) != 0};
    reader->item_size = (second & 0x7f) == 0x33 ? 0 : reader->item_size;
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (others[i].code == second) {
            cursor_skip(&reader->bytes, others[i].size);
            return (struct pt_packet){PACKET_OTHER, others[i].has_fup};
        }
    }
    return (struct pt_packet){.kind = PACKET_INVALID};
}

static struct pt_packet read_extended(struct packet_reader *reader)
{
    struct cursor *bytes = &reader->bytes;
    uint8_t second = read_u8(bytes);
    switch (second) {
    case 0xa3: {
        uint64_t payload = read_48_bits(bytes);
        return payload ? (struct pt_packet){PACKET_TNT, branch_bits(payload)}
                       : (struct pt_packet){.kind = PACKET_INVALID};
    }
    case 0x82:
        *reader = (struct packet_reader){.bytes = *bytes};
        return (struct pt_packet){.kind = bytes_start_with(read_bytes(bytes, PSB_SIZE - 2), psb + 2) ? PACKET_PSB
                                                                                                     : PACKET_INVALID};
    case 0xf3:
        *reader = (struct packet_reader){.bytes = *bytes};
        return (struct pt_packet){.kind = PACKET_OVF};
    case 0x23:
        return (struct pt_packet){.kind = PACKET_PSBEND};
    case 0x43:
        return (struct pt_packet){PACKET_PIP, read_48_bits(bytes)};
    case 0x03:
        return (struct pt_packet){PACKET_CBR, read_u16(bytes) & 0xffU};
    case 0x73: {
        uint64_t low = read_u32(bytes);
        return (struct pt_packet){PACKET_TMA, low | (uint64_t)read_u8(bytes) << 32};
    }
    default:
        return read_other(reader, second);
    }
}

static struct pt_packet read_plain(struct packet_reader *reader)
{
    struct cursor *bytes = &reader->bytes;
    uint8_t first = read_u8(bytes);
    if ((first & 3) == 3)
        return read_cycles(bytes, first);
    if ((first & 0x1f) == 0x0d)
        return read_address(reader, PACKET_TIP, first);
    if (first == 0)
        return (struct pt_packet){.kind = PACKET_PAD};
    if (first == 2)
        return read_extended(reader);
    if (reader->item_size && (first & 7) == 4) {
        cursor_skip(bytes, reader->item_size);
        return (struct pt_packet){PACKET_OTHER, false};
    }
    if (!(first & 1)) {
        reader->item_size = 0;
        return (struct pt_packet){PACKET_TNT, branch_bits(first >> 1)};
    }
    if (first == 0x59)
        return (struct pt_packet){PACKET_MTC, read_u8(bytes)};
    if (first == 0x19) {
        uint64_t low = read_48_bits(bytes);
        return (struct pt_packet){PACKET_TSC, low | (uint64_t)read_u8(bytes) << 48};
    }
    if (first == 0x99) {
        uint8_t mode = read_u8(bytes);
        return (struct pt_packet){mode >> 5 == 0   ? PACKET_MODE_EXEC
                                  : mode >> 5 == 1 ? PACKET_MODE_TSX
                                                   : PACKET_INVALID,
                                  mode};
    }
    switch (first & 0x1f) {
    case 0x11:
        return read_address(reader, PACKET_ENABLE, first);
    case 0x01:
        return read_address(reader, PACKET_DISABLE, first);
    case 0x1d:
        return read_address(reader, PACKET_FUP, first);
    default:
        return (struct pt_packet){.kind = PACKET_INVALID};
    }
}

struct pt_packet read_rare_packet(struct packet_reader *reader)
{
    const uint8_t *start = reader->bytes.next;
    struct pt_packet packet = read_plain(reader);
    if (reader->bytes.failed)
        return (struct pt_packet){.kind = PACKET_END};
    if (packet.kind == PACKET_INVALID)
        reader->bytes.next = start + 1;
    return packet;
}

size_t find_psb(struct bytes bytes)
{
    const uint8_t *found = bytes.size ? memmem(bytes.data, bytes.size, psb, PSB_SIZE) : NULL;
    if (!found)
        return bytes.size;
    // The packet before it may end in the same two bytes.
    size_t offset = (size_t)(found - bytes.data);
    while (bytes_start_with(bytes_slice(bytes, offset + PSB_SIZE, 2), psb + PSB_SIZE - 2))
        offset += 2;
    return offset;
}

const char *packet_name(enum packet_kind kind)
{
    static const char *const names[] = {"PAD",      "TNT", "TIP", "TIP.PGE", "TIP.PGD", "FUP", "MODE.Exec",
                                        "MODE.TSX", "TSC", "TMA", "MTC",     "CYC",     "CBR", "PSB",
                                        "PSBEND",   "OVF", "PIP", "other",   "invalid", "end"};
    _Static_assert(COUNT_OF(names) == PACKET_END + 1, "each kind has a name");
    return names[kind];
}
