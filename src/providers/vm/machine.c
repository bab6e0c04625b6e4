#include "providers/vm/machine.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "os/lifeline.h"
#include "os/places.h"
#include "os/program.h"
#include "providers/vm/init_protocol.h"
#include "providers/vm/initramfs.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { CONSOLE_BYTES = 64 * 1024, DISK_FD = 3, SECTOR_BYTES = 512 };

#define DEFAULT_SCRATCH_BYTES (UINT64_C(16) << 30)

static int find_mke2fs(const char *workspace, char program[PATH_MAX], cordon_error *error)
{
    if (program_find("mke2fs", workspace, program, NULL) < 0)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "mke2fs is not installed: install e2fsprogs");
    return 0;
}

int machine_check_programs(const struct monitor *monitor, const char *workspace, cordon_error *error)
{
    char program[PATH_MAX];
    int status = monitor->find(workspace, program, error);
    return status < 0 ? status : find_mke2fs(workspace, program, error);
}

/* The first kind can be given a name later, which saves a snapshot from copying it. */
static int open_without_name(const char *folder)
{
    char path[PATH_MAX + 16];
    AUTO_CLOSE int dir = make_folders(folder, 0700) < 0 ? -1 : open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int file = dir < 0 ? -1 : filesystem_open_unnamed(dir, O_RDWR, 0600);
    if (file >= 0 || errno != EOPNOTSUPP)
        return take_fd(&file);
    text_print(path, sizeof(path), "%s/scratch-XXXXXX", folder);
    return (file = mkostemp(path, O_CLOEXEC)) < 0 || unlink(path) < 0 ? -1 : take_fd(&file);
}

/* A sparse file without a name, in the state folder because /tmp is often memory. */
static int make_scratch_disk(const char *workspace, uint64_t size_bytes, cordon_error *error)
{
    char program[PATH_MAX];
    char state[PATH_MAX];
    char disk_path[DESCRIPTOR_PATH_SIZE];
    int status = find_mke2fs(workspace, program, error);
    if (status < 0 || (status = place_state(state, error)) < 0)
        return status;
    AUTO_CLOSE int disk = open_without_name(state);
    if (disk < 0 || ftruncate(disk, (off_t)size_bytes) < 0)
        return fail_errno(error, "make the virtual machine's scratch disk in '%s'", state);
    const char *const argv[] = { program,
                                 "-q",
                                 "-F",
                                 "-t",
                                 "ext4",
                                 "-m",
                                 "0",
                                 "-O",
                                 "^has_journal,^resize_inode,sparse_super2",
                                 "-E",
                                 "lazy_itable_init=1,nodiscard,num_backup_sb=0",
                                 descriptor_path(DISK_FD, disk_path),
                                 NULL };
    const int fds[] = { -1, -1, -1, [DISK_FD] = disk };
    pid_t pid;
    if ((status =
             program_start(&(struct program){ .argv = argv, .fds = fds, .fd_count = COUNT_OF(fds) }, &pid, error)) < 0)
        return status;
    if (program_wait(pid) > 0)
        return fail(error, CORDON_ERROR_SYSTEM,
                    "mke2fs could not format the scratch disk: is '%s' full, or --disk too small?", state);
    return take_fd(&disk);
}

struct passed {
    int fds[MACHINE_FD_COUNT];
};

static void close_passed(struct passed *passed)
{
    for (int i = 0; i < MACHINE_FD_COUNT; i++)
        close_fd(&passed->fds[i]);
}

static bool make_socket(int *ours, int *theirs)
{
    int ends[2] = { -1, -1 };
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
    *ours = ends[0];
    *theirs = ends[1];
    return ends[0] >= 0;
}

static bool make_pipe(int *reader, int *writer)
{
    int ends[2] = { -1, -1 };
    bool made = pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0;
    *reader = ends[0];
    *writer = ends[1];
    return made;
}

static int open_first_layer(struct machine *machine, const struct machine_request *request, int *fds,
                            cordon_error *error)
{
    uint64_t size_bytes = request->scratch_bytes ? request->scratch_bytes : DEFAULT_SCRATCH_BYTES;
    machine->config.layers = (struct disk_layers){ .count = 1, .size_bytes = size_bytes - size_bytes % SECTOR_BYTES };
    if ((fds[MACHINE_SCRATCH] = make_scratch_disk(request->workspace, machine->config.layers.size_bytes, error)) < 0)
        return -error->code;
    if (machine->config.is_long_lived && (machine->scratch = fcntl(fds[MACHINE_SCRATCH], F_DUPFD_CLOEXEC, 0)) < 0)
        return fail_errno(error, "keep the virtual machine's scratch disk");
    return 0;
}

