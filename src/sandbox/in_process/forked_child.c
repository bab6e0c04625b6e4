#include "sandbox/in_process/forked_child.h"

#include "base/path.h"
#include "base/scope.h"
#include "os/file.h"
#include "os/kernel.h"
#include "os/places.h"

#include <fcntl.h>
#include <stdio.h>

enum { EXIT_NOT_CONFINED = 125 };

/* The state folder holds the signing key, and Landlock cannot hide a folder within one that it shows. */
static int check_key_is_hidden(const struct forked_child *child, cordon_error *error)
{
    char state[PATH_MAX];
    char real[PATH_MAX];
    if (place_state(state, error) < 0)
        return -CORDON_ERROR_INVALID;
    if (!realpath(state, real))
        return fail_errno(error, "find the state folder '%s'", state);
    for (size_t i = 0; i < child->confinement.paths.count; i++)
        if (path_within(real, child->confinement.paths.items[i]))
            return fail(error, CORDON_ERROR_REFUSED,
                        "the state folder '%s' is in '%s', which the function can read: set CORDON_STATE_DIR", real,
                        child->confinement.paths.items[i]);
    return 0;
}

int forked_child_prepare(struct forked_child *child, cordon_error *error)
{
    const struct devices *devices = child->call->energy.devices;
    if (kernel_landlock_abi() == 0 || !kernel_has_syscall_filters())
        return fail(error, CORDON_ERROR_REFUSED,
                    "the forked runtime needs seccomp and Landlock (Linux 5.13, with 'landlock' in the lsm= list): "
                    "run a command in a sandbox instead");
    self_confinement_open(&child->confinement);
    for (size_t i = 0; i < devices->driver_paths.count; i++)
        self_confinement_allow_reading(&child->confinement, devices->driver_paths.items[i]);
    for (size_t i = 0; i < devices->count; i++)
        self_confinement_allow_device(&child->confinement, devices->nodes[i].path);
    return child->confinement.paths.failed ? fail_memory(error) : check_key_is_hidden(child, error);
}

void forked_child_free(struct forked_child *child)
{
    close_fd(&child->control);
    close_fd(&child->output);
    close_fd(&child->printed);
    self_confinement_free(&child->confinement);
}

/* A caller that closed its stdio may have had those numbers given to the pipes. */
static int replace_stdio(struct forked_child *child)
{
    int *const own[] = { &child->control, &child->output, &child->printed };
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (*own[i] <= STDERR_FILENO && (*own[i] = fcntl(*own[i], F_DUPFD, STDERR_FILENO + 1)) < 0)
            return -1;
    int nothing = open("/dev/null", O_RDONLY);
    return nothing < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(child->printed, STDOUT_FILENO) < 0
               ? -1
               : dup2(child->printed, STDERR_FILENO);
}

static int confine(struct forked_child *child, struct forked_report *report)
{
    if (replace_stdio(child) < 0)
        return fail_errno(&report->error, "replace the function's stdio");
    const int kept[SELF_CONFINEMENT_KEPT_FDS] = { child->control, child->output };
    report->landlock_abi = self_confinement_enter(&child->confinement, kept, &report->error);
    return report->landlock_abi;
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
