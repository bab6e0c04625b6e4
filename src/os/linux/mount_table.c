#include "os/mount_table.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/statfs.h>

enum { MAX_TABLE_BYTES = 64 << 20, MAX_FDINFO_BYTES = 4096 };

/* Spaces and the like come as a backslash and three octal digits. */
static const char *next_field(char **line)
{
    char *field = strsep(line, " ");
    char *to = field;
    for (const char *from = field; field && *from; to++) {
        bool escaped = from[0] == '\\' && strspn(from + 1, "01234567") >= 3;
        *to = (char)(escaped ? (from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0') : *from);
        from += escaped ? 4 : 1;
    }
    if (field)
        *to = '\0';
    return field ? field : "";
}

int mount_table_read(struct mount_table *table, cordon_error *error)
{
    struct statfs system;
    AUTO_CLOSE int fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstatfs(fd, &system) < 0 || read_all(fd, MAX_TABLE_BYTES, &table->text) < 0)
        return fail_errno(error, "read /proc/self/mountinfo");
    if (system.f_type != PROC_SUPER_MAGIC)
        return fail(error, CORDON_ERROR_SYSTEM, "/proc is not the kernel's");
    for (char *rest = table->text.data, *line; (line = strsep(&rest, "\n")) && line[0];) {
        struct mount_entry *mount = array_append(&table->mounts, &table->count, sizeof(*mount));
        if (!mount)
            return fail_memory(error);
        mount->id = next_field(&line);
        mount->parent_id = next_field(&line);
        mount->device = next_field(&line);
        mount->root = next_field(&line);
        mount->point = next_field(&line);
    }
    return 0;
}

const struct mount_entry *mount_table_find(const struct mount_table *table, int fd, const char *path)
{
    AUTO(buffer_free) struct buffer info = { 0 };
    char info_path[64];
    text_print(info_path, sizeof(info_path), "/proc/self/fdinfo/%d", fd);
    if (file_read(AT_FDCWD, info_path, MAX_FDINFO_BYTES, &info) < 0)
        return NULL;
    errno = ENOENT;
    for (const struct mount_entry *mount = table->mounts; mount < table->mounts + table->count; mount++) {
        char line[64];
        text_print(line, sizeof(line), "\nmnt_id:\t%s\n", mount->id);
        if (info.size && strstr(info.data, line) && path_within(path, mount->point))
            return mount;
    }
    return NULL;
}

void mount_table_free(struct mount_table *table)
{
    buffer_free(&table->text);
    free(table->mounts);
}
