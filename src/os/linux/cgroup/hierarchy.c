#include "os/linux/cgroup/hierarchy.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define USUAL_MOUNT "/sys/fs/cgroup"
#define INITIAL_CGROUP_NAMESPACE 0xEFFFFFFBU

enum { MOUNTINFO_MAX_BYTES = 16 << 20 };
enum { FIELD_ROOT = 3, FIELD_MOUNT_POINT = 4, FIELD_AFTER_DASH_TYPE = 0, FIELD_AFTER_DASH_OPTIONS = 2 };

bool word_listed(const char *list, size_t length, const char *word)
{
    for (size_t at = 0, end = 0; at < length; at = end + 1) {
        end = at + strcspn(list + at, ", \n");
        end = end < length ? end : length;
        if (end - at == strlen(word) && memcmp(list + at, word, end - at) == 0)
            return true;
    }
    return false;
}

bool membership_read(pid_t pid, struct membership *membership)
{
    char path[32] = "/proc/self/cgroup";
    membership->text[0] = '\0';
    return (pid == 0 || text_print(path, sizeof(path), "/proc/%d/cgroup", (int)pid)) &&
           file_read_line(AT_FDCWD, path, membership->text, sizeof(membership->text)) == 0 &&
           strlen(membership->text) < sizeof(membership->text) - 2;
}

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return *end ? end + 1 : end;
}

int membership_find(const struct membership *membership, const char *controller, char out[PATH_MAX])
{
    for (const char *line = membership->text; *line; line = next_line(line)) {
        char *list;
        long number = strtol(line, &list, 10);
        if (*list++ != ':')
            continue;
        size_t length = strcspn(list, ":\n");
        if (list[length] != ':' || !(controller[0] ? word_listed(list, length, controller) : length == 0))
            continue;
        const char *path = list + length + 1;
        /* A path that starts with ".." lies outside this cgroup namespace. */
        bool reachable = path[0] == '/' && !text_after(path, "/..");
        return reachable && text_print(out, PATH_MAX, "%.*s", (int)strcspn(path, "\n"), path) ? (int)number : -1;
    }
    return -1;
}

static bool is_octal(char digit)
{
    return digit >= '0' && digit <= '7';
}

/* The kernel writes a space, and a few more, as a backslash and three octal digits. */
static bool read_field(const char *line, unsigned index, char out[PATH_MAX])
{
    for (; index > 0; index--) {
        line += strcspn(line, " \n");
        if (*line++ != ' ')
            return false;
    }
    size_t size = 0;
    for (; *line && *line != ' ' && *line != '\n' && size < PATH_MAX - 1; line++) {
        bool escaped = line[0] == '\\' && is_octal(line[1]) && is_octal(line[2]) && is_octal(line[3]);
        out[size++] = (char)(escaped ? (line[1] - '0') << 6 | (line[2] - '0') << 3 | (line[3] - '0') : *line);
        line += escaped ? 3 : 0;
    }
    out[size] = '\0';
    return size > 0 && size < PATH_MAX - 1;
}

static bool mounts_controller(const char *line, const char *controller)
{
    const char *dash = memmem(line, strcspn(line, "\n"), " - ", 3);
    char field[PATH_MAX];
    if (!dash || !read_field(dash + 3, FIELD_AFTER_DASH_TYPE, field))
        return false;
    if (!controller[0])
        return text_equal(field, "cgroup2");
    return text_equal(field, "cgroup") && read_field(dash + 3, FIELD_AFTER_DASH_OPTIONS, field) &&
           word_listed(field, strlen(field), controller);
}

/* The last match wins, as a later mount covers an earlier one. */
bool hierarchy_find_mount(const char *mountinfo, const char *controller, const char *cgroup, char out[PATH_MAX])
{
    bool found = false;
    for (const char *line = mountinfo; *line; line = next_line(line)) {
        char root[PATH_MAX];
        char mount_point[PATH_MAX];
        if (mounts_controller(line, controller) && read_field(line, FIELD_ROOT, root) && root[0] == '/' &&
            path_within(cgroup, root) && read_field(line, FIELD_MOUNT_POINT, mount_point) && mount_point[0] == '/')
            found = text_print(out, PATH_MAX, "%s/%s", mount_point, path_relative(cgroup, root));
    }
    if (found)
        path_clean(out);
    return found;
}

static bool is_cgroup(const char *folder, const char *controller)
{
    struct statfs status;
    return statfs(folder, &status) == 0 && status.f_type == (controller[0] ? CGROUP_SUPER_MAGIC : CGROUP2_SUPER_MAGIC);
}

static bool found_beneath(const char *folder, const char *controller, const char *cgroup, char out[PATH_MAX])
{
    if (!text_print(out, PATH_MAX, USUAL_MOUNT "/%s%s", folder, cgroup))
        return false;
    path_clean(out);
    return is_cgroup(out, controller);
}

/* In another cgroup namespace the usual mount may still show the host's root, and a cgroup made there would be free of
 * the caller's own limits. */
static bool found_as_usual(const char *controller, const char *cgroup, char out[PATH_MAX])
{
    struct stat status;
    if (stat("/proc/self/ns/cgroup", &status) == 0 && status.st_ino != INITIAL_CGROUP_NAMESPACE)
        return false;
    return found_beneath(controller, controller, cgroup, out) ||
           (!controller[0] && found_beneath("unified", controller, cgroup, out));
}

int membership_locate(const struct membership *membership, const char *controller, char out[PATH_MAX])
{
    char cgroup[PATH_MAX];
    int number = membership_find(membership, controller, cgroup);
    if (number < 0 || found_as_usual(controller, cgroup, out))
        return number;
    AUTO(buffer_free) struct buffer mountinfo = { 0 };
    if (file_read(AT_FDCWD, "/proc/self/mountinfo", MOUNTINFO_MAX_BYTES, &mountinfo) < 0 || mountinfo.size == 0)
        return -1;
    return hierarchy_find_mount(mountinfo.data, controller, cgroup, out) && is_cgroup(out, controller) ? number : -1;
}
