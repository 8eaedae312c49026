#include "base/library.h"
#include "base/memory.h"

#ifdef PERFLAME_BPF

#include "record/libbpf.h"

bool libbpf_load(struct libbpf *library)
{
    const struct library_function functions[] = {
        {"libbpf_set_print", &library->set_print},
        {"libbpf_probe_bpf_map_type", &library->probe_map_type},
        {"bpf_object__open_mem", &library->open},
        {"bpf_object__gen_loader", &library->generate_loader},
        {"bpf_object__next_map", &library->next_map},
        {"bpf_map__name", &library->map_name},
        {"bpf_object__load", &library->load},
        {"bpf_object__close", &library->close},
        {"bpf_object__next_program", &library->next_program},
        {"bpf_object__find_program_by_name", &library->find_program},
        {"bpf_object__find_map_fd_by_name", &library->find_map},
        {"bpf_program__set_expected_attach_type", &library->set_attach_type},
        {"bpf_program__fd", &library->program_descriptor},
        {"bpf_map_lookup_elem", &library->lookup},
        {"bpf_map_update_elem", &library->update},
        {"bpf_map_delete_elem", &library->remove},
        {"ring_buffer__new", &library->open_ring},
        {"ring_buffer__consume", &library->read_ring},
        {"ring_buffer__free", &library->close_ring},
    };
    if (!load_library("libbpf.so.1", functions, COUNT_OF(functions)))
        return false;
    library->set_print(NULL);
    return true;
}

#endif
