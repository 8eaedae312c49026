#include "symbols/identity.h"

#include "base/hash.h"
#include "base/text.h"

#include <inttypes.h>

char *binary_plain_path(const struct binary_identity *identity)
{
    size_t mark = ends_with(identity->path, " (deleted)") ? strlen(" (deleted)") : 0;
    return format_string("%.*s", (int)(strlen(identity->path) - mark), identity->path);
}

char *binary_identity_entry(const struct binary_identity *identity, const char *role)
{
    if (identity->build_id.size)
        return format_string("build-id/%.40s/%s", build_id_hex(&identity->build_id).text, role);
    uint64_t path = XXH64(identity->path, strlen(identity->path), 0);
    return format_string("path/%016" PRIx64 "-%" PRIu64 "-%" PRIu64 "/%s", path, identity->inode, identity->generation,
                         role);
}
