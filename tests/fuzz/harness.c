// One harness for every parser. It writes the fuzzer's bytes to $FUZZED_FILE, reads $FUZZED_INPUT, which is that file
// or a recording that needs it, and writes the result out.
#include "export/diagnosis.h"
#include "export/svg.h"
#include "import/import.h"

#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = getenv("FUZZED_FILE"), *input = getenv("FUZZED_INPUT");
    FILE *file = path && input ? fopen(path, "we") : NULL, *nowhere = fopen("/dev/null", "we");
    if (!file || !nowhere || fwrite(data, 1, size, file) != size || fclose(file) != 0)
        abort();
    // Mutations change the size often, so each input is soon tried with each choice.
    struct load_options options = {
        .inlined = true,
        .lines = true,
        .timeline = size & 1,
        .calls = size & 2,
        .clock = size % 7 == 0 ? CLOCK_WALL : CLOCK_ON_CPU,
        .event = size % 5 == 0 ? "all" : NULL,
        .jobs = 1,
    };
    struct profile profile;
    struct error error;
    profile_init(&profile);
    if (import_profile(&profile, input, &options, &error) && profile.samples.count) {
        struct quality quality = profile_quality(&profile);
        write_svg(nowhere, &profile, &quality, (struct svg_options){0});
        write_diagnosis_json(nowhere, &profile, &quality);
    }
    profile_free(&profile);
    fclose(nowhere);
    return 0;
}
