// The time, from the timing packets seen so far.
#pragma once

#include "pt/packet.h"

// What a recording says about its processor's clocks. A ratio with a 0 in it is unknown.
struct clock_rates {
    uint64_t zero, multiplier, shift;                // from TSC ticks to the recording's nanoseconds
    uint64_t crystal_numerator, crystal_denominator; // the TSC ticks in one of the crystal's
    uint64_t base_ratio;                             // of the TSC to the bus clock
    unsigned mtc_shift;
};

// Zeroed but for the first two.
struct trace_clock {
    const struct clock_rates *rates;
    uint64_t reference;    // a TSC value nearby, for the top byte
    uint64_t anchor;       // the last TSC or MTC packet's time; 0 before the first
    uint64_t cycles;       // since then
    uint64_t cycle_length; // in 65,536ths of a tick
    uint64_t crystal_start, crystal_ticks, crystal_reading;
    enum { CRYSTAL_UNKNOWN, CRYSTAL_TIED, CRYSTAL_RUNNING } crystal;
};

// Takes TSC, TMA, MTC, CYC and CBR. Returns whether that told the time.
bool trace_clock_take(struct trace_clock *clock, struct packet packet);

static inline uint64_t trace_clock_ticks(const struct trace_clock *clock)
{
    return clock->anchor + (clock->cycles * clock->cycle_length >> 16);
}

static inline uint64_t nanoseconds_in_ticks(const struct clock_rates *rates, uint64_t ticks)
{
    return (uint64_t)((unsigned __int128)ticks * rates->multiplier >> rates->shift);
}

// 0 while it is unknown.
static inline uint64_t trace_clock_time(const struct trace_clock *clock)
{
    return clock->anchor ? clock->rates->zero + nanoseconds_in_ticks(clock->rates, trace_clock_ticks(clock)) : 0;
}
