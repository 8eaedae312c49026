// Which Debian package installed a file.
#pragma once

// As a string to free(), or NULL. It reads all of dpkg's lists, so it is slow.
char *package_of_file(const char *path);
