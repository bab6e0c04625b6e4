#include "os/user_namespace.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/linux/namespaces.h"
#include "os/program.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

int user_namespace_try(void)
{
    pid_t child = fork(); /* there is no way back out of one */
    if (child == 0)
        _exit(unshare(CLONE_NEWUSER) < 0 ? errno : 0);
    if (child < 0)
        return -1;
    errno = program_wait(child);
    return errno ? -1 : 0;
}

static int write_setting(pid_t process, const char *name, const char *text)
{
    char path[48];
    text_print(path, sizeof(path), "/proc/%d/%s", process, name);
    return file_write_text(AT_FDCWD, path, text);
}

int user_namespace_open(void)
{
    char users[32];
    char groups[32];
    text_print(users, sizeof(users), "%u %u 1", geteuid(), geteuid());
    text_print(groups, sizeof(groups), "%u %u 1", getegid(), getegid());
    AUTO(namespace_holder_end) struct namespace_holder holder;
    if (namespace_holder_start(&holder) < 0 || write_setting(holder.pid, "setgroups", "deny") < 0 ||
        write_setting(holder.pid, "uid_map", users) < 0 || write_setting(holder.pid, "gid_map", groups) < 0)
        return -1;
    return open(holder.path, O_RDONLY | O_CLOEXEC);
}
