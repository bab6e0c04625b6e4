#include "workspace/guard/lookahead.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/locate.h"
#include "workspace/guard/fold.h"
#include "workspace/guard/rules.h"

#include <fcntl.h>
#include <string.h>

enum { MAX_LINKS = 40, MAX_STEPS = 4096 };

static bool is_new_name(const struct guard *guard, const char *path)
{
    const struct guard_change *change = guard->pending;
    const char *rest = change && (!change->from || change->contents) ? fold_relative(path, change->to) : NULL;
    return rest && !*rest;
}

/* A command has made what is in its private folders, and the host has something else there. */
static bool is_private(const struct guard *guard, const char *path)
{
    const struct guard_area *area = guard_setup_find_area(guard->setup, path);
    return area && !guard_area_is_root(area);
}

bool lookahead_source(const struct guard *guard, const char *path, char out[PATH_MAX])
{
    const struct guard_change *change = guard->pending;
    const char *rest = change ? fold_relative(path, change->to) : NULL;
    if (is_private(guard, path) || (rest ? !change->from : change && change->from && path_within(path, change->from))) {
        errno = ENOENT;
        return false;
    }
    return rest ? path_join(out, change->from, rest) : path_join(out, path, "");
}

int lookahead_status(const struct guard *guard, const char *path, struct stat *status)
{
    char source[PATH_MAX];
    if (!is_new_name(guard, path))
        return lookahead_source(guard, path, source) ? lstat(source, status) : -1;
    *status = (struct stat){ .st_mode = guard->pending->type, .st_nlink = 1 };
    return 0;
}

mode_t lookahead_type(const struct guard *guard, const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat status;
    return path_join(path, folder, name) && lookahead_status(guard, path, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

int lookahead_read(const struct guard *guard, const char *path, size_t max_bytes, struct buffer *out)
{
    char source[PATH_MAX];
    if (!is_new_name(guard, path)) {
        AUTO_CLOSE int fd = lookahead_source(guard, path, source) ? open_regular(AT_FDCWD, source) : -1;
        return fd < 0 ? -1 : read_all(fd, max_bytes, out);
    }
    const struct guard_contents *contents = guard->pending->contents;
    if (!contents || !S_ISREG(contents->mode) || !contents->bytes.size)
        return errno = EINVAL, -1;
    if (contents->bytes.size > max_bytes)
        return errno = EFBIG, -1;
    buffer_add(out, contents->bytes.data, contents->bytes.size);
    return out->failed ? (errno = ENOMEM, -1) : 0;
}

bool lookahead_is_absent(int cause)
{
    return cause == ENOENT || cause == ENOTDIR || cause == EINVAL || cause == EISDIR || cause == ELOOP;
}

static mode_t type_of(DIR *listing, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN)
        return DTTOIF(entry->d_type);
    return fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ? 0 : status.st_mode & S_IFMT;
}

static bool is_changed(const struct guard *guard, const char *path)
{
    return guard->pending && (text_equal(path, guard->pending->from) || text_equal(path, guard->pending->to));
}

int lookahead_list(const struct guard *guard, const char *folder, size_t *budget, lookahead_visitor *visit,
                   void *context)
{
    char path[PATH_MAX];
    AUTO_CLOSEDIR DIR *listing = lookahead_source(guard, folder, path) ? listing_open(AT_FDCWD, path) : NULL;
    if (!listing)
        return lookahead_is_absent(errno) ? 0 : -1;
    for (const struct dirent *entry; errno = 0, (entry = listing_next(listing));) {
        if (!*budget)
            return errno = E2BIG, -1;
        --*budget;
        mode_t type = type_of(listing, entry);
        if ((!type && errno != ENOENT) || !path_join(path, folder, entry->d_name) ||
            (type && !is_changed(guard, path) && visit(context, path, type) < 0))
            return -1;
    }
    return errno ? -1 : 0;
}

static bool read_link_text(const struct guard *guard, const char *path, char out[PATH_MAX])
{
    char source[PATH_MAX];
    if (!is_new_name(guard, path))
        return lookahead_source(guard, path, source) && read_link(AT_FDCWD, source, out) >= 0;
    const struct guard_contents *link = guard->pending->contents;
    errno = EINVAL;
    return link && S_ISLNK(link->mode) && link->bytes.size && text_print(out, PATH_MAX, "%s", link->bytes.data);
}

static int follow(const struct guard *guard, const char *text, struct way *way);

static int take_step(const struct guard *guard, const char *name, size_t length, struct way *way)
{
    size_t end = way->path[1] ? strlen(way->path) : 0;
    if (end + length + 2 > PATH_MAX || way->steps.count == MAX_STEPS)
        return errno = ENAMETOOLONG, -1;
    way->path[end] = '/';
    memcpy(way->path + end + 1, name, length);
    way->path[end + 1 + length] = '\0';
    strings_add(&way->steps, way->path);
    AUTO_FREE char *text = malloc(PATH_MAX);
    if (!text || way->steps.failed)
        return errno = ENOMEM, -1;
    /* A folder that a command has closed may hide a link, and be opened again. */
    if (!read_link_text(guard, way->path, text))
        return lookahead_is_absent(errno) || errno == ENAMETOOLONG || !state_root_of(guard, way->path) ? 0 : -1;
    if (++way->link_count > MAX_LINKS)
        return errno = ELOOP, -1;
    way->is_unprotected |= rules_unprotect(guard->setup, way->path, S_IFLNK);
    path_to_parent(way->path);
    return follow(guard, text, way);
}

static int follow(const struct guard *guard, const char *text, struct way *way)
{
    way->is_absolute |= text[0] == '/';
    if (text[0] == '/')
        stpcpy(way->path, "/");
    for (size_t length; *(text += strspn(text, "/")); text += length) {
        length = strcspn(text, "/");
        if (length == 2 && text[0] == '.' && text[1] == '.')
            path_to_parent(way->path);
        else if ((length != 1 || text[0] != '.') && take_step(guard, text, length, way) < 0)
            return -1;
    }
    return 0;
}

int lookahead_resolve(const struct guard *guard, const char *base, const char *text, struct way *way)
{
    strings_free(&way->steps);
    way->link_count = 0;
    way->is_unprotected = way->is_absolute = false;
    return path_join(way->path, base, "") ? follow(guard, text, way) : -1;
}

void lookahead_free_way(struct way *way)
{
    strings_free(&way->steps);
}
