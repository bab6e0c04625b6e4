#include "guest/linux/broker/versions.h"

#include "workspace/journal/file_state.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_VERSIONS = 512, MAX_BYTES = 2 * GUARD_MAX_FILE_BYTES };

static struct version {
    enum version_kind kind;
    uint64_t step;
    char *path;
    struct guard_contents contents;
} versions[MAX_VERSIONS]; /* the oldest first */
static size_t version_count, total_bytes;

void versions_free_contents(struct guard_contents *contents)
{
    buffer_free(&contents->bytes);
}

bool versions_covers(const struct guard_contents *known, const struct guard_contents *contents)
{
    size_t size = contents->bytes.size;
    return (known->mode & S_IFMT) == (contents->mode & S_IFMT) &&
           ((known->mode & S_IXUSR) || !(contents->mode & ~known->mode & ANY_EXECUTE)) && known->bytes.size == size &&
           (!size || memcmp(known->bytes.data, contents->bytes.data, size) == 0);
}

static void drop(struct version *version)
{
    total_bytes -= version->contents.bytes.size;
    free(version->path);
    versions_free_contents(&version->contents);
    memmove(version, version + 1, (size_t)(versions + --version_count - version) * sizeof(*version));
}

static struct version *find(enum version_kind kind, uint64_t step, const char *path)
{
    for (size_t i = version_count; i-- > 0;)
        if (versions[i].kind == kind && versions[i].step == step && strcmp(versions[i].path, path) == 0)
            return &versions[i];
    return NULL;
}

const struct guard_contents *versions_find(enum version_kind kind, uint64_t step, const char *path)
{
    const struct version *version = find(kind, step, path);
    return version ? &version->contents : NULL;
}

bool versions_drop_held(uint64_t step, const char *path)
{
    struct version *version = find(VERSION_HELD, step, path);
    if (version)
        drop(version);
    return version;
}

bool versions_has(enum version_kind kind, const char *path, const struct guard_contents *contents)
{
    for (const struct version *version = versions; version < versions + version_count; version++)
        if (version->kind == kind && strcmp(version->path, path) == 0 && versions_covers(&version->contents, contents))
            return true;
    return false;
}

void versions_add(enum version_kind kind, uint64_t step, const char *path, const struct guard_contents *contents)
{
    struct version version = { kind, step, strdup(path), { .mode = contents->mode } };
    buffer_add(&version.contents.bytes, contents->bytes.data ? contents->bytes.data : "", contents->bytes.size);
    if (kind == VERSION_HELD)
        versions_drop_held(step, path);
    if (!version.path || version.contents.bytes.failed) {
        free(version.path);
        versions_free_contents(&version.contents);
        return;
    }
    total_bytes += version.contents.bytes.size;
    while (version_count == MAX_VERSIONS || (version_count && total_bytes > MAX_BYTES))
        drop(versions);
    versions[version_count++] = version;
}