static int open_descriptors(struct machine *machine, const struct machine_request *request, int *fds,
                            cordon_error *error)
{
    if ((fds[MACHINE_INITRAMFS] = initramfs_make(request->image, error)) < 0 ||
        (!machine->config.is_restored && open_first_layer(machine, request, fds, error) < 0))
        return -error->code;
    if (machine->config.is_long_lived && (!make_socket(&machine->control.socket, &fds[MACHINE_CONTROL]) ||
                                          (fds[MACHINE_FOLDER] = fcntl(machine->folder, F_DUPFD_CLOEXEC, 0)) < 0))
        return fail_errno(error, "make the virtual machine's ports");
    if (!make_socket(&machine->channel, &fds[MACHINE_CHANNEL]) ||
        !make_socket(&machine->service.socket, &fds[MACHINE_SERVICE]) ||
        !make_pipe(&machine->console, &fds[STDOUT_FILENO]) || !make_pipe(&fds[MACHINE_LIFELINE], &machine->lifeline) ||
        (fds[STDERR_FILENO] = fcntl(fds[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0)) < 0 ||
        (fds[MACHINE_KERNEL] = fcntl(request->image->kernel, F_DUPFD_CLOEXEC, 0)) < 0 ||
        (fds[MACHINE_ROOT] = fcntl(request->image->root, F_DUPFD_CLOEXEC, 0)) < 0)
        return fail_errno(error, "make the virtual machine's ports");
    return 0;
}

int machine_start(struct machine *machine, const struct machine_request *request, cordon_error *error)
{
    char path[PATH_MAX];
    AUTO(strings_free) struct strings argv = { 0 };
    AUTO(close_passed) struct passed passed;
    memset(&passed, -1, sizeof(passed));
    machine->monitor = request->monitor;
    machine->config = request->config;
    machine->folder = request->folder;
    int status = request->monitor->find(request->workspace, path, error);
    if (status < 0 || (status = open_descriptors(machine, request, passed.fds, error)) < 0)
        return status;
    strings_add(&argv, path);
    request->monitor->add_arguments(&machine->config, &argv);
    if (argv.failed)
        return fail_memory(error);
    const struct program program = { .argv = (const char *const *)argv.items,
                                     .envp = (const char *const[]){ NULL },
                                     .fds = passed.fds,
                                     .fd_count = MACHINE_FD_COUNT,
                                     .own_session = true };
    status = program_start(&program, &machine->pid, error);
    if (status == 0 && lifeline_attach(passed.fds[MACHINE_LIFELINE], machine->pid) < 0)
        return fail_errno(error, "tie the virtual machine to the sandbox's supervisor process");
    return status;
}

int machine_boot(struct machine *machine, const struct machine_request *request, cordon_error *error)
{
    char limit[QUANTITY_TEXT_SIZE];
    char event[128] = "the virtual machine did not boot";
    int status = machine_start(machine, request, error);
    if (status < 0)
        return status;
    machine->service.timeout_ms = request->boot_timeout_ms < INT_MAX ? (int)request->boot_timeout_ms : INT_MAX;
    status = files_expect(&machine->service, INIT_BOOTED, error);
    machine->service.timeout_ms = FILES_TIMEOUT_MS;
    if (status >= 0)
        return 0;
    if (status == -CORDON_ERROR_TIMEOUT)
        text_print(event, sizeof(event), "the virtual machine did not boot within %s",
                   format_duration(request->boot_timeout_ms, limit));
    machine_explain(machine, event, error);
    error->code = CORDON_ERROR_UNAVAILABLE;
    return -CORDON_ERROR_UNAVAILABLE;
}

/* A panic's reason is followed by pages of registers. */
static const char *most_useful_line(char *text)
{
    const char *last = NULL;
    char *rest;
    for (char *line = strtok_r(text, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
        if (strstr(line, "Kernel panic"))
            return strstr(line, "Kernel panic");
        if (!strstr(line, "reboot: ") && !strstr(line, "warning: "))
            last = line;
    }
    return last;
}

void machine_explain(struct machine *machine, const char *event, cordon_error *error)
{
    AUTO_FREE char *text = calloc(1, CONSOLE_BYTES + 1);
    const char *line = text && read(machine->console, text, CONSOLE_BYTES) > 0 ? most_useful_line(text) : NULL;
    AUTO_FREE char *printable = line ? text_printable(line) : NULL;
    error_set(error, (enum cordon_code)error->code, "%s%s%.200s", event, printable ? ": " : "",
              printable ? printable : "");
}

void machine_stop(struct machine *machine)
{
    if (machine->pid > 0) {
        /* If the host program has reaped it, the pid may be another's by now. */
        siginfo_t ended = { 0 };
        if (waitid(P_PID, (id_t)machine->pid, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid == 0)
            kill(machine->pid, SIGKILL);
        program_wait(machine->pid);
    }
    close_fd(&machine->lifeline);
    close_fd(&machine->console);
    close_fd(&machine->channel);
    close_fd(&machine->scratch);
    close_fd(&machine->control.socket);
    buffer_free(&machine->control.input);
    files_link_close(&machine->service);
    *machine = NO_MACHINE;
}
