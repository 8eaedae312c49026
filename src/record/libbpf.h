// The functions of libbpf that the recorder uses. The library is loaded on demand, so perflame runs without it.
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

struct libbpf {
    __typeof__(libbpf_set_print) *set_print;
    __typeof__(libbpf_probe_bpf_map_type) *probe_map_type;
    __typeof__(bpf_object__open_mem) *open;
    __typeof__(bpf_object__gen_loader) *generate_loader;
    __typeof__(bpf_object__next_map) *next_map;
    __typeof__(bpf_map__name) *map_name;
    __typeof__(bpf_object__load) *load;
    __typeof__(bpf_object__close) *close;
    __typeof__(bpf_object__next_program) *next_program;
    __typeof__(bpf_object__find_program_by_name) *find_program;
    __typeof__(bpf_object__find_map_fd_by_name) *find_map;
    __typeof__(bpf_program__set_expected_attach_type) *set_attach_type;
    __typeof__(bpf_program__fd) *program_descriptor;
    __typeof__(bpf_map_lookup_elem) *lookup;
    __typeof__(bpf_map_update_elem) *update;
    __typeof__(bpf_map_delete_elem) *remove;
    __typeof__(ring_buffer__new) *open_ring;
    __typeof__(ring_buffer__consume) *read_ring;
    __typeof__(ring_buffer__free) *close_ring;
};

// Returns false if the library is missing. It is told to print nothing, because the callers explain its failures.
bool libbpf_load(struct libbpf *library);
