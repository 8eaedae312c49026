// Finds the Debian package that installed a file, so that a warning can name the package with its debug info.
#pragma once

// Returns the package's name as a string to free(), or NULL. It reads all of dpkg's lists, so it is slow.
char *package_of_file(const char *path);
