// `convert --to ctf`.
#pragma once

#include "cli/command.h"

int convert_to_ctf(struct settings *settings);
