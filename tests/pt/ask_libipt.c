// Usage: ask_libipt TRACE [FILE OFFSET SIZE ADDRESS]…
//
// Decodes a raw trace with libipt, and prints the address of each instruction, with a c after that of a call.
#include <err.h>
#include <intel-pt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { LARGEST_TRACE = 1 << 24 };

int main(int count, char **arguments)
{
    static uint8_t trace[LARGEST_TRACE];
    FILE *file = count > 1 ? fopen(arguments[1], "r") : NULL;
    if (!file)
        errx(2, "usage: ask_libipt TRACE [FILE OFFSET SIZE ADDRESS]...");
    struct pt_config config = {
        .size = sizeof config, .begin = trace, .end = trace + fread(trace, 1, sizeof trace, file)};
    fclose(file);
    struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(&config);
    for (char **next = arguments + 2; next + 4 <= arguments + count; next += 4)
        if (pt_image_add_file(pt_insn_get_image(decoder), next[0], strtoull(next[1], NULL, 0),
                              strtoull(next[2], NULL, 0), NULL, strtoull(next[3], NULL, 0)) < 0)
            errx(1, "cannot load %s", next[0]);
    int status = pt_insn_sync_forward(decoder);
    while (status >= 0) {
        struct pt_event event;
        struct pt_insn instruction = {0};
        if (status & pts_event_pending)
            status = pt_insn_event(decoder, &event, sizeof event);
        else
            status = pt_insn_next(decoder, &instruction, sizeof instruction);
        if (instruction.iclass != ptic_error)
            printf("%" PRIx64 "%s\n", instruction.ip, instruction.iclass == ptic_call ? " c" : "");
    }
    pt_insn_free_decoder(decoder);
    if (status != -pte_eos)
        errx(1, "%s", pt_errstr(pt_errcode(status)));
    return 0;
}
