#include "formats/perf/job_files.h"

void job_files_write(byte_buffer *feature, struct job_files entry)
{
    if (!feature->count)
        put_u32(feature, JOB_FILES_VERSION);
    put_u32(feature, entry.pid);
    put_bytes(feature, entry.name, strlen(entry.name) + 1);
    put_bytes(feature, entry.files, strlen(entry.files) + 1);
}

void job_files_read(job_files_vector *entries, struct arena *arena, struct cursor section)
{
    if (read_u32(&section) != JOB_FILES_VERSION)
        return;
    while (cursor_left(&section)) {
        uint32_t pid = read_u32(&section);
        const char *name = read_string(&section);
        const char *files = read_string(&section);
        if (section.failed)
            return;
        vector_push(entries, (struct job_files){pid, arena_copy_string(arena, name), arena_copy_string(arena, files)});
    }
}
