// Finding the very file that a recorded process had mapped.
#pragma once

#include "symbols/binary.h"

// NULL if it is nowhere. The binary's trail owns the file, and says where we looked.
struct elf *find_code_file(struct binary *binary);
