#include "guest/linux/broker/reads_special.h"

#include "base/scope.h"
#include "base/text.h"
#include "guest/linux/broker/opening.h"
#include "guest/linux/calls/caller.h"
#include "os/filesystem.h"

#include <fcntl.h>
#include <linux/major.h>
#include <string.h>
#include <sys/sysmacros.h>

enum { STAT_BYTES = 1024, FIELDS_BEFORE_TERMINAL = 4 };

static bool is_controlling_terminal(const struct target *target)
{
    struct stat status;
    return S_ISCHR(target->state.mode) &&
           (target->dir < 0 ? fstat(target->file, &status)
                            : fstatat(target->dir, target->name, &status, AT_SYMLINK_NOFOLLOW)) == 0 &&
           status.st_rdev == makedev(TTYAUX_MAJOR, 0);
}

static bool is_in_proc(const struct target *target)
{
    return major(target->identity.device) == 0 &&
           filesystem_kind(target->dir < 0 ? target->file : target->dir) == FILESYSTEM_PROCESSES;
}

bool reads_special_is_needed(const struct target *target)
{
    return is_controlling_terminal(target) || is_in_proc(target);
}

/* Returns 0 for none. */
static dev_t terminal_of(const struct notification *call)
{
    char path[64];
    char text[STAT_BYTES];
    text_print(path, sizeof(path), "/proc/%d/stat", call->thread);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);
    text[size < 0 ? 0 : size] = '\0';
    const char *at = strrchr(text, ')');
    for (int i = 0; at && i <= FIELDS_BEFORE_TERMINAL; i++)
        at = strchr(at + 1, ' ');
    return at && notify_is_waiting(call) ? (uint32_t)strtol(at, NULL, 10) : 0;
}

static bool is_device(int fd, dev_t device)
{
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISCHR(status.st_mode) && status.st_rdev == device;
}

static int open_terminal(const struct request *request, const struct target *target)
{
    AUTO_TARGET(terminal);
    char path[64];
    if (getsid(request->call->thread) == getsid(0) && getsid(0) > 0)
        return opening_existing(request, target);
    dev_t device = terminal_of(request->call);
    text_print(path, sizeof(path), "/dev/pts/%u", minor(device));
    if (major(device) == UNIX98_PTY_SLAVE_MAJOR && target_at(path, &terminal) == 0 && S_ISCHR(terminal.state.mode)) {
        int fd = opening_existing(request, &terminal);
        if (fd >= 0)
            return fd;
    }
    /* A terminal that the sandbox was handed has no name in it. */
    for (int number = STDIN_FILENO; device && number <= STDERR_FILENO; number++) {
        AUTO_CLOSE int fd = caller_copy_fd(request->call, number);
        if (is_device(fd, device))
            return take_fd(&fd);
    }
    errno = ENXIO;
    return -1;
}

/* `rest` follows a process's number. These are what ps reads, and hold nothing that depends on who opened them. */
static bool is_public(const char *rest)
{
    static const char *const names[] = { "", "/task", "/stat", "/statm", "/status", "/cmdline", "/comm", "/cgroup" };
    const char *thread = text_after(rest, "/task/");
    if (thread)
        rest = thread + strspn(thread, "0123456789");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(rest, names[i]) == 0)
            return true;
    return false;
}

/* Landlock lets a process look into itself, but would not let the guest's copy of its domain do so. */
static int open_own_file(const struct request *request, const struct target *target)
{
    AUTO_TARGET(neighbour);
    int fd = opening_existing(request, target);
    if (fd >= 0 || errno != EACCES || target->dir < 0 || !S_ISREG(target->state.mode) ||
        (opening_flags(request) & O_ACCMODE) != O_RDONLY)
        return fd;
    AUTO_CLOSE int allowed = target_at("/proc/version", &neighbour) ? -1 : opening_existing(request, &neighbour);
    errno = EACCES;
    return allowed < 0 ? -1 : openat(target->dir, target->name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
}

static int open_in_proc(const struct request *request, const struct target *target)
{
    const char *name = text_after(target->path, "/proc/");
    char *rest = NULL;
    pid_t process = name && *name >= '1' && *name <= '9' ? (pid_t)strtol(name, &rest, 10) : 0;
    /* Another mount of it may number the processes in another way. */
    if ((!name && !text_equal(target->path, "/proc")) ||
        (process && !is_public(rest) && caller_is_kept_from(request->call, process))) {
        errno = EACCES;
        return -1;
    }
    return process && process == caller_process(request->call) ? open_own_file(request, target)
                                                               : opening_existing(request, target);
}

int reads_special_open(const struct request *request, const struct target *target)
{
    return S_ISCHR(target->state.mode) ? open_terminal(request, target) : open_in_proc(request, target);
}
