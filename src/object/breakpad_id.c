#include "object/breakpad_id.h"

#include <ctype.h>
#include <stdio.h>

enum { GUID_SIZE = 16, HASHED_CODE_SIZE = 4096 };

// A GUID, whose first three numbers are little-endian, and an age of 0.
struct breakpad_id breakpad_id_of(const struct build_id *id)
{
    static const uint8_t order[GUID_SIZE] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    struct breakpad_id result = {0};
    char *next = result.text;
    for (size_t i = 0; i < GUID_SIZE; i++)
        next += sprintf(next, "%02X", id->bytes[order[i]]);
    *next = '0';
    return result;
}

struct breakpad_id breakpad_id_of_code(struct bytes code)
{
    struct build_id hash = {.size = GUID_SIZE};
    for (size_t i = 0; i < MIN(code.size, HASHED_CODE_SIZE); i++)
        hash.bytes[i % GUID_SIZE] ^= code.data[i];
    return breakpad_id_of(&hash);
}

struct build_id parse_build_id(const char *digits)
{
    struct build_id id = {0};
    for (; id.size < MAX_BUILD_ID_SIZE && isxdigit((uint8_t)digits[0]) && isxdigit((uint8_t)digits[1]); digits += 2)
        id.bytes[id.size++] = (uint8_t)strtoul((char[]){digits[0], digits[1], 0}, NULL, 16);
    return *digits ? (struct build_id){0} : id;
}
