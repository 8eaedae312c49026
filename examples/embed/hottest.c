// Usage: hottest INPUT [FORMAT OUTPUT]. Prints the heaviest stack of a profile, and converts the profile.
#include <perflame.h>

#include <inttypes.h>
#include <stdio.h>

static void print_heaviest(const struct perflame_profile *profile)
{
    struct perflame_stack stack = {.size = sizeof stack}, heaviest = stack;
    uint64_t total = 0;
    for (size_t i = 0; perflame_stack(profile, i, &stack); i++) {
        total += stack.weight;
        heaviest = stack.weight > heaviest.weight ? stack : heaviest;
    }
    printf("%" PRIu64 " of %" PRIu64 " %s\n", heaviest.weight, total, perflame_unit(profile));
    struct perflame_frame frame = {.size = sizeof frame};
    for (uint32_t at = heaviest.leaf; perflame_frame(profile, at, &frame); at = frame.caller)
        printf("  %s%s\n", frame.name, frame.inlined ? " (inlined)" : "");
}

int main(int count, const char **arguments)
{
    if (count != 2 && count != 4)
        return 2;
    struct perflame_options options = {.size = sizeof options, .format = count == 4 ? arguments[2] : NULL};
    struct perflame_profile *profile;
    struct perflame_error *error = perflame_load(&arguments[1], 1, &options, &profile);
    for (size_t i = 0; !error && perflame_warning(profile, i); i++)
        fprintf(stderr, "warning: %s\n", perflame_warning(profile, i));
    if (!error && options.format)
        error = perflame_write(profile, options.format, arguments[3]);
    else if (!error)
        print_heaviest(profile);
    perflame_free(profile);
    if (!error)
        return 0;
    fprintf(stderr, "error: %s\n", perflame_error_message(error));
    perflame_error_free(error);
    return 1;
}
