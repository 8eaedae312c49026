// Reconstructs the time from the timing packets of a trace.
#pragma once

#include "pt/packet.h"

// What a recording says about its processor's clocks. A ratio with a 0 in it is unknown.
struct clock_rates {
    uint64_t zero, multiplier, shift;                // from TSC ticks to the recording's nanoseconds
    uint64_t crystal_numerator, crystal_denominator; // the TSC ticks in one of the crystal's
    uint64_t base_ratio;                             // of the TSC to the bus clock
    unsigned mtc_shift;
};

// Set `rates` and `reference`, and zero the rest.
struct trace_clock {
    const struct clock_rates *rates;
    uint64_t reference;    // a nearby TSC value, which supplies the top byte that packets lack
    uint64_t anchor;       // the last TSC or MTC packet's time; 0 before the first
    uint64_t cycles;       // since the anchor
    uint64_t cycle_length; // in 65,536ths of a tick
    uint64_t crystal_start, crystal_ticks, crystal_reading;
    enum { CRYSTAL_UNKNOWN, CRYSTAL_TIED, CRYSTAL_RUNNING } crystal;
};

// Updates the clock from a TSC, TMA, MTC, CYC or CBR packet. Returns whether the packet gave a new time.
bool trace_clock_take(struct trace_clock *clock, struct pt_packet packet);

static inline uint64_t trace_clock_ticks(const struct trace_clock *clock)
{
    return clock->anchor + (clock->cycles * clock->cycle_length >> 16);
}

static inline uint64_t nanoseconds_in_ticks(const struct clock_rates *rates, uint64_t ticks)
{
    return (uint64_t)((unsigned __int128)ticks * rates->multiplier >> rates->shift);
}

// Returns nanoseconds in the recording's clock, or 0 before the first TSC packet.
static inline uint64_t trace_clock_time(const struct trace_clock *clock)
{
    return clock->anchor ? clock->rates->zero + nanoseconds_in_ticks(clock->rates, trace_clock_ticks(clock)) : 0;
}
