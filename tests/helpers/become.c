/* become UID[:GROUP] [CGROUP_FOLDER...] -- COMMAND [ARG...]
 * Joins the cgroups, turns into that user, perhaps with one supplementary group, and runs the command, with nothing
 * else about the process changed. */
#include <err.h>
#include <fcntl.h>
#include <grp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_HELPER_FAILED = 99 };

static void join(const char *folder)
{
    int cgroup = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    /* Moving one thread spares cgroup v1 a global lock, which takes milliseconds. */
    int members = openat(cgroup, "tasks", O_WRONLY | O_CLOEXEC);
    if (members < 0)
        members = openat(cgroup, "cgroup.procs", O_WRONLY | O_CLOEXEC);
    if (members < 0 || write(members, "0", 1) != 1)
        err(EXIT_HELPER_FAILED, "join %s", folder);
}

int main(int argc, char **argv)
{
    int at = 2;
    for (; at < argc && strcmp(argv[at], "--") != 0; at++)
        join(argv[at]);
    if (at + 1 >= argc)
        errx(EXIT_HELPER_FAILED, "usage: become UID[:GROUP] [CGROUP_FOLDER...] -- COMMAND [ARG...]");
    char *rest;
    uid_t uid = (uid_t)strtoul(argv[1], &rest, 10);
    gid_t group = *rest ? (gid_t)strtoul(rest + 1, NULL, 10) : 0;
    if (uid != geteuid() && (setgroups(*rest != '\0', &group) < 0 || setgid(uid) < 0 || setuid(uid) < 0))
        err(EXIT_HELPER_FAILED, "become user %u", uid);
    execvp(argv[at + 1], argv + at + 1);
    err(EXIT_HELPER_FAILED, "run %s", argv[at + 1]);
}
