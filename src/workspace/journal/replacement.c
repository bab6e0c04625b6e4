#include "workspace/journal/replacement.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file_copy.h"
#include "os/xattr.h"
#include "workspace/journal/interrupt.h"

#include <fcntl.h>
#include <string.h>

static int locate_built(const struct change *top, const struct change *change, int dir, const char *name,
                        struct location *at)
{
    char path[PATH_MAX];
    if (!text_print(path, sizeof(path), "%s%s", name, change->path + strlen(top->path)))
        return -1;
    return locate(dir, path, LOCATE_BENEATH, at);
}

/* What replaces a file keeps its owner and group, as far as the caller may give them. */
static int set_owner(const struct change *change, const struct location *at)
{
    const struct file_state *model = change->base.mode ? &change->base : &change->staged;
    bool is_root = geteuid() == 0;
    if (!is_root && !change->base.mode)
        return 0;
    int status = fchownat(at->dir, at->name, is_root ? model->uid : (uid_t)-1, model->gid, AT_SYMLINK_NOFOLLOW);
    return status < 0 && errno != EPERM && errno != EINVAL ? -1 : 0;
}

/* What replaces a file keeps the host's, unless the sandbox changed them. A label is kept as far as the caller may. */
static int set_xattrs(const struct change_root *roots, const struct change *change, int staged, int to)
{
    bool same_type = !((change->base.mode ^ change->staged.mode) & S_IFMT);
    AUTO_CLOSE int host = same_type ? change_open_host(roots, change) : -1;
    if (host >= 0)
        xattrs_copy(host, to, XATTRS_SYSTEM);
    int status = host < 0 ? xattrs_copy(staged, to, XATTRS_ORDINARY) /* it keeps an ACL that it inherited */
                          : xattrs_mirror(change->xattrs_changed ? staged : host, to);
    return status < 0 && errno != ENOTSUP ? -1 : 0;
}

static int set_owner_and_time(const struct change *change, const struct location *at)
{
    const struct timespec times[2] = { { .tv_nsec = UTIME_OMIT }, change->staged.modified };
    return set_owner(change, at) < 0 ? -1 : utimensat(at->dir, at->name, times, AT_SYMLINK_NOFOLLOW);
}

static int finish(const struct replacement_builder *builder, const struct change *change, const struct location *at,
                  int staged, int to)
{
    if (set_xattrs(builder->roots, change, staged, to) < 0 || set_owner_and_time(change, at) < 0)
        return -1;
    /* EPERM: a file system without modes. */
    if (fchmod(to, file_mode_to_commit(change->staged.mode) & ALLPERMS) < 0 && errno != EPERM)
        return -1;
    return builder->durable && fsync(to) < 0 && errno != EINVAL ? -1 : 0;
}

/* `path` is that of `at`, from the root. */
static int build_file(const struct replacement_builder *builder, const struct change *change, const struct location *at,
                      const char *path)
{
    struct stat status;
    AUTO_CLOSE int from = change_open_staged(builder->roots, change);
    if (from < 0 || fstat(from, &status) < 0)
        return -1;
    if (!S_ISREG(status.st_mode) || (uint64_t)status.st_size != change->staged.size_bytes) {
        errno = EIO; /* lost in a power cut */
        return -1;
    }
    if (hard_links_reuse(builder->links, &status, builder->roots[change->root].host, path, at))
        return 0;
    AUTO_CLOSE int to = openat(at->dir, at->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return to < 0 || file_copy_contents(from, to, interrupt_is_pending) < 0 ? -1
                                                                            : finish(builder, change, at, from, to);
}

static int build_link(const struct change_root *roots, const struct change *change, const struct location *at)
{
    AUTO_LOCATION from = NO_LOCATION;
    char text[PATH_MAX];
    if (change_locate_staged(roots, change, &from) < 0 || read_link(from.dir, from.name, text) < 0 ||
        symlinkat(text, at->dir, at->name) < 0)
        return -1;
    return set_owner_and_time(change, at);
}

static int begin_entry(const struct replacement_builder *builder, const struct change *top, const struct change *change,
                       int dir, const char *name)
{
    AUTO_LOCATION at = NO_LOCATION;
    char path[PATH_MAX];
    if (interrupt_is_pending() || locate_built(top, change, dir, name, &at) < 0)
        return -1;
    if (S_ISDIR(change->staged.mode))
        return mkdirat(at.dir, at.name, 0700);
    if (S_ISLNK(change->staged.mode))
        return build_link(builder->roots, change, &at);
    int folder_length = (int)(path_name(top->path) - top->path);
    if (!text_print(path, sizeof(path), "%.*s%s%s", folder_length, top->path, name, change->path + strlen(top->path)))
        return -1;
    return build_file(builder, change, &at, path);
}

static int finish_folder(const struct replacement_builder *builder, const struct change *change,
                         const struct location *at)
{
    AUTO_CLOSE int from = change_open_staged(builder->roots, change);
    AUTO_CLOSE int to = from < 0 ? -1 : open_folder(at->dir, at->name);
    return to < 0 ? -1 : finish(builder, change, at, from, to);
}

int replacement_build(const struct replacement_builder *builder, const struct change *top, const struct change *end,
                      int dir, const char *name, cordon_error *error)
{
    AUTO_LOCATION at = NO_LOCATION;
    const struct change *change = top;
    for (; change < end; change++)
        if (change->staged.mode && begin_entry(builder, top, change, dir, name) < 0)
            return fail_errno(error, "write '%.1500s'", change->path);
    /* Innermost first, since a folder's mode may close it, and filling it changes its time. */
    while (change > top)
        if (S_ISDIR((--change)->staged.mode) &&
            (locate_built(top, change, dir, name, &at) < 0 || finish_folder(builder, change, &at) < 0))
            return fail_errno(error, "write '%.1500s'", change->path);
    return 0;
}

bool replacement_is_untouched(const struct change *top, const struct change *end, int dir, const char *name)
{
    AUTO_LOCATION at = NO_LOCATION;
    for (const struct change *change = top; change < end; change++) {
        struct file_state now;
        if (!change->staged.mode || locate_built(top, change, dir, name, &at) < 0 ||
            file_state_at(at.dir, at.name, &now) < 0 || !now.mode)
            continue; /* what has gone cannot be lost */
        /* Not "differs": a file system with coarser times than the stage's has rounded them down. */
        if (file_time_compare(now.modified, change->staged.modified) > 0)
            return false;
    }
    return true;
}
