// Declares a map in a BPF program.
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#define MAP(name, map_type, entries, key_type, value_type)                                                             \
    struct {                                                                                                           \
        __uint(type, map_type);                                                                                        \
        __uint(max_entries, entries);                                                                                  \
        __uint(key_size, sizeof(key_type));                                                                            \
        __uint(value_size, sizeof(value_type));                                                                        \
    } name SEC(".maps")
