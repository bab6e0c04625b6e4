/* The system's bwrap builds the same view around the same guest. It is for hosts that let bwrap, but not Cordon, make
 * user namespaces, and for kernels without the new mount calls. */
#include "base/path.h"
#include "base/scope.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "os/linux/namespaces.h"
#include "os/places.h"
#include "os/process.h"
#include "os/program.h"
#include "os/wait.h"
#include "providers/common/host_kernel.h"
#include "providers/common/image_mounts.h"
#include "providers/common/view_entry.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>

enum { INFO_FD = GUEST_CHANNEL_FD + 1, PROGRAM_FD, FIRST_SOURCE_FD, INFO_WITHIN_MS = 60 * 1000 };

struct bubblewrap {
    pid_t pid;
    int guest_pidfd;
    int stderr_pipe;
};

struct invocation {
    struct strings argv;
    int fds[PROGRAM_MAX_FDS];
    size_t fd_count;
    bool as_host_root;
    uint64_t disk_bytes;
};

static void invocation_free(struct invocation *invocation)
{
    strings_free(&invocation->argv);
    while (invocation->fd_count)
        close_fd(&invocation->fds[--invocation->fd_count]);
}

#define add_arguments(invocation, ...) add_list(invocation, (const char *const[]){ __VA_ARGS__, NULL })

static void add_list(struct invocation *invocation, const char *const *arguments)
{
    for (; *arguments; arguments++)
        strings_add(&invocation->argv, *arguments);
}

/* Takes `fd`. */
static int add_with_fd(struct invocation *invocation, const char *option, int fd, const char *path)
{
    if (fd >= 0 && invocation->fd_count == PROGRAM_MAX_FDS) {
        close_fd(&fd);
        errno = EMFILE;
    }
    if (fd < 0)
        return -1;
    add_arguments(invocation, option);
    strings_add_format(&invocation->argv, "%zu", invocation->fd_count);
    add_arguments(invocation, path);
    invocation->fds[invocation->fd_count++] = fd;
    return 0;
}

static int add_file(struct invocation *invocation, const struct entry *entry, const char *mode, const char *contents)
{
    AUTO_CLOSE int fd = filesystem_open_memory("cordon", contents, strlen(contents));
    if (fd < 0)
        return -1;
    add_arguments(invocation, "--perms", mode);
    return add_with_fd(invocation, entry->writable ? "--file" : "--ro-bind-data", take_fd(&fd), entry->path);
}

static int add_bind(struct invocation *invocation, const struct entry *entry)
{
    if (S_ISLNK(entry->mode))
        return 0; /* the audit puts it back, or the probe has declared the gap */
    if (!S_ISCHR(entry->mode) && !S_ISBLK(entry->mode))
        return add_with_fd(invocation, entry->writable ? "--bind-fd" : "--ro-bind-fd", view_entry_open_source(entry),
                           entry->path);
    add_arguments(invocation, "--dev-bind", entry->source, entry->path);
    return 0;
}

/* A size only where one was stated, since neither an older bwrap nor a setuid one takes it. */
static void add_private(struct invocation *invocation, const struct entry *entry)
{
    if (invocation->disk_bytes) {
        add_arguments(invocation, "--size");
        strings_add_format(&invocation->argv, "%" PRIu64, invocation->disk_bytes);
    }
    add_arguments(invocation, "--perms", entry->mode & S_ISVTX ? "1777" : "0700", "--tmpfs", entry->path);
}

static int add_entry(struct invocation *invocation, const struct entry *entry)
{
    /* --dev brings the usual nodes, their links and the terminals. */
    bool usual = entry->origin <= ORIGIN_PRIVATE && entry->kind != ENTRY_PRIVATE && path_within(entry->path, "/dev");
    if (usual && entry->kind == ENTRY_FOLDER)
        add_arguments(invocation, "--dev", entry->path);
    if (usual || !view_entry_is_needed(entry, invocation->as_host_root))
        return 0;
    if (entry->kind == ENTRY_BIND || entry_is_kept(entry))
        return add_bind(invocation, entry);
    if (entry->kind == ENTRY_FILE || (entry->kind == ENTRY_HIDDEN && !S_ISDIR(entry->mode)))
        return entry->kind == ENTRY_FILE ? add_file(invocation, entry, "0644", entry->source)
                                         : add_file(invocation, entry, "0000", "");
    if (entry->kind == ENTRY_LINK)
        add_arguments(invocation, "--symlink", entry->source, entry->path);
    else if (entry->kind == ENTRY_PROC)
        add_arguments(invocation, "--proc", entry->path);
    else if (entry->kind == ENTRY_PRIVATE)
        add_private(invocation, entry);
    else if (entry->path[1])
        add_arguments(invocation, "--perms", entry->kind == ENTRY_HIDDEN ? "0111" : "0755", "--tmpfs", entry->path);
    return 0;
}

