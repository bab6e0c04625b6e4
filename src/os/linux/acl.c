/* The kernel's format is little-endian, as are the machines that Cordon runs on. */
#include "os/acl.h"

#include "base/text.h"
#include "os/descriptors.h"

#include <errno.h>
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

static const char *const names[] = {
    [ACL_OF_FILE] = "system.posix_acl_access", [ACL_OF_NEW_FILES] = "system.posix_acl_default"
};

enum acl_kind acl_kind_of(const char *name)
{
    return text_equal(name, names[ACL_OF_FILE])        ? ACL_OF_FILE
           : text_equal(name, names[ACL_OF_NEW_FILES]) ? ACL_OF_NEW_FILES
                                                       : ACL_NONE;
}

static bool means_none(int cause)
{
    return cause == ENODATA || cause == ENOTSUP;
}

bool acl_exists(const char *path)
{
    return lgetxattr(path, names[ACL_OF_FILE], NULL, 0) >= 0 || !means_none(errno);
}

int acl_read(int fd, enum acl_kind kind, struct buffer *acl)
{
    char path[DESCRIPTOR_PATH_SIZE];
    ssize_t size = getxattr(descriptor_path(fd, path), names[kind], NULL, 0);
    if (size <= 0)
        return size == 0 || means_none(errno) ? 0 : -1;
    char *room = buffer_reserve(acl, (size_t)size);
    if (!room || (size = getxattr(path, names[kind], room, (size_t)size)) < 0)
        return -1;
    buffer_commit(acl, (size_t)size);
    return 0;
}

int acl_write(int fd, enum acl_kind kind, const struct buffer *acl)
{
    char path[DESCRIPTOR_PATH_SIZE];
    descriptor_path(fd, path);
    if (acl->size)
        return setxattr(path, names[kind], acl->data, acl->size, 0);
    return removexattr(path, names[kind]) == 0 || means_none(errno) ? 0 : -1;
}

static size_t offset_of_entry(size_t index)
{
    return sizeof(struct posix_acl_xattr_header) + index * sizeof(struct posix_acl_xattr_entry);
}

static bool get_entry(const struct buffer *acl, size_t index, struct posix_acl_xattr_entry *entry)
{
    if (offset_of_entry(index + 1) > acl->size)
        return false;
    memcpy(entry, acl->data + offset_of_entry(index), sizeof(*entry));
    return true;
}

bool acl_has_unnamed_id(const struct buffer *acl)
{
    struct posix_acl_xattr_entry entry;
    for (size_t i = 0; get_entry(acl, i, &entry); i++)
        if ((entry.e_tag == ACL_USER || entry.e_tag == ACL_GROUP) && entry.e_id == (uint32_t)ACL_UNDEFINED_ID)
            return true;
    return false;
}

static uint32_t swapped(uint32_t id, uint32_t one, uint32_t other)
{
    return id == one ? other : id == other ? one : id;
}

static int compare_entries(const void *one, const void *other)
{
    const struct posix_acl_xattr_entry *a = one;
    const struct posix_acl_xattr_entry *b = other;
    return a->e_tag != b->e_tag ? a->e_tag - b->e_tag : (a->e_id > b->e_id) - (a->e_id < b->e_id);
}

/* The kernel keeps the entries in the order that it is given, and programs expect that of their ids. */
void acl_swap_ids(struct buffer *acl, const uid_t users[2], const gid_t groups[2])
{
    struct posix_acl_xattr_entry entry;
    size_t count = 0;
    for (; get_entry(acl, count, &entry); count++) {
        if (entry.e_tag == ACL_USER)
            entry.e_id = swapped(entry.e_id, users[0], users[1]);
        else if (entry.e_tag == ACL_GROUP)
            entry.e_id = swapped(entry.e_id, groups[0], groups[1]);
        memcpy(acl->data + offset_of_entry(count), &entry, sizeof(entry));
    }
    if (count)
        qsort(acl->data + offset_of_entry(0), count, sizeof(entry), compare_entries);
}

/* Those whom the list names would become members of the group, or others. */
mode_t acl_safe_mode(const struct buffer *acl)
{
    struct posix_acl_xattr_entry entry;
    mode_t group = S_IRWXO;
    mode_t others = S_IRWXO;
    for (size_t i = 0; get_entry(acl, i, &entry); i++) {
        if (entry.e_tag & (ACL_USER | ACL_GROUP_OBJ | ACL_MASK))
            group &= entry.e_perm;
        if (entry.e_tag & (ACL_USER | ACL_GROUP | ACL_MASK | ACL_OTHER))
            others &= entry.e_perm;
    }
    return S_IRWXU | group << 3 | others;
}

mode_t acl_safe_mode_without_group(mode_t mode)
{
    mode_t common = mode >> 3 & mode & S_IRWXO;
    return S_IRWXU | common << 3 | common;
}
