#include "guest/linux/calls/caller.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "os/locate.h"
#include "os/process.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum { KEPT_THREADS = 8, STATUS_BYTES = 4096, KERNEL_RESTARTS_CALL = 512 };

enum handle { HANDLE_FOLDER, HANDLE_STATUS, HANDLE_PROCESS, HANDLE_COUNT };

/* Looking a thread up costs more than most calls do, so the last few are kept open. A handle is for one thread and not
 * for its number: it fails once that has ended, and is then opened anew. */
static struct kept_handle {
    pid_t thread;
    pid_t process; /* the thread's, for HANDLE_PROCESS; otherwise the thread again */
    int fd;
} kept[KEPT_THREADS][HANDLE_COUNT];

static int open_handle(pid_t id, enum handle handle)
{
    char path[64];
    if (handle == HANDLE_PROCESS)
        return process_open(id);
    text_print(path, sizeof(path), handle == HANDLE_FOLDER ? "/proc/%d" : "/proc/%d/status", id);
    return open(path, (handle == HANDLE_FOLDER ? O_PATH : O_RDONLY) | O_CLOEXEC);
}

/* A process outlives its thread, whose number may by then be another process's. */
static bool is_current(const struct kept_handle *place, const struct notification *call)
{
    return place->thread == call->thread &&
           (place->process == call->thread || syscall(SYS_tgkill, place->process, call->thread, 0) == 0);
}

/* Calls `use` with the handle, and again with a new one if that fails. */
static int with_handle(const struct notification *call, enum handle handle, int (*use)(int fd, void *argument),
                       void *argument)
{
    struct kept_handle *place = &kept[call->thread % KEPT_THREADS][handle];
    int result = is_current(place, call) ? use(place->fd, argument) : -1;
    if (result >= 0)
        return result;
    pid_t id = handle == HANDLE_PROCESS ? caller_process(call) : call->thread;
    int fd = open_handle(id, handle);
    if (fd >= 0 && !notify_is_waiting(call))
        close_fd(&fd);
    if (fd < 0)
        return -1;
    if (place->thread)
        close(place->fd);
    *place = (struct kept_handle){ call->thread, id, fd };
    return use(fd, argument);
}

void caller_forget_all(void)
{
    memset(kept, 0, sizeof(kept));
}

static int read_status(int fd, void *text)
{
    ssize_t size = pread(fd, text, STATUS_BYTES - 1, 0);
    if (size > 0)
        ((char *)text)[size] = '\0';
    return size > 0 ? 0 : -1;
}

/* The kernel escapes a newline in the thread's name, so that no field can be forged. */
static uint64_t status_field(const char *status, const char *heading, int base)
{
    const char *line = strstr(status, heading);
    return line ? strtoull(line + strlen(heading), NULL, base) : 0;
}

pid_t caller_process(const struct notification *call)
{
    char status[STATUS_BYTES];
    return with_handle(call, HANDLE_STATUS, read_status, status) < 0 ? call->thread
                                                                     : (pid_t)status_field(status, "\nTgid:", 10);
}

/* They all run the guest's program. So does a sandbox within this one, whose processes may reach themselves. */
bool caller_is_kept_from(const struct notification *call, pid_t other)
{
    char path[64];
    struct stat ours;
    struct stat theirs;
    text_print(path, sizeof(path), "/proc/%d/task/%d", other, call->thread);
    if (access(path, F_OK) == 0)
        return false;
    text_print(path, sizeof(path), "/proc/%d/exe", other);
    return stat(path, &theirs) < 0 || stat("/proc/self/exe", &ours) < 0 ||
           (ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino);
}

int caller_umask(const struct notification *call)
{
    char status[STATUS_BYTES];
    return with_handle(call, HANDLE_STATUS, read_status, status) < 0 ? -1 : (int)status_field(status, "\nUmask:", 8);
}

