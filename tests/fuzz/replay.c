// Stands in for libFuzzer where the compiler lacks it: gives each named file to the harness once, and prints how many
// of them led to a profile.
#include "harness.h"

#include "base/file.h"

int main(int count, char **paths)
{
    for (int i = 1; i < count; i++) {
        struct file file;
        if (!file_open(&file, NULL, paths[i]))
            return 1;
        LLVMFuzzerTestOneInput(file.bytes.data, file.bytes.size);
        file_close(&file);
    }
    printf("%u\n", profiles_written);
    return 0;
}