static bool is_in_place(const struct view *view, const struct entry *entry)
{
    return (entry->kind == ENTRY_FILE || entry->kind == ENTRY_LINK) && entry_is_kept(view_mounted_parent(view, entry));
}

static int add_view(struct invocation *invocation, const struct view *view, cordon_error *error)
{
    const struct entry *top = view_find(view, "/");
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (!is_in_place(view, entry) && add_entry(invocation, entry) < 0)
            return fail_errno(error, "open '%s' for bwrap", entry->path);
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if ((entry->kind == ENTRY_FOLDER || entry->kind == ENTRY_HIDDEN) && S_ISDIR(entry->mode) &&
            view_entry_is_needed(entry, invocation->as_host_root))
            add_arguments(invocation, "--remount-ro", entry->path);
    if (!top || !top->writable)
        add_arguments(invocation, "--remount-ro", "/");
    return 0;
}

static int describe(struct invocation *invocation, const struct plan *plan, cordon_error *error)
{
    char path[PATH_MAX];
    int status = program_find("bwrap", plan->workspace, path, error);
    if (status < 0)
        return status;
    add_arguments(invocation, path, "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts",
                  "--unshare-cgroup-try", "--as-pid-1", "--new-session", "--chdir", "/", "--cap-drop", "ALL",
                  "--info-fd");
    strings_add_format(&invocation->argv, "%d", INFO_FD);
    if (plan->policy->net != NET_FULL)
        add_arguments(invocation, "--unshare-net");
    /* The guest gives these up before it takes a command. */
    if (invocation->as_host_root)
        add_arguments(invocation, "--cap-add", "CAP_SYS_ADMIN", "--cap-add", "CAP_SETPCAP");
    if ((status = add_view(invocation, &plan->view, error)) < 0 ||
        (status = place_program(GUEST_PROGRAM, path, error)) < 0)
        return status;
    strings_add_format(&invocation->argv, "/proc/self/fd/%d", PROGRAM_FD);
    if ((invocation->fds[PROGRAM_FD] = open(path, O_PATH | O_CLOEXEC)) < 0)
        return fail_errno(error, "open '%s'", path);
    return invocation->argv.failed ? fail_memory(error) : 0;
}

#define PRIVATE_FOLDER_REMEDY                                                                                          \
    "under bwrap, root cannot enter another user's private folder: run as the owner of the workspace"

static const char *remedy_for(const struct plan *plan, const char *message)
{
    if (strstr(message, "Unknown option"))
        return "update bubblewrap to 0.10, or take its security updates";
    if (strstr(message, "mount proc"))
        return "parts of the host's /proc are masked";
    if (plan->uid == 0 && strstr(message, "source path") && strstr(message, "Permission denied"))
        return PRIVATE_FOLDER_REMEDY;
    return user_namespace_remedy(0);
}

static void bubblewrap_diagnose(struct instance *instance, cordon_error *error)
{
    const struct bubblewrap *bubblewrap = instance->state;
    char message[512] = { 0 };
    if (instance->plan->uid == 0 && error->system_errno == EACCES && strstr(error->message, "working directory")) {
        text_print(message, sizeof(message), "%s", error->message);
        error_set(error, error->code, "%s; " PRIVATE_FOLDER_REMEDY, message);
        return;
    }
    wait_ready(bubblewrap->stderr_pipe, POLLIN, 200);
    if (read(bubblewrap->stderr_pipe, message, sizeof(message) - 1) <= 0)
        return;
    message[strcspn(message, "\n")] = '\0';
    message[strstr(message, ". ") ? strstr(message, ". ") - message : (ptrdiff_t)strlen(message)] = '\0';
    error_set(error, CORDON_ERROR_UNAVAILABLE, "%s; %s", message, remedy_for(instance->plan, message));
}

/* bwrap tells its child's pid, and closes the pipe, as soon as it has one. */
static pid_t read_guest_pid(int info)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    if (read_until_end(info, &(struct read_bounds){ .timeout_ms = INFO_WITHIN_MS, .max_bytes = 4096 }, &text) < 0)
        return 0;
    AUTO_JSON json_t *facts = json_loads(text.data, 0, NULL);
    return (pid_t)json_integer_value(json_object_get(facts, "child-pid"));
}

