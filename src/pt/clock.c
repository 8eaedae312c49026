#include "pt/clock.h"

static void set_anchor(struct trace_clock *clock, uint64_t ticks)
{
    clock->anchor = ticks;
    clock->cycles = 0;
}

// A TSC packet lacks the top byte.
static uint64_t nearest_to(uint64_t reference, uint64_t low_bits)
{
    const uint64_t wrap = UINT64_C(1) << 56;
    uint64_t ahead = (low_bits - reference) % wrap;
    return ahead < wrap / 2 || reference < wrap - ahead ? reference + ahead : reference + ahead - wrap;
}

// An MTC packet has eight bits from the middle of the crystal's count, and a TMA packet the lowest sixteen.
static bool take_crystal(struct trace_clock *clock, uint64_t payload)
{
    const struct clock_rates *rates = clock->rates;
    if (clock->crystal == CRYSTAL_UNKNOWN || !rates->crystal_numerator || !rates->crystal_denominator)
        return false;
    bool is_first = clock->crystal == CRYSTAL_TIED;
    uint64_t period = UINT64_C(1) << rates->mtc_shift, reading = payload * period;
    uint64_t wrap = is_first ? MIN(256 * period, 65536) : 256 * period;
    uint64_t passed = (reading - clock->crystal_reading) % wrap;
    if (is_first && passed > wrap - period)
        return false; // it was due before the TSC packet
    clock->crystal = CRYSTAL_RUNNING;
    clock->crystal_reading = reading;
    clock->crystal_ticks += passed;
    set_anchor(clock,
               clock->crystal_start + clock->crystal_ticks * rates->crystal_numerator / rates->crystal_denominator);
    return true;
}

bool trace_clock_take(struct trace_clock *clock, struct pt_packet packet)
{
    switch (packet.kind) {
    case PACKET_CYC:
        clock->cycles += packet.value;
        return clock->anchor && clock->cycle_length;
    case PACKET_MTC:
        return take_crystal(clock, packet.value);
    case PACKET_TSC:
        set_anchor(clock, MAX(nearest_to(clock->reference, packet.value), 1));
        clock->crystal = CRYSTAL_UNKNOWN;
        return true;
    case PACKET_TMA:
        clock->crystal = clock->anchor ? CRYSTAL_TIED : CRYSTAL_UNKNOWN;
        clock->crystal_start = clock->anchor - (packet.value >> 24 & 0x1ff);
        clock->crystal_reading = packet.value & 0xffff;
        clock->crystal_ticks = 0;
        return false;
    default:
        if (clock->anchor)
            set_anchor(clock, trace_clock_ticks(clock));
        clock->cycle_length = packet.value ? (clock->rates->base_ratio << 16) / packet.value : 0;
        return false;
    }
}
