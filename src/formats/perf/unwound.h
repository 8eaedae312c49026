// What perflame's recorder adds to the format, in ways that perf passes over. docs/recording.md describes it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// An attribute with this sample_max_stack has callchains that were unwound while recording. Each is complete unless its
// last entry is a cut mark.
enum { UNWOUND_MAX_STACK = 65535 };

// These numbers are stored.
enum cut_reason { CUT_COPY_ENDED = 1, CUT_COPY_STOPPED = 2, CUT_BROKEN = 3 };

// "CUT", the reason, and the number of an entry in FEATURE_JOINS or 0xffffffff. No code lies at such an address.
static inline uint64_t cut_mark(enum cut_reason reason, uint32_t join)
{
    return UINT64_C(0x435554) << 40 | (uint64_t)reason << 32 | join;
}

static inline bool is_cut_mark(uint64_t entry)
{
    return entry >> 40 == 0x435554;
}

static inline enum cut_reason cut_mark_reason(uint64_t mark)
{
    return mark >> 32 & 0xff;
}

// A feature section of struct join: the frames through which cut stacks are known to go on.
enum { FEATURE_JOINS = 200 };

// While the recorder runs, it keeps the data's size up to date so that perf can read the file if it is killed. This
// stands meanwhile in the header's unused offset of event types.
enum { STILL_RECORDING = 1 };
