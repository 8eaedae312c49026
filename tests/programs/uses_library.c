// Folds an input through libperflame's walk, as a program built against an older or newer header would.
#include <perflame.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void print_from_root(const struct perflame_profile *profile, uint32_t number)
{
    struct perflame_frame frame = {.size = offsetof(struct perflame_frame, kind), .kind = 99};
    if (!perflame_frame(profile, number, &frame))
        return;
    print_from_root(profile, frame.caller);
    printf(";%s%s", frame.name, frame.kind == 99 ? "" : " overwritten");
}

int main(int count, const char **arguments)
{
    struct {
        struct perflame_options known;
        long newer;
    } options = {{.size = sizeof options, .weight = PERFLAME_WEIGHT_SAMPLES, .no_inline = true, .hide = "^__libc"},
                 count > 2 && strcmp(arguments[2], "newer") == 0};
    struct perflame_profile *profile;
    struct perflame_error *error = perflame_load(&arguments[1], 1, &options.known, &profile);
    if (error) {
        puts(perflame_error_message(error));
        perflame_error_free(error);
        return 0;
    }
    struct perflame_stack stack = {.size = sizeof stack};
    for (size_t i = 0; perflame_stack(profile, i, &stack); i++) {
        printf("%s", stack.thread_name);
        print_from_root(profile, stack.leaf);
        printf(" %" PRIu64 "\n", stack.weight);
    }
    perflame_free(profile);
    return 0;
}
