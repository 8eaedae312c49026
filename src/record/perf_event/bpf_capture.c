#include "record/perf_event/bpf_capture.h"

#ifdef PERFLAME_BPF

#include "record/event_plan.h"
#include "record/libbpf.h"

#include <sys/ioctl.h>
#include <time.h>

extern const char capture_bpf[];
extern const size_t capture_bpf_size;

static bool load_object(struct bpf_capture *bpf)
{
    struct libbpf *library = bpf->library = allocate(1, sizeof *library);
    if (!libbpf_load(library))
        return false;
    // The probe spares a user without the right the reading of the kernel's types.
    if (library->probe_map_type(BPF_MAP_TYPE_LRU_HASH, NULL) != 1 ||
        !(bpf->object = library->open(capture_bpf, capture_bpf_size, NULL)) || library->load(bpf->object) != 0)
        return false;
    bpf->program = library->program_descriptor(library->next_program(bpf->object, NULL));
    bpf->targets = library->find_map(bpf->object, "targets");
    return true;
}

// Gives the program an event on each CPU, in the map of this name.
static bool open_outputs(struct bpf_capture *bpf, const struct rings *rings, const char *map, bool wakes)
{
    struct perf_event_attr attribute = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attribute,
        .config = PERF_COUNT_SW_BPF_OUTPUT,
        .sample_period = 1,
        .sample_type = COMMON_SAMPLE_FIELDS | (wakes ? 0 : PERF_SAMPLE_RAW),
        .sample_id_all = true,
        .wakeup_events = wakes,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
    for_each (ring, &rings->rings) {
        struct event_descriptor output = {open_perf_event(&attribute, -1, (int)ring->cpu, 0), ring->cpu};
        uint64_t id;
        if (output.descriptor < 0)
            return false;
        vector_push(&bpf->outputs, output);
        if (ioctl(output.descriptor, PERF_EVENT_IOC_ID, &id) != 0 || !rings_connect(rings, output) ||
            bpf->library->update(bpf->library->find_map(bpf->object, map), &output.cpu, &output.descriptor, BPF_ANY))
            return false;
        table_intern(&bpf->output_ids, &id);
    }
    return true;
}

bool bpf_capture_load(struct bpf_capture *bpf, const struct rings *rings)
{
    if (load_object(bpf) && open_outputs(bpf, rings, "captures", false) && open_outputs(bpf, rings, "doorbells", true))
        return true;
    bpf_capture_free(bpf);
    return false;
}

void bpf_capture_add_target(const struct bpf_capture *bpf, struct process_key key, struct bytes target)
{
    bpf->library->update(bpf->targets, &key, target.data, BPF_ANY);
}

void bpf_capture_free(struct bpf_capture *bpf)
{
    if (bpf->object)
        bpf->library->close(bpf->object);
    free(bpf->library);
    event_descriptors_close(&bpf->outputs);
    table_free(&bpf->output_ids);
    *bpf = (struct bpf_capture){0};
}

#else

bool bpf_capture_load(struct bpf_capture *bpf, const struct rings *rings)
{
    (void)bpf, (void)rings;
    return false;
}

void bpf_capture_add_target(const struct bpf_capture *bpf, struct process_key key, struct bytes target)
{
    (void)bpf, (void)key, (void)target;
}

void bpf_capture_free(struct bpf_capture *bpf)
{
    (void)bpf;
}

#endif
