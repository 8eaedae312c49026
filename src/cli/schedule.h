// `report --sched`.
#pragma once

#include "cli/command.h"

int report_schedule(struct settings *settings);
