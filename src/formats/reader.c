#include "formats/reader.h"

#include "base/text.h"

bool import_set_unit(struct profile *profile, const struct input *input, const char *unit, struct error *error)
{
    if (profile->unit.name && !equal_strings(profile_text(profile, profile->unit.name), unit))
        return fail_as(
            error, ERROR_INVALID_OPTION,
            "%s: it counts %s, and the inputs before it count %s. " CLI_OR(
                "Pick one event with --event, or use --weight samples", "Pick one event, or weigh by samples"),
            input->name, unit, profile_text(profile, profile->unit.name));
    profile->unit = unit_parse(&profile->strings, unit);
    return true;
}

void import_release(struct profile *profile, const struct load_options *options, void *state,
                    void (*close)(void *state))
{
    if (options->keeps_inputs)
        vector_push(&profile->open_inputs, (struct open_input){state, close});
    else
        close(state);
}
