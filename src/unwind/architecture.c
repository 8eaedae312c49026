#include "unwind/architecture.h"

#include "base/text.h"

const struct architecture *architecture_of(const char *name, uint64_t register_mask, bool is_32_bit)
{
    bool is_aarch64 = name ? equal_strings(name, "aarch64") || equal_strings(name, "arm64") : register_mask >> 32 & 1;
    if (is_aarch64)
        return is_32_bit ? NULL : &aarch64_architecture;
    if (name && !equal_strings(name, "x86_64") && !(name[0] == 'i' && ends_with(name, "86")))
        return NULL;
    return is_32_bit ? &i386_architecture : &x86_64_architecture;
}

const struct architecture *architecture_of_machine(uint16_t machine)
{
    const struct architecture *all[] = {&x86_64_architecture, &i386_architecture, &aarch64_architecture};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i]->machine == machine)
            return all[i];
    return NULL;
}
