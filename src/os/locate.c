#include "os/locate.h"

#include "base/scope.h"
#include "base/text.h"

#include "os/descriptors.h"
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_LINKS = 40 };

struct route {
    struct location *location;
    unsigned flags, links;
    bool wants_folder;
    char rest[2 * PATH_MAX];
};

static int refuse(int cause)
{
    errno = cause;
    return -1;
}

static int step(struct location *location, int from, const char *name)
{
    int next = open_path_only(from, name, O_DIRECTORY | O_NOFOLLOW);
    if (next < 0)
        return -1;
    close_fd(&location->dir);
    location->dir = next;
    return 0;
}

/* Moves the next name from the route to the location, and tells whether it was the last. */
static int take_name(struct route *route)
{
    const char *start = route->rest + strspn(route->rest, "/");
    size_t length = strcspn(start, "/");
    if (!text_print(route->location->name, NAME_MAX + 1, "%.*s", length ? (int)length : 1, length ? start : "."))
        return -1;
    memmove(route->rest, start + length, strlen(start + length) + 1);
    bool last = route->rest[strspn(route->rest, "/")] == '\0';
    route->wants_folder |= last && route->rest[0];
    return last;
}

/* Returns 1 once the link's text has replaced its name, or 0 for something that is no link. */
static int follow(struct route *route)
{
    char text[PATH_MAX];
    if ((route->flags & LOCATE_BENEATH) || read_link(route->location->dir, route->location->name, text) < 0)
        return 0;
    size_t length = strlen(text);
    size_t rest_size = strlen(route->rest) + 1;
    if (++route->links > MAX_LINKS)
        return refuse(ELOOP);
    if (length + rest_size > sizeof(route->rest))
        return refuse(ENAMETOOLONG);
    memmove(route->rest + length, route->rest, rest_size);
    memcpy(route->rest, text, length);
    return text[0] == '/' && step(route->location, AT_FDCWD, "/") < 0 ? -1 : 1;
}

static int descend(struct route *route)
{
    struct location *at = route->location;
    if (step(at, at->dir, at->name) == 0)
        return 0;
    if (errno == ENOENT && (route->flags & LOCATE_MAKE_PARENTS))
        return mkdirat(at->dir, at->name, 0777) < 0 && errno != EEXIST ? -1 : step(at, at->dir, at->name);
    if (errno != ENOTDIR && errno != ELOOP)
        return -1;
    int followed = follow(route);
    return followed == 0 ? refuse(ENOTDIR) : followed;
}

static int arrive(const struct route *route)
{
    struct location *at = route->location;
    struct stat status;
    if (strcmp(at->name, "..") == 0) {
        at->name[1] = '\0';
        return step(at, at->dir, "..");
    }
    if (route->wants_folder && fstatat(at->dir, at->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        !S_ISDIR(status.st_mode))
        return refuse(ENOTDIR);
    return 0;
}

int locate(int from, const char *path, unsigned flags, struct location *location)
{
    struct route route = { .location = location, .flags = flags };
    if (!path[0] || (path[0] == '/' && (flags & LOCATE_BENEATH)))
        return refuse(path[0] ? EXDEV : ENOENT);
    if (!text_print(route.rest, PATH_MAX, "%s", path) || step(location, from, path[0] == '/' ? "/" : ".") < 0)
        return -1;
    for (;;) {
        int last = take_name(&route);
        if (last < 0)
            return -1;
        if ((flags & LOCATE_BENEATH) && strcmp(location->name, "..") == 0)
            return refuse(EXDEV);
        int status = 0;
        if (!last)
            status = descend(&route);
        else if ((flags & LOCATE_FOLLOW_LAST) || route.wants_folder)
            status = follow(&route);
        if (status < 0)
            return -1;
        if (last && status == 0)
            return arrive(&route);
    }
}

void location_close(struct location *location)
{
    close_fd(&location->dir);
}

static int require_regular(const struct stat *status)
{
    return S_ISREG(status->st_mode) ? 0 : refuse(S_ISDIR(status->st_mode) ? EISDIR : EINVAL);
}

int open_regular(int dir, const char *name)
{
    /* The first look keeps a device or FIFO from being opened; the second catches one that was swapped in. */
    struct stat status;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || require_regular(&status) < 0)
        return -1;
    AUTO_CLOSE int fd = openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return fd < 0 || fstat(fd, &status) < 0 || require_regular(&status) < 0 ? -1 : take_fd(&fd);
}

int open_folder(int dir, const char *name)
{
    return openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int read_link(int dir, const char *name, char out[PATH_MAX])
{
    ssize_t length = readlinkat(dir, name, out, PATH_MAX);
    if (length < 0 || length == PATH_MAX)
        return length < 0 ? -1 : refuse(ENAMETOOLONG);
    out[length] = '\0';
    return 0;
}
