// The numbers in perf.data that <linux/perf_event.h> lacks, because they are perf's own or newer than the header.
// The specification is Linux's tools/perf/Documentation/perf.data-file-format.txt.
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#define PERF_MAGIC UINT64_C(0x32454c4946524550) // "PERFILE2" in the writer's byte order

enum { PIPE_HEADER_SIZE = 16, FILE_HEADER_SIZE = 104, RECORD_HEADER_SIZE = 8, MAX_RECORD_SIZE = 65535 };

enum record_type {
    RECORD_CALLCHAIN_DEFERRED = 22,
    RECORD_LAST_FROM_KERNEL = RECORD_CALLCHAIN_DEFERRED,
    RECORD_HEADER_ATTR = 64,
    RECORD_HEADER_EVENT_TYPE = 65,
    RECORD_HEADER_TRACING_DATA = 66,
    RECORD_HEADER_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_AUXTRACE_INFO = 70,
    RECORD_AUXTRACE = 71,
    RECORD_THREAD_MAP = 73,
    RECORD_EVENT_UPDATE = 78,
    RECORD_HEADER_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
    RECORD_LAST_FROM_PERF = 84,
};

enum feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_OSRELEASE = 4,
    FEATURE_VERSION = 5,
    FEATURE_ARCH = 6,
    FEATURE_NRCPUS = 7,
    FEATURE_CMDLINE = 11,
    FEATURE_EVENT_DESC = 12,
    FEATURE_GROUP_DESC = 17,
    FEATURE_STAT = 19,
    FEATURE_DIR_FORMAT = 24,
    FEATURE_COMPRESSED = 27,
    FEATURE_CPU_PMU_CAPS = 28,
    FEATURE_CLOCK_DATA = 29,
    FEATURE_SHAREABLE_COMMAND = 210, // ours: a version, and the command as it may be shared
    FEATURE_INTERRUPTED = 211,       // ours: the command was told to end, or has crashed
    FEATURE_COUNT = 256,
};

enum { SHAREABLE_COMMAND_VERSION = 1, INTERRUPTED_VERSION = 1 };

// Positions in the bit field of perf_event_attr.
enum attribute_flag {
    ATTRIBUTE_INHERIT = 1,
    ATTRIBUTE_FREQUENCY = 10,
    ATTRIBUTE_SAMPLE_ID_ALL = 18,
    ATTRIBUTE_EXCLUDE_CALLCHAIN_USER = 22,
    ATTRIBUTE_USE_CLOCKID = 25,
};

#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
#define BRANCH_SAMPLE_COUNTERS (UINT64_C(1) << 19)

enum { MISC_BUILD_ID_SIZE = 1 << 15, EVENT_UPDATE_NAME = 2, DEFAULT_MAX_STACK = 127 };
