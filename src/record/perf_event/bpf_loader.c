#include "base/memory.h"

#ifdef PERFLAME_BPF

#include "record/perf_event/bpf_loader.h"

#include "base/text.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>

#include <bpf/skel_internal.h> // It needs errno.h first.

enum { MOST_MAPS = 32 };

static int duplicate(int descriptor)
{
    return fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
}

// The maps' descriptors come in the object's order, and the program's follows them.
struct loader_context {
    struct bpf_loader_ctx header;
    struct bpf_map_desc results[MOST_MAPS + 1];
};

bool bpf_loader_prepare(struct bpf_loader *loader, struct bytes image)
{
    const struct libbpf *library = &loader->library;
    *loader = (struct bpf_loader){.image = image, .generated.sz = sizeof loader->generated};
    if (!libbpf_load(&loader->library) || library->probe_map_type(BPF_MAP_TYPE_LRU_HASH, NULL) != 1)
        return false;
    loader->object = library->open(image.data, image.size, NULL);
    if (loader->object &&
        (library->generate_loader(loader->object, &loader->generated) != 0 || library->load(loader->object) != 0))
        bpf_loader_close(loader);
    return true;
}

static bool load_in_kernel(const struct bpf_loader *loader, int *program, const char *const *map_names, int *maps)
{
    const struct libbpf *library = &loader->library;
    struct loader_context context = {.header.sz = sizeof context};
    struct bpf_load_and_run_opts run = {.ctx = &context.header,
                                        .data = loader->generated.data,
                                        .insns = loader->generated.insns,
                                        .data_sz = loader->generated.data_sz,
                                        .insns_sz = loader->generated.insns_sz};
    if (!loader->object || bpf_load_and_run(&run) != 0)
        return false;
    const struct bpf_map_desc *result = context.results;
    for (struct bpf_map *map = NULL; (map = library->next_map(loader->object, map)); result++) {
        assert(result < context.results + MOST_MAPS);
        size_t i = 0;
        while (map_names[i] && !equal_strings(map_names[i], library->map_name(map)))
            i++;
        if (map_names[i])
            maps[i] = result->map_fd;
        else
            close(result->map_fd);
    }
    memcpy(program, result, sizeof(struct bpf_prog_desc));
    return true;
}

bool bpf_loader_run(struct bpf_loader *loader, int *program, const char *const *map_names, int *maps)
{
    const struct libbpf *library = &loader->library;
    if (load_in_kernel(loader, program, map_names, maps))
        return true;
    // A security module may forbid loader programs and allow ours.
    bpf_loader_close(loader);
    if (!(loader->object = library->open(loader->image.data, loader->image.size, NULL)) ||
        library->load(loader->object) != 0)
        return false;
    *program = duplicate(library->program_descriptor(library->next_program(loader->object, NULL)));
    for (size_t i = 0; map_names[i]; i++)
        maps[i] = duplicate(library->find_map(loader->object, map_names[i]));
    return true;
}

void bpf_loader_close(struct bpf_loader *loader)
{
    if (loader->object)
        loader->library.close(loader->object);
    loader->object = NULL;
}

#endif
