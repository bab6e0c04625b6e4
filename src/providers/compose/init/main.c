/* cordon-service-init: the start of each service and of each health check.
 *
 * An engine mounts by path, at the moment it starts a container. By then an earlier service may have swapped a link
 * into the workspace, and an image's own links may lead a cover away from what it is to protect. So the mounts are
 * compared here with the spec that the keeper wrote, before any of the image's code runs. */
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/helper.h"
#include "os/linux/landlock.h"
#include "os/linux/network_setup.h"
#include "os/linux/privileges.h"
#include "os/linux/seccomp/seccomp.h"
#include "os/mount_table.h"
#include "providers/compose/service_init.h"

#include <fcntl.h>
#include <ftw.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

enum { MAX_ACCOUNT_FILE_BYTES = 1 << 20, MAX_OPEN_FOLDERS = 256 };

/* The mount at `point`, if it is the only one there and lies directly on the nearest above it. */
static const struct mount_entry *find_uncovered(const struct mount_table *table, const char *point)
{
    const struct mount_entry *found = NULL;
    const struct mount_entry *above = NULL;
    size_t count = 0;
    for (const struct mount_entry *mount = table->mounts; mount < table->mounts + table->count; mount++) {
        if (strcmp(mount->point, point) == 0) {
            found = mount;
            count++;
        } else if (path_within(point, mount->point) && (!above || strlen(mount->point) >= strlen(above->point))) {
            above = mount;
        }
    }
    return count == 1 && above && strcmp(found->parent_id, above->id) == 0 ? found : NULL;
}

static int check_mounts(struct cursor *spec, cordon_error *error)
{
    AUTO(mount_table_free) struct mount_table table = { 0 };
    int status = mount_table_read(&table, error);
    while (status == 0 && spec->left && !spec->failed) {
        const char *point = cursor_string(spec);
        const char *device = cursor_string(spec);
        const char *root = cursor_string(spec);
        const struct mount_entry *mount = find_uncovered(&table, point);
        if (!mount)
            return fail(error, CORDON_ERROR_REFUSED,
                        "the mount for '%s' is not in its place: if a link leads there, name the real path", point);
        if (device[0] && (strcmp(mount->device, device) != 0 || strcmp(mount->root, root) != 0))
            return fail(error, CORDON_ERROR_REFUSED, "the source of '%s' was replaced while the stack was starting",
                        point);
    }
    return status == 0 && spec->failed
               ? fail(error, CORDON_ERROR_PROTOCOL, "the list of the service's mounts is malformed")
               : status;
}

/* Commands run as the caller, whom the image does not know. Without the right to write here they go unnamed. */
static void add_account(const char *path, const char *line)
{
    AUTO(buffer_free) struct buffer accounts = { 0 };
    const char *id = strstr(line, ":x:");
    if (!id || (file_read(AT_FDCWD, path, MAX_ACCOUNT_FILE_BYTES, &accounts) < 0 && errno != ENOENT))
        return;
    size_t id_length = strlen(":x:") + strcspn(id + strlen(":x:"), ":") + 1;
    if (accounts.size && memmem(accounts.data, accounts.size, id, id_length))
        return;
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    bool unfinished = accounts.size && accounts.data[accounts.size - 1] != '\n';
    if (fd >= 0 && write_all(fd, "\n", unfinished) == 0)
        write_all(fd, line, strlen(line));
}

/* CAP_FSETID would keep the bits of a file that is written to. In a Landlock domain of its own, a process cannot take
 * over one that the engine has just started in the service, and that has not come this far. */
static int forbid_setid_files(cordon_error *error)
{
    if (keep_only_capabilities(~(1ULL << CAP_FSETID)) < 0)
        return fail_errno(error, "give up CAP_FSETID");
    int status = landlock_set_apart(error);
    return status < 0 ? status : seccomp_forbid_setid(error);
}

static int apply_spec(const char *self, const char *role, cordon_error *error)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    char path[PATH_MAX];
    text_print(path, sizeof(path), "%.*s" SERVICE_SPEC_SUFFIX, (int)(strlen(self) - strlen(SERVICE_INIT_SUFFIX)), self);
    if (file_read(AT_FDCWD, path, SERVICE_SPEC_MAX_BYTES, &bytes) < 0)
        return fail_errno(error, "read '%s'", path);
    struct cursor spec = cursor_over(bytes.data, bytes.size);
    const char *user = cursor_string(&spec);
    const char *group = cursor_string(&spec);
    bool writes_to_host = cursor_u8(&spec);
    int status = check_mounts(&spec, error);
    /* The guest has finer rules for its commands. */
    if (status == 0 && writes_to_host && !text_equal(role, "guest"))
        status = forbid_setid_files(error);
    if (status == 0 && (text_equal(role, "run") || text_equal(role, "reap"))) {
        add_account("/etc/passwd", user);
        add_account("/etc/group", group);
    }
    return status;
}

/* For `init: true`, since the engine's own would run before this program. Returns only in the child. */
static void stay_as_reaper(void)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t child = fork();
    while (child > 0) {
        int status;
        int number = sigwaitinfo(&all, NULL);
        if (number > 0 && number != SIGCHLD)
            kill(child, number);
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == child)
                _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
}

/* nftw carries no context. */
static struct {
    uid_t uid;
    gid_t gid;
} caller;

static int chown_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)place;
    if (kind != FTW_NS && status->st_uid != caller.uid && lchown(path, caller.uid, caller.gid) < 0)
        perror(path);
    return 0;
}

static int chown_tree(const char *folder, const char *owner)
{
    char *rest;
    caller.uid = (uid_t)strtoul(owner, &rest, 10);
    caller.gid = (gid_t)strtoul(rest + (*rest == ':'), NULL, 10);
    return nftw(folder, chown_file, MAX_OPEN_FOLDERS, FTW_PHYS | FTW_MOUNT) != 0;
}

/* The arguments are "run", "reap", "check" or "guest" and then the command; or those of a utility container:
 * "chown FOLDER UID:GID", "loopback" or "idle". */
int service_init_main(int argc, char **argv)
{
    cordon_error error;
    if (argc == 2 && strcmp(argv[1], "loopback") == 0)
        return loopback_raise() < 0;
    while (argc == 2 && strcmp(argv[1], "idle") == 0)
        pause();
    if (argc < 3 || !text_ends_with(argv[0], SERVICE_INIT_SUFFIX))
        return 2;
    if (argc == 4 && strcmp(argv[1], "chown") == 0)
        return chown_tree(argv[2], argv[3]);
    if (apply_spec(argv[0], argv[1], &error) < 0) {
        (void)fprintf(stderr, "cordon: %s\n", error.message);
        return 125;
    }
    if (strcmp(argv[1], "reap") == 0)
        stay_as_reaper();
    execvp(argv[2], argv + 2);
    int cause = errno;
    (void)fprintf(stderr, "cordon: cannot run '%s': %s\n", argv[2], strerror(cause));
    return cause == ENOENT ? 127 : 126;
}
