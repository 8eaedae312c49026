#include "cli/serve.h"

#include "cli/messages.h"

int view_in_firefox(struct settings *settings)
{
    (void)settings;
    return print_error("--firefox is not built yet");
}
