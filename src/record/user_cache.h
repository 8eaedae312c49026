// The folders in which the recorder keeps what later recordings can use again.
#pragma once

#include <sys/types.h>

// Returns the path of a folder that only this user can write to, as a string to free(), or NULL if there can be none.
// It is created if need be. Unless `device` is NULL, the folder is on that file system.
char *user_cache_folder(const char *name, const dev_t *device);
