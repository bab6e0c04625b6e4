#include "os/xattr.h"

#include "base/list.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"

#include <limits.h>
#include <string.h>
#include <sys/xattr.h>

/* The calls that take a descriptor refuse one that is path-only. */
static ssize_t list_all(int fd, char *out, size_t capacity)
{
    char path[DESCRIPTOR_PATH_SIZE];
    ssize_t size = flistxattr(fd, out, capacity);
    return size < 0 && errno == EBADF && fd >= 0 ? listxattr(descriptor_path(fd, path), out, capacity) : size;
}

static ssize_t get_value(int fd, const char *name, char *out, size_t capacity)
{
    char path[DESCRIPTOR_PATH_SIZE];
    ssize_t size = fgetxattr(fd, name, out, capacity);
    return size < 0 && errno == EBADF ? getxattr(descriptor_path(fd, path), name, out, capacity) : size;
}

ssize_t xattr_read(int fd, const char *name, char *out, size_t capacity)
{
    ssize_t size = get_value(fd, name, out, capacity - 1);
    out[size < 0 ? 0 : size] = '\0';
    return size;
}

int xattr_write(int fd, const char *name, const char *value, size_t size)
{
    char path[DESCRIPTOR_PATH_SIZE];
    int status = fsetxattr(fd, name, value, size, 0);
    return status < 0 && errno == EBADF ? setxattr(descriptor_path(fd, path), name, value, size, 0) : status;
}

static int remove_value(int fd, const char *name)
{
    char path[DESCRIPTOR_PATH_SIZE];
    int status = fremovexattr(fd, name);
    return status < 0 && errno == EBADF ? removexattr(descriptor_path(fd, path), name) : status;
}

static bool is_acl(const char *name)
{
    return text_after(name, "system.posix_acl_");
}

static bool is_of_kind(const char *name, enum xattr_kind kind)
{
    if (text_after(name, "user.overlay.") || text_after(name, "trusted.overlay.") ||
        text_equal(name, "security.capability") || text_equal(name, "security.ima") || text_equal(name, "security.evm"))
        return false;
    return (text_after(name, "user.") || is_acl(name)) == (kind == XATTRS_ORDINARY);
}

/* ACLs come last, since one may take away the right to set the others. */
static int list_names(int fd, enum xattr_kind kind, struct strings *names)
{
    ssize_t size = list_all(fd, NULL, 0);
    if (size <= 0)
        return size < 0 && errno != ENOTSUP ? -1 : 0;
    AUTO_FREE char *all = malloc(XATTR_LIST_MAX);
    if (!all || (size = list_all(fd, all, XATTR_LIST_MAX)) < 0)
        return -1;
    for (int acls = 0; acls <= 1; acls++)
        for (const char *name = all; name < all + size; name += strlen(name) + 1)
            if (is_of_kind(name, kind) && is_acl(name) == acls)
                strings_add(names, name);
    return names->failed ? -1 : 0;
}

static int copy_named(int from, int to, const struct strings *names)
{
    AUTO_FREE char *value = names->count ? malloc(XATTR_SIZE_MAX) : NULL;
    size_t total_bytes = 0;
    for (size_t i = 0; i < names->count; i++) {
        ssize_t size = value ? get_value(from, names->items[i], value, XATTR_SIZE_MAX) : -1;
        if (size < 0)
            return -1;
        if ((total_bytes += (size_t)size) > XATTRS_MAX_BYTES) {
            errno = E2BIG;
            return -1;
        }
        if (xattr_write(to, names->items[i], value, (size_t)size) < 0)
            return -1;
    }
    return 0;
}

int xattrs_copy(int from, int to, enum xattr_kind kind)
{
    AUTO(strings_free) struct strings names = { 0 };
    return list_names(from, kind, &names) < 0 ? -1 : copy_named(from, to, &names);
}

int xattrs_mirror(int from, int to)
{
    AUTO(strings_free) struct strings wanted = { 0 };
    AUTO(strings_free) struct strings present = { 0 };
    if (list_names(from, XATTRS_ORDINARY, &wanted) < 0 || list_names(to, XATTRS_ORDINARY, &present) < 0)
        return -1;
    for (size_t i = 0; i < present.count; i++)
        if (!strings_contain(&wanted, present.items[i]) && remove_value(to, present.items[i]) < 0)
            return -1;
    return copy_named(from, to, &wanted);
}

void xattrs_put_user_texts(int fd, size_t max_bytes, struct buffer *out)
{
    AUTO(strings_free) struct strings names = { 0 };
    AUTO_FREE char *value = list_names(fd, XATTRS_ORDINARY, &names) == 0 && names.count ? malloc(XATTR_SIZE_MAX) : NULL;
    for (size_t i = 0; value && i < names.count; i++) {
        const char *name = names.items[i];
        ssize_t size = is_acl(name) ? -1 : get_value(fd, name, value, XATTR_SIZE_MAX);
        if (size < 0 || memchr(value, '\0', (size_t)size) || out->size + strlen(name) + (size_t)size + 2 > max_bytes)
            continue;
        buffer_put_string(out, name);
        buffer_add(out, value, (size_t)size);
        buffer_put_u8(out, '\0');
    }
}

int xattrs_set_user_text(int fd, const char *name, const char *value)
{
    errno = EINVAL;
    return is_of_kind(name, XATTRS_ORDINARY) && !is_acl(name) ? xattr_write(fd, name, value, strlen(value)) : -1;
}

bool xattrs_exist(int fd)
{
    return list_all(fd, NULL, 0) > 0;
}

bool xattrs_differ(int a, int b)
{
    AUTO(strings_free) struct strings names = { 0 };
    AUTO(strings_free) struct strings others = { 0 };
    if (list_names(a, XATTRS_ORDINARY, &names) < 0 || list_names(b, XATTRS_ORDINARY, &others) < 0 ||
        names.count != others.count)
        return true;
    AUTO_FREE char *values = names.count ? malloc((size_t)2 * XATTR_SIZE_MAX) : NULL;
    for (size_t i = 0; i < names.count; i++) {
        ssize_t size = values ? get_value(a, names.items[i], values, XATTR_SIZE_MAX) : -1;
        if (size < 0 || get_value(b, names.items[i], values + XATTR_SIZE_MAX, XATTR_SIZE_MAX) != size ||
            memcmp(values, values + XATTR_SIZE_MAX, (size_t)size) != 0)
            return true;
    }
    return false;
}
