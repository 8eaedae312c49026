#include "record/perf_event/bpf_capture.h"

#ifdef PERFLAME_BPF

#include "record/event_plan.h"
#include "record/perf_event/bpf_loader.h"

#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

extern const char capture_bpf[];
extern const size_t capture_bpf_size;

bool bpf_capture_prepare(struct bpf_capture *bpf)
{
    bpf->loader = allocate(1, sizeof *bpf->loader);
    if (bpf_loader_prepare(bpf->loader, (struct bytes){(const uint8_t *)capture_bpf, capture_bpf_size}))
        return true;
    bpf_capture_free(bpf);
    return false;
}

bool bpf_capture_load(struct bpf_capture *bpf)
{
    static const char *const map_names[CAPTURE_MAP_COUNT + 1] = {
        [MAP_CAPTURES] = "captures", [MAP_DOORBELLS] = "doorbells", [MAP_DELTAS] = "deltas",
        [MAP_TARGETS] = "targets",   [MAP_GO_FLAG] = "go_flag",
    };
    if (bpf->loader && bpf_loader_run(bpf->loader, &bpf->program, map_names, bpf->maps))
        return bpf->is_loaded = true;
    bpf_capture_free(bpf);
    return false;
}

// Gives the program an event on each CPU, in this map. Its records have `fields` beside the common ones.
static bool open_outputs(struct bpf_capture *bpf, const struct rings *rings, enum capture_map map, uint64_t fields)
{
    struct perf_event_attr attribute = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attribute,
        .config = PERF_COUNT_SW_BPF_OUTPUT,
        .sample_period = 1,
        .sample_type = COMMON_SAMPLE_FIELDS | fields,
        .sample_regs_user = fields & PERF_SAMPLE_REGS_USER ? own_architecture()->usual_register_mask : 0,
        .sample_id_all = true,
        .wakeup_events = map == MAP_DOORBELLS,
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
            bpf->loader->library.update(bpf->maps[map], &output.cpu, &output.descriptor, BPF_ANY))
            return false;
        table_entry(&bpf->output_ids, &id)->map = map;
    }
    return true;
}

bool bpf_capture_connect(struct bpf_capture *bpf, const struct rings *rings)
{
    if (bpf->is_loaded && open_outputs(bpf, rings, MAP_CAPTURES, PERF_SAMPLE_RAW) &&
        open_outputs(bpf, rings, MAP_DOORBELLS, 0) &&
        open_outputs(bpf, rings, MAP_DELTAS, PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER))
        return true;
    bpf_capture_free(bpf);
    return false;
}

void bpf_capture_add_target(const struct bpf_capture *bpf, struct process_key key, struct bytes target)
{
    bpf->loader->library.update(bpf->maps[MAP_TARGETS], &key, target.data, BPF_ANY);
}

void bpf_capture_expect_go(const struct bpf_capture *bpf)
{
    bpf->loader->library.update(bpf->maps[MAP_GO_FLAG], &(uint32_t){0}, &(uint32_t){true}, BPF_ANY);
}

void bpf_capture_free(struct bpf_capture *bpf)
{
    if (bpf->is_loaded) {
        close(bpf->program);
        for (size_t i = 0; i < COUNT_OF(bpf->maps); i++)
            close(bpf->maps[i]);
    }
    if (bpf->loader)
        bpf_loader_close(bpf->loader);
    free(bpf->loader);
    event_descriptors_close(&bpf->outputs);
    table_free(&bpf->output_ids);
    *bpf = (struct bpf_capture){0};
}

#else

bool bpf_capture_prepare(struct bpf_capture *bpf)
{
    (void)bpf;
    return false;
}

bool bpf_capture_load(struct bpf_capture *bpf)
{
    (void)bpf;
    return false;
}

void bpf_capture_expect_go(const struct bpf_capture *bpf)
{
    (void)bpf;
}

bool bpf_capture_connect(struct bpf_capture *bpf, const struct rings *rings)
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
