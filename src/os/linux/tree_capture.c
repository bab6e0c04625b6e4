#include "os/tree_capture.h"

#include "base/text.h"
#include "os/file.h"
#include "os/program.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define OPAQUE "user.overlay.opaque"

static int map_to_itself(const char *map, unsigned id)
{
    char line[32];
    text_print(line, sizeof(line), "%u %u 1", id, id);
    return file_write_text(AT_FDCWD, map, line);
}

static int enter_own_namespace(void)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    if (unshare(CLONE_NEWUSER) < 0 || file_write_text(AT_FDCWD, "/proc/self/setgroups", "deny") < 0 ||
        map_to_itself("/proc/self/uid_map", uid) < 0)
        return -1;
    return map_to_itself("/proc/self/gid_map", gid);
}

/* A host may grant a namespace and then refuse its maps, and in such a one no file can be made. So a child tries first.
 */
int tree_capture_enter_namespace(int user_namespace)
{
    if (user_namespace >= 0)
        return setns(user_namespace, CLONE_NEWUSER);
    pid_t child = fork();
    if (child == 0)
        _exit(enter_own_namespace() < 0);
    if (child > 0 && program_wait(child) == 0)
        return enter_own_namespace();
    errno = EPERM;
    return -1;
}

int tree_capture_open(int dir, const char *name)
{
    int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int fd = openat(dir, name, flags | O_NOATIME);
    return fd < 0 && errno == EPERM ? openat(dir, name, flags) : fd;
}

/* The kernel refuses a read lease while any process has the file open or mapped for writing. A writer that comes during
 * the lease would otherwise end this process with SIGIO. */
bool tree_capture_may_have_writer(int fd)
{
    return fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) < 0 || fcntl(fd, F_SETLEASE, F_UNLCK) < 0;
}

/* A file system with a disk behind it notes the first write to each page. */
bool tree_capture_misses_mappings(int dir)
{
    struct statfs system;
    return fstatfs(dir, &system) < 0 || system.f_type == TMPFS_MAGIC;
}

long long tree_capture_next_data(int fd, long long offset)
{
    off_t found = lseek(fd, offset, SEEK_DATA);
    return found < 0 && errno == EINVAL ? offset : found;
}

/* An overlay lists a folder that only one layer has as it is, whiteouts and all, unless it bears this mark. */
int tree_capture_make_whiteout(int dir, const char *name)
{
    return fsetxattr(dir, "user.overlay.origin", "", 0, 0) < 0 ? -1 : mknodat(dir, name, S_IFCHR, 0);
}

int tree_capture_make_opaque(int dir)
{
    return fsetxattr(dir, OPAQUE, "y", 1, 0);
}

bool tree_capture_is_opaque(int dir)
{
    char value[2];
    return fgetxattr(dir, OPAQUE, value, sizeof(value)) == 1 && value[0] == 'y';
}
