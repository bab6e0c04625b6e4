#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/locate.h"
#include "policy/document.h"
#include "providers/compose/project.h"

#include <fcntl.h>
#include <string.h>

/* Resolves as much of a clean path as exists. */
static int resolve(const char *path, char out[PATH_MAX])
{
    char existing[PATH_MAX];
    char real[PATH_MAX];
    struct stat status;
    text_print(existing, sizeof(existing), "%s", path);
    while (lstat(existing, &status) < 0)
        if (errno != ENOENT || !path_to_parent(existing))
            return -1;
    if (!realpath(existing, real) || !path_join(out, real, path_relative(path, existing)))
        return -1;
    path_clean(out);
    return 0;
}

int reach_path(const struct plan *plan, const char *base, const char *path, struct reach *reach, cordon_error *error)
{
    char joined[PATH_MAX];
    if (plan->workspace_is_empty)
        return fail(error, CORDON_ERROR_INVALID, "'%.200s' is refused, because the sandbox has no workspace", path);
    if (!path_join(joined, base, path))
        return fail(error, CORDON_ERROR_INVALID, "the path '%.200s' is too long", path);
    path_clean(joined);
    bool resolved = resolve(joined, reach->path) == 0;
    if (!resolved && path_within(joined, plan->workspace))
        return fail(error, CORDON_ERROR_INVALID, "cannot follow '%.200s': %s", path, strerror(errno));
    if (!resolved || path[0] == '~' || !path_within(reach->path, plan->workspace))
        return fail(error, CORDON_ERROR_INVALID, "'%.200s' is refused, because it leads outside the workspace", path);
    const struct entry *entry = view_find(&plan->view, reach->path);
    if (!entry || !entry_source_of(entry, reach->path, reach->source))
        return fail(error, CORDON_ERROR_INVALID, "'%.200s' is refused, because it is hidden from the sandbox", path);
    path_clean(reach->source);
    reach->writable = entry->writable;
    return 0;
}

static int locate_plainly(const char *path, struct location *location)
{
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    return root < 0 ? -1 : locate(root, path + 1, LOCATE_BENEATH, location);
}

int open_plainly(const char *path, int flags)
{
    AUTO_LOCATION location = NO_LOCATION;
    return locate_plainly(path, &location) < 0 ? -1
                                               : openat(location.dir, location.name, flags | O_NOFOLLOW | O_CLOEXEC);
}

int reach_read(const struct reach *reach, struct buffer *bytes, cordon_error *error)
{
    AUTO_LOCATION location = NO_LOCATION;
    AUTO_CLOSE int fd = locate_plainly(reach->source, &location) < 0 ? -1 : open_regular(location.dir, location.name);
    if (fd >= 0 && read_all(fd, DOCUMENT_MAX_BYTES, bytes) == 0)
        return 0;
    enum cordon_code code = errno == ENOENT ? CORDON_ERROR_NOT_FOUND : CORDON_ERROR_INVALID;
    return fail(error, code, "cannot read '%s': %s", reach->path,
                errno == EFBIG    ? "it is over 1 MiB"
                : errno == EINVAL ? "it is not a regular file"
                                  : strerror(errno));
}
