#include "sandbox/in_process/forked_child.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/linux/landlock.h"
#include "os/linux/seccomp/seccomp.h"
#include "os/linux/seccomp/single_process.h"
#include "os/places.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum { EXIT_NOT_CONFINED = 125 };

/* Enough to load a library or a driver. */
static const char *const readable_paths[] = {
    "/usr", "/lib", "/lib64", "/nix/store", "/etc/ld.so.cache", "/etc/localtime", "/sys/devices/system/cpu",
};
static const char *const harmless_devices[] = { "/dev/null", "/dev/zero", "/dev/random", "/dev/urandom" };

static void allow(struct forked_child *child, const char *path, uint8_t rights)
{
    char real[PATH_MAX];
    if (!realpath(path, real))
        return;
    strings_add(&child->paths, real);
    if (!child->paths.failed)
        setup_add_rule(&child->setup, child->paths.items[child->paths.count - 1], rights);
}

/* Landlock cannot hide a folder within one that it shows. */
static int check_key_is_hidden(const struct forked_child *child, cordon_error *error)
{
    char state[PATH_MAX];
    char real[PATH_MAX];
    if (place_state(state, error) < 0)
        return -CORDON_ERROR_INVALID;
    if (!realpath(state, real))
        return fail_errno(error, "find the state folder '%s'", state);
    for (size_t i = 0; i < child->paths.count; i++)
        if (path_within(real, child->paths.items[i]))
            return fail(error, CORDON_ERROR_REFUSED,
                        "the state folder '%s' is in '%s', which the function can read: set CORDON_STATE_DIR", real,
                        child->paths.items[i]);
    return 0;
}

int forked_child_prepare(struct forked_child *child, cordon_error *error)
{
    const struct devices *devices = child->call->energy.devices;
    if (landlock_abi() == 0 || !seccomp_available())
        return fail(error, CORDON_ERROR_REFUSED,
                    "the forked runtime needs seccomp and Landlock (Linux 5.13, with 'landlock' in the lsm= list): "
                    "run a command in a sandbox instead");
    child->parent = getpid();
    child->setup = (struct setup){
        .landlock = true, .close_abstract_sockets = true, .filter = FILTER_SHARED_OFFLINE, .close_unix_sockets = true
    };
    for (size_t i = 0; i < COUNT_OF(readable_paths); i++)
        allow(child, readable_paths[i], PATH_LIST | PATH_READ);
    for (size_t i = 0; i < devices->driver_paths.count; i++)
        allow(child, devices->driver_paths.items[i], PATH_LIST | PATH_READ);
    for (size_t i = 0; i < COUNT_OF(harmless_devices); i++)
        allow(child, harmless_devices[i], PATH_DEVICE);
    for (size_t i = 0; i < devices->count; i++)
        allow(child, devices->nodes[i].path, PATH_DEVICE);
    if (devices->count)
        allow(child, "/proc/driver/nvidia", PATH_LIST | PATH_READ);
    setup_add_rule(&child->setup, child->own_proc, PATH_LIST | PATH_READ);
    return child->paths.failed ? fail_memory(error) : check_key_is_hidden(child, error);
}

void forked_child_free(struct forked_child *child)
{
    close_fd(&child->control);
    close_fd(&child->output);
    close_fd(&child->printed);
    setup_free(&child->setup);
    strings_free(&child->paths);
}

/* A caller that closed its stdio may have had those numbers given to the pipes. */
static int replace_stdio(struct forked_child *child)
{
    int *const own[] = { &child->control, &child->output, &child->printed };
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (*own[i] <= STDERR_FILENO && (*own[i] = fcntl(*own[i], F_DUPFD, STDERR_FILENO + 1)) < 0)
            return -1;
    __fpurge(stdout);
    __fpurge(stderr);
    int nothing = open("/dev/null", O_RDONLY);
    return nothing < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(child->printed, STDOUT_FILENO) < 0
               ? -1
               : dup2(child->printed, STDERR_FILENO);
}

/* The two that are kept also keep their numbers, which no stream or library of the caller's can have in mind. */
static int close_the_rest(struct forked_child *child)
{
    const int low = child->control < child->output ? child->control : child->output;
    const int high = child->control < child->output ? child->output : child->control;
    const int gaps[][2] = { { STDERR_FILENO + 1, low - 1 }, { low + 1, high - 1 }, { high + 1, INT_MAX } };
    for (size_t i = 0; i < COUNT_OF(gaps); i++)
        if (gaps[i][0] <= gaps[i][1] && syscall(SYS_close_range, gaps[i][0], gaps[i][1], 0) < 0)
            return -1;
    return 0;
}

/* A core dump would hold the caller's memory. */
static int drop_privileges(struct forked_child *child)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
    (void)child;
    if (setsid() < 0 || setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }) < 0 || syscall(SYS_capset, &header, none) < 0)
        return -1;
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

/* The thread that forked waits for the child, so it can only end first if the whole caller does. */
static int follow_parent(struct forked_child *child)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return -1;
    errno = ESRCH;
    return getppid() == child->parent ? 0 : -1;
}

/* The caller's handlers would act as if the caller itself had crashed. */
static int reset_signals(struct forked_child *child)
{
    sigset_t none;
    (void)child;
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
    sigemptyset(&none);
    return sigprocmask(SIG_SETMASK, &none, NULL);
}

static const struct {
    const char *action;
    int (*run)(struct forked_child *child);
} steps[] = {
    { "replace the function's stdio", replace_stdio },
    { "close the caller's descriptors", close_the_rest },
    { "drop privileges", drop_privileges },
    { "tie the function to its caller", follow_parent }, /* after the change of credentials, which can undo it */
    { "reset signals", reset_signals },
};

static int confine(struct forked_child *child, struct forked_report *report)
{
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (steps[i].run(child) < 0)
            return fail_errno(&report->error, "%s", steps[i].action);
    text_print(child->own_proc, sizeof(child->own_proc), "/proc/%d", (int)getpid());
    report->landlock_abi = landlock_confine(&child->setup, &report->error);
    if (report->landlock_abi < 0 || single_process_confine(&report->error) < 0 ||
        seccomp_confine(&child->setup, &report->error) < 0)
        return -1;
    if (report->landlock_abi == 0 || !seccomp_seen_working())
        return fail(&report->error, CORDON_ERROR_REFUSED, "Landlock or seccomp was accepted, but is not in force");
    return 0;
}

static int send_output(struct cordon_output *output, const void *bytes, size_t size)
{
    return write_all(((struct forked_child *)output->owner)->output, bytes, size) < 0 ? -CORDON_ERROR_SYSTEM : 0;
}

_Noreturn void forked_child_run(struct forked_child *child)
{
    struct forked_report report = { 0 };
    int status = confine(child, &report);
    uint8_t byte = 0;
    if (write_all(child->control, &report, sizeof(report)) < 0 || read(child->control, &byte, 1) != 1 || status < 0)
        _exit(EXIT_NOT_CONFINED);
    struct cordon_output output = { .write = send_output, .owner = child };
    byte = (uint8_t)child->call->function(child->call->argument, &output);
    fflush(stdout);
    (void)write_all(child->control, &byte, 1);
    _exit(byte);
}
