#include "os/draft.h"

#include "base/scope.h"
#include "base/text.h"

#include "os/descriptors.h"
#include "os/filesystem.h"
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define PREFIX ".cordon-"
#define REPLACING "~"

enum { DIGITS = 12 };

bool draft_name_is_temporary(const char *name)
{
    const char *rest = text_after(name, PREFIX);
    return rest && strspn(rest, "0123456789abcdef") == DIGITS && strchr("-" REPLACING, rest[DIGITS]);
}

bool draft_name_replaces(const char *name)
{
    return text_ends_with(name, REPLACING);
}

static int pick_name(struct draft *draft, const char *mark)
{
    char suffix[DIGITS + 1];
    if (text_random(suffix, sizeof(suffix), NULL) < 0)
        return -1;
    text_print(draft->name, sizeof(draft->name), PREFIX "%s%s", suffix, mark);
    return 0;
}

/* A name that could not be made may be someone else's, and must not be removed. */
static int keep_name_if_made(struct draft *draft, int status)
{
    if (status < 0)
        draft->name[0] = '\0';
    return status < 0 ? -1 : 0;
}

int draft_open(struct draft *draft, int dir, mode_t mode)
{
    *draft = (struct draft){ .dir = dir, .fd = -1 };
    char path[DESCRIPTOR_PATH_SIZE];
    draft->fd = filesystem_open_unnamed(dir, O_WRONLY, mode);
    if (draft->fd >= 0 && access(descriptor_path(draft->fd, path), F_OK) == 0)
        return 0;
    close_fd(&draft->fd);
    if (pick_name(draft, "") == 0)
        draft->fd = openat(dir, draft->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return keep_name_if_made(draft, draft->fd);
}

int draft_link(struct draft *draft, int dir, const char *text)
{
    *draft = (struct draft){ .dir = dir, .fd = -1 };
    return pick_name(draft, "") < 0 ? -1 : keep_name_if_made(draft, symlinkat(text, dir, draft->name));
}

static int give_name(const struct draft *draft, const char *name)
{
    char path[DESCRIPTOR_PATH_SIZE];
    return linkat(AT_FDCWD, descriptor_path(draft->fd, path), draft->dir, name, AT_SYMLINK_FOLLOW);
}

int draft_publish(struct draft *draft, const char *name)
{
    if (!draft->name[0] && give_name(draft, name) == 0)
        return 0;
    /* Only where there are old contents to lose is a power cut worth the wait. */
    if (draft->fd >= 0 && faccessat(draft->dir, name, F_OK, 0) == 0 && fsync(draft->fd) < 0)
        return -1;
    if (!draft->name[0] &&
        (pick_name(draft, REPLACING) < 0 || keep_name_if_made(draft, give_name(draft, draft->name)) < 0))
        return -1;
    if (renameat(draft->dir, draft->name, draft->dir, name) < 0)
        return -1;
    draft->name[0] = '\0';
    return 0;
}

void draft_drop(struct draft *draft)
{
    int saved_errno = errno;
    if (draft->name[0])
        unlinkat(draft->dir, draft->name, 0);
    close_fd(&draft->fd);
    *draft = NO_DRAFT;
    errno = saved_errno;
}