/* Takes a pipe's writing end, and gives one that is its own reader. Were we killed, bwrap would otherwise die of
 * SIGPIPE while its child waits to be told to go on, and that child would wait for ever. */
static int reopen_read_write(int writer)
{
    AUTO_CLOSE int taken = writer;
    return descriptor_reopen(taken, O_RDWR);
}

static int launch(struct instance *instance, struct bubblewrap *bubblewrap, cordon_error *error)
{
    static const char *const no_variables[] = { NULL };
    AUTO(invocation_free)
    struct invocation invocation = { .fd_count = FIRST_SOURCE_FD, .as_host_root = instance->plan->uid == 0 };
    int ends[2];
    memset(invocation.fds, -1, FIRST_SOURCE_FD * sizeof(int));
    invocation.disk_bytes = instance->plan->policy->limits.disk_bytes;
    int status = describe(&invocation, instance->plan, error);
    if (status < 0 || (status = invocation.fds[GUEST_CHANNEL_FD] = provider_open_channel(instance, error)) < 0)
        return status;
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno(error, "make a pipe for bwrap");
    bubblewrap->stderr_pipe = ends[0];
    invocation.fds[STDERR_FILENO] = ends[1];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "make a pipe for bwrap");
    AUTO_CLOSE int info = ends[0];
    if ((invocation.fds[INFO_FD] = reopen_read_write(ends[1])) < 0)
        return fail_errno(error, "make a pipe for bwrap");
    struct program program = { .argv = (const char *const *)invocation.argv.items,
                               .envp = no_variables,
                               .fds = invocation.fds,
                               .fd_count = invocation.fd_count,
                               .own_session = true };
    if ((status = program_start(&program, &bubblewrap->pid, error)) < 0)
        return status;
    invocation_free(&invocation);
    if ((instance->local.guest_pid = read_guest_pid(info)) <= 0) {
        error_set(error, CORDON_ERROR_UNAVAILABLE, "bwrap did not start");
        bubblewrap_diagnose(instance, error);
        kill(-bubblewrap->pid, SIGKILL); /* a child that it had made would wait for ever to be told to go on */
        return -CORDON_ERROR_UNAVAILABLE;
    }
    bubblewrap->guest_pidfd = process_open(instance->local.guest_pid);
    return 0;
}

static int bubblewrap_start(struct instance *instance, cordon_error *error)
{
    struct bubblewrap *bubblewrap = instance->state = malloc(sizeof(*bubblewrap));
    if (!bubblewrap)
        return fail_memory(error);
    *bubblewrap = (struct bubblewrap){ .guest_pidfd = -1, .stderr_pipe = -1 };
    instance->guest.setup.seal_devices = instance->plan->uid == 0;
    host_kernel_set_walls(instance, instance->plan->uid == 0);
    return launch(instance, bubblewrap, error);
}

static void bubblewrap_destroy(struct instance *instance)
{
    AUTO_FREE struct bubblewrap *bubblewrap = take_pointer(&instance->state);
    if (!bubblewrap)
        return;
    if (bubblewrap->guest_pidfd >= 0)
        process_signal(bubblewrap->guest_pidfd, SIGKILL);
    if (bubblewrap->pid > 0)
        host_kernel_reap(bubblewrap->pid);
    close_fd(&bubblewrap->guest_pidfd);
    close_fd(&bubblewrap->stderr_pipe);
}

static int bubblewrap_probe(const struct plan *plan, struct offer *offer, cordon_error *error)
{
    char path[PATH_MAX];
    if (program_find("bwrap", plan->workspace, path, NULL) < 0)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "bwrap is not installed: install the package bubblewrap");
    host_kernel_offer(offer, plan);
    offer->capabilities |= CAN(KEPT_HOME);
    offer_withdraw(offer, CAN(CACHES), "that takes the native provider, and `cordon doctor` says what it lacks");
    if (plan->uid == 0)
        offer_withdraw(offer, CAN(ROOT_ONLY_FILES) | CAN(LIMIT_PIDS),
                       "bwrap leaves root the host's root: run as an ordinary user");
    if (image_mounts_leave_link_unprotected(plan))
        offer_withdraw(offer, CAN(PROTECTED_PATHS),
                       "a protected path is a link, which bwrap cannot hold in place: put the real thing there, or "
                       "--unprotect it");
    return 0;
}

static const struct local_ops local_ops = { 0 };

const struct provider provider_bubblewrap = {
    .name = "bubblewrap",
    .tier = TIER_PROCESS,
    .probe = bubblewrap_probe,
    .start = bubblewrap_start,
    .diagnose = bubblewrap_diagnose,
    .destroy = bubblewrap_destroy,
    .local = &local_ops,
};
