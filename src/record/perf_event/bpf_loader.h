// Loads a BPF object that has one program, and gives the descriptors of that program and of its maps.
//
// libbpf takes 12 ms to read the kernel's types. So it only generates a loader, as for a light skeleton, and the kernel
// relocates the program by the types that it has in memory.
#pragma once

#include "base/cursor.h"
#include "record/libbpf.h"

struct bpf_loader {
    struct libbpf library;
    struct bytes image;
    struct bpf_object *object; // NULL unless `generated` is ready
    struct gen_loader_opts generated;
};

// Does the work that lies outside the kernel. Returns false if libbpf is missing, or the user may not use BPF.
bool bpf_loader_prepare(struct bpf_loader *loader, struct bytes image);

// Has the kernel verify the program. The caller closes all the descriptors, which are set only on success. `maps` gets
// one for each of `map_names`, which ends with NULL.
bool bpf_loader_run(struct bpf_loader *loader, int *program, const char *const *map_names, int *maps);

// The library's functions can still be used afterwards. A zeroed loader may be closed.
void bpf_loader_close(struct bpf_loader *loader);
