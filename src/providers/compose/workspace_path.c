#include "providers/compose/workspace_path.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/locate.h"
#include "policy/document.h"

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

int workspace_path_resolve(const struct plan *plan, const char *base, const char *path, struct workspace_path *resolved,
                           cordon_error *error)
{
    char joined[PATH_MAX];
    if (plan->workspace_is_empty)
        return fail(error, CORDON_ERROR_INVALID, "'%.200s' is refused, because the sandbox has no workspace", path);
    if (!path_join(joined, base, path))
        return fail(error, CORDON_ERROR_INVALID, "the path '%.200s' is too long", path);
    path_clean(joined);
    bool followed = resolve(joined, resolved->path) == 0;
    if (!followed && path_within(joined, plan->workspace))
        return fail(error, CORDON_ERROR_INVALID, "cannot follow '%.200s': %s", path, strerror(errno));
    if (!followed || path[0] == '~' || !path_within(resolved->path, plan->workspace))
        return fail(error, CORDON_ERROR_INVALID, "'%.200s' is refused, because it leads outside the workspace", path);
    const struct entry *entry = view_find(&plan->view, resolved->path);
    if (!entry || !entry_source_of(entry, resolved->path, resolved->source))
        return fail(error, CORDON_ERROR_INVALID, "'%.200s' is refused, because it is hidden from the sandbox", path);
    path_clean(resolved->source);
    resolved->writable = entry->writable;
    return 0;
}

static int locate_without_links(const char *path, struct location *location)
{
    AUTO_CLOSE int root = open_path_only(AT_FDCWD, "/", 0);
    return root < 0 ? -1 : locate(root, path + 1, LOCATE_BENEATH, location);
}

int workspace_path_open_folder(const char *path)
{
    AUTO_LOCATION location = NO_LOCATION;
    return locate_without_links(path, &location) < 0
               ? -1
               : openat(location.dir, location.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int workspace_path_open_path_only(const char *path)
{
    AUTO_LOCATION location = NO_LOCATION;
    return locate_without_links(path, &location) < 0 ? -1 : open_path_only(location.dir, location.name, O_NOFOLLOW);
}

int workspace_path_read(const struct workspace_path *resolved, struct buffer *bytes, cordon_error *error)
{
    AUTO_LOCATION location = NO_LOCATION;
    AUTO_CLOSE int fd =
        locate_without_links(resolved->source, &location) < 0 ? -1 : open_regular(location.dir, location.name);
    if (fd >= 0 && read_all(fd, DOCUMENT_MAX_BYTES, bytes) == 0)
        return 0;
    enum cordon_code code = errno == ENOENT ? CORDON_ERROR_NOT_FOUND : CORDON_ERROR_INVALID;
    return fail(error, code, "cannot read '%s': %s", resolved->path,
                errno == EFBIG    ? "it is over 1 MiB"
                : errno == EINVAL ? "it is not a regular file"
                                  : strerror(errno));
}
