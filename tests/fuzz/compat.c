#include "harness.h"

#include "base/hash.h"
#include "compat/collapse.h"
#include "compat/difffolded.h"
#include "compat/graph.h"

// All three FlameGraph scripts, with options that any change of the bytes picks anew.
void try_scripts(const struct trial *trial)
{
    static const char *const palettes[] = {"hot", "java", "js", "chain"};
    uint64_t bits = XXH3_64bits(trial->data.data, trial->data.size);
    const char *paths[] = {trial->input, trial->input};
    struct remarks remarks = {0};
    struct error error;

    struct script_input input = script_input_of(&(string_vector){paths, 1, 1}, &remarks);
    struct collapse_options collapse = {
        .tid = bits & 1, .all = bits & 2, .addresses = bits & 4, .source_lines = bits & 8, .jobs = 1};
    collapse_perf(trial->nowhere, &input, &collapse);

    input = script_input_of(&(string_vector){paths, 1, 1}, &remarks);
    struct graph_options graph = {
        .font = "",
        .count_name = "samples",
        .palette = palettes[bits >> 8 & 3],
        .attributes_path = bits & 16 ? trial->input : NULL,
        .width = 1200,
        .frame_height = 16,
        .font_size = 12,
        .font_width = 0.59,
        .least_width = bits & 32 ? 0.1 : 0,
        .factor = 1,
        .reverse = bits & 64,
        .chart = bits & 128,
    };
    draw_graph(trial->nowhere, &input, &graph, &error);

    diff_folded(trial->nowhere, paths, (struct difffolded_options){bits & 1, bits & 2}, &remarks, &error);
    remarks_free(&remarks);
}
