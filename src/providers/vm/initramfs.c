#include "providers/vm/initramfs.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "os/helper.h"
#include "os/places.h"
#include "providers/vm/image.h"
#include "providers/vm/init_protocol.h"

#include <fcntl.h>
#include <string.h>

enum { MEMBER_MAX_BYTES = 64 << 20 };

static void pad(struct buffer *archive)
{
    buffer_add(archive, "\0\0\0", -archive->size % 4);
}

static void add_header(struct buffer *archive, const char *name, size_t size)
{
    /* Inode, mode, owner, group, links, time, size, two devices, the name's size, checksum. */
    buffer_add_format(archive, "070701%08x%08x%016x%08x%08x%08zx%032x%08zx%08x", 0, S_IFREG | 0555, 0, 1, 0, size, 0,
                      strlen(name) + 1, 0);
    buffer_put_string(archive, name);
    pad(archive);
}

static int add_file(struct buffer *archive, const char *name, int dir, const char *path, cordon_error *error)
{
    AUTO(buffer_free) struct buffer contents = { 0 };
    if (file_read(dir, path, MEMBER_MAX_BYTES, &contents) < 0)
        return fail_errno(error, "read '%s' for the virtual machine", path);
    add_header(archive, name, contents.size);
    buffer_add(archive, contents.data, contents.size);
    pad(archive);
    return 0;
}

static int add_programs(struct buffer *archive, cordon_error *error)
{
    char path[PATH_MAX];
    int status = helper_program(INITRAMFS_INIT, path, error);
    if (status < 0 || (status = add_file(archive, INITRAMFS_INIT, AT_FDCWD, path, error)) < 0 ||
        (status = place_program(GUEST_PROGRAM, path, error)) < 0)
        return status;
    return add_file(archive, INITRAMFS_GUEST, AT_FDCWD, path, error);
}

int initramfs_make(const struct image *image, cordon_error *error)
{
    AUTO(buffer_free) struct buffer archive = { 0 };
    int status = add_programs(&archive, error);
    for (size_t i = 0; status == 0 && i < image_number(image, "modules"); i++) {
        char name[32];
        text_print(name, sizeof(name), INITRAMFS_MODULE, i);
        status = add_file(&archive, name, image->dir, name, error);
    }
    add_header(&archive, "TRAILER!!!", 0);
    if (status < 0 || archive.failed)
        return status < 0 ? status : fail_memory(error);
    int fd = filesystem_open_memory("initramfs", archive.data, archive.size);
    return fd < 0 ? fail_errno(error, "make the virtual machine's initramfs") : fd;
}
