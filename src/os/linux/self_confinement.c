#include "os/self_confinement.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/linux/landlock.h"
#include "os/linux/seccomp/seccomp.h"
#include "os/linux/seccomp/single_process.h"
#include "os/process.h"

#include <limits.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

/* Enough to load a library or a driver. */
static const char *const readable_paths[] = {
    "/usr", "/lib", "/lib64", "/nix/store", "/etc/ld.so.cache", "/etc/localtime", "/sys/devices/system/cpu",
};
static const char *const harmless_devices[] = { "/dev/null", "/dev/zero", "/dev/random", "/dev/urandom" };

static void add_rule(struct self_confinement *confinement, const char *path, uint8_t rights)
{
    struct path_rule *rule = array_append(&confinement->rules, &confinement->rule_count, sizeof(*rule));
    if (rule)
        *rule = (struct path_rule){ path, rights };
    confinement->paths.failed |= !rule;
}

static void allow(struct self_confinement *confinement, const char *path, uint8_t rights)
{
    char real[PATH_MAX];
    if (!realpath(path, real))
        return;
    strings_add(&confinement->paths, real);
    if (!confinement->paths.failed)
        add_rule(confinement, confinement->paths.items[confinement->paths.count - 1], rights);
}

void self_confinement_allow_reading(struct self_confinement *confinement, const char *path)
{
    allow(confinement, path, PATH_LIST | PATH_READ);
}

void self_confinement_allow_device(struct self_confinement *confinement, const char *path)
{
    allow(confinement, path, PATH_DEVICE);
    if (!confinement->has_devices)
        self_confinement_allow_reading(confinement, "/proc/driver/nvidia");
    confinement->has_devices = true;
}

void self_confinement_open(struct self_confinement *confinement)
{
    *confinement = (struct self_confinement){ .parent = getpid() };
    for (size_t i = 0; i < COUNT_OF(readable_paths); i++)
        self_confinement_allow_reading(confinement, readable_paths[i]);
    for (size_t i = 0; i < COUNT_OF(harmless_devices); i++)
        allow(confinement, harmless_devices[i], PATH_DEVICE);
    add_rule(confinement, confinement->own_folder, PATH_LIST | PATH_READ); /* the child fills in the path */
}

void self_confinement_free(struct self_confinement *confinement)
{
    strings_free(&confinement->paths);
    free(confinement->rules);
    *confinement = (struct self_confinement){ 0 };
}

/* Unlike close_all_but this has no fallback, and so cannot leave one open unnoticed. The two that are kept also keep
 * their numbers, which no stream or library of the parent's can have in mind. */
static int close_the_rest(const int kept[SELF_CONFINEMENT_KEPT_FDS])
{
    const int low = kept[0] < kept[1] ? kept[0] : kept[1];
    const int high = kept[0] < kept[1] ? kept[1] : kept[0];
    const int gaps[][2] = { { STDERR_FILENO + 1, low - 1 }, { low + 1, high - 1 }, { high + 1, INT_MAX } };
    for (size_t i = 0; i < COUNT_OF(gaps); i++)
        if (gaps[i][0] <= gaps[i][1] && syscall(SYS_close_range, gaps[i][0], gaps[i][1], 0) < 0)
            return -1;
    return 0;
}

/* A core dump would hold the caller's memory. */
static int drop_privileges(void)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
    if (setsid() < 0 || setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }) < 0 || syscall(SYS_capset, &header, none) < 0)
        return -1;
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

/* The caller's handlers would act as if the caller itself had crashed. */
static int reset_signals(void)
{
    sigset_t none;
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
    sigemptyset(&none);
    return sigprocmask(SIG_SETMASK, &none, NULL);
}

int self_confinement_enter(struct self_confinement *confinement, const int kept[SELF_CONFINEMENT_KEPT_FDS],
                           cordon_error *error)
{
    __fpurge(stdout);
    __fpurge(stderr);
    if (close_the_rest(kept) < 0)
        return fail_errno(error, "close the caller's descriptors");
    if (drop_privileges() < 0)
        return fail_errno(error, "drop privileges");
    /* After the change of credentials, which can undo it. The thread that forked waits for the child, so it can only
     * end first if the whole parent does. */
    if (process_end_with_parent(confinement->parent) < 0)
        return fail_errno(error, "tie the function to its caller");
    if (reset_signals() < 0)
        return fail_errno(error, "reset signals");
    text_print(confinement->own_folder, sizeof(confinement->own_folder), "/proc/%d", (int)getpid());
    int abi = landlock_restrict(confinement->rules, confinement->rule_count, true, error);
    int status = abi < 0 ? abi : single_process_confine(error);
    if (status < 0 || (status = seccomp_load(FILTER_SHARED_OFFLINE, true, error)) < 0)
        return status;
    if (abi == 0 || !seccomp_seen_working())
        return fail(error, CORDON_ERROR_REFUSED, "Landlock or seccomp was accepted, but is not in force");
    return abi;
}