/* The lines of ids have the real, the effective, the saved and the file system's. */
static bool read_file_id(const char *status, const char *heading, id_t *id)
{
    char *at = strstr(status, heading);
    if (!at)
        return false;
    at += strlen(heading);
    for (int i = 0; i < 4; i++)
        *id = (id_t)strtoul(at, &at, 10);
    return true;
}

int caller_file_user(const struct notification *call, struct file_user *user, gid_t groups[ACCOUNT_MAX_GROUPS])
{
    char status[STATUS_BYTES];
    if (with_handle(call, HANDLE_STATUS, read_status, status) < 0)
        return -1;
    *user = (struct file_user){ .groups = groups, .capabilities = status_field(status, "\nCapEff:", 16) };
    char *at = strstr(status, "\nGroups:");
    if (!at || !read_file_id(status, "\nUid:", &user->uid) || !read_file_id(status, "\nGid:", &user->gid))
        return errno = EIO, -1;
    at += strlen("\nGroups:");
    while (user->group_count < ACCOUNT_MAX_GROUPS && isdigit((unsigned char)*(at += strspn(at, " \t"))))
        groups[user->group_count++] = (gid_t)strtoul(at, &at, 10);
    return 0;
}

int caller_has_capability(const struct notification *call, int capability)
{
    uint32_t header[] = { _LINUX_CAPABILITY_VERSION_3, (uint32_t)call->thread };
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    if (syscall(SYS_capget, header, sets) < 0 || !notify_is_waiting(call))
        return -1;
    return (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)) != 0;
}

/* The kernel turns its own code into a restart or EINTR, but only for the thread that takes the signal. */
int caller_interruption(const struct notification *call)
{
    char status[STATUS_BYTES];
    if (with_handle(call, HANDLE_STATUS, read_status, status) < 0)
        return EINTR;
    uint64_t open_to = ~status_field(status, "\nSigBlk:", 16);
    if (status_field(status, "\nSigPnd:", 16) & open_to)
        return KERNEL_RESTARTS_CALL;
    if (!(status_field(status, "\nShdPnd:", 16) & open_to))
        return 0;
    return status_field(status, "\nThreads:", 10) == 1 ? KERNEL_RESTARTS_CALL : EINTR;
}

static int take_descriptor(int process, void *fd)
{
    return (int)syscall(SYS_pidfd_getfd, process, *(int *)fd, 0);
}

int caller_copy_fd(const struct notification *call, int fd)
{
    return with_handle(call, HANDLE_PROCESS, take_descriptor, &fd);
}

struct link {
    char name[DECIMAL_SIZE + 3];
    char *text;
};

static int open_link(int folder, void *link)
{
    return open_path_only(folder, ((struct link *)link)->name, 0);
}

static int read_link_text(int folder, void *link)
{
    return read_link(folder, ((struct link *)link)->name, ((struct link *)link)->text);
}

static int use_link(const struct notification *call, int fd, int (*use)(int, void *), void *text)
{
    struct link link = { "cwd", text };
    char digits[DECIMAL_SIZE];
    if (fd != AT_FDCWD)
        stpcpy(stpcpy(link.name, "fd/"), text_decimal((unsigned)fd, digits));
    int result = with_handle(call, HANDLE_FOLDER, use, &link);
    if (result < 0 && errno == ENOENT)
        errno = EBADF;
    return result;
}

int caller_open_fd(const struct notification *call, int fd)
{
    return use_link(call, fd, open_link, NULL);
}

struct named_link {
    const char *name;
    int flags;
};

static int open_named_link(int folder, void *argument)
{
    const struct named_link *link = argument;
    return openat(folder, link->name, link->flags | O_CLOEXEC);
}

int caller_open_link(const struct notification *call, const char *name, int flags)
{
    return with_handle(call, HANDLE_FOLDER, open_named_link, &(struct named_link){ name, flags });
}

int caller_path_of_fd(const struct notification *call, int fd, char out[PATH_MAX])
{
    return use_link(call, fd, read_link_text, out);
}
