#include "guest/confine.h"

#include "base/scope.h"
#include "guest/initial_files.h"
#include "guest/linux/accounts/guest_identity.h"
#include "guest/linux/accounts/root_namespace.h"
#include "guest/linux/domain.h"
#include "os/linux/landlock.h"
#include "os/linux/namespaces.h"
#include "os/linux/network_setup.h"
#include "os/linux/privileges.h"
#include "os/linux/seccomp/notify_filter.h"
#include "os/linux/seccomp/seccomp.h"
#include "os/process.h"

#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

enum { SKIPPED_PIDS = 256, SKIPPED_PIDS_IN_IMAGE = 2048 };

struct confinement {
    const struct setup *setup;
    struct command_walls *walls;
    struct evidence *evidence;
};

static bool filtered_early;
static bool is_in_command_layer;

void confine_skip_pids(bool in_image)
{
    if (in_image || getpid() == 1)
        pids_skip_some(in_image ? SKIPPED_PIDS_IN_IMAGE : SKIPPED_PIDS);
}

/* Where this may not be done, no_new_privs still keeps an exec from gaining any. */
static void drop_bounding_set(void)
{
    if (has_capabilities())
        (void)empty_bounding_set();
}

int confine_prepare_network(const char *uid, int syn_sockets[TCP_FAMILY_COUNT])
{
    (void)loopback_raise();
    tcp_segments_open(TCP_SEGMENT_SYN, syn_sockets);
    if (!uid)
        return 0;
    uid_t user = (uid_t)strtoul(uid, NULL, 10);
    drop_bounding_set();
    return setresuid(user, user, user) < 0 ? -1 : drop_capabilities();
}

void confine_early(const char *uid, const char *gid, bool is_innermost)
{
    const struct single_user user = { (uint32_t)strtoul(uid, NULL, 10), (uint32_t)strtoul(gid, NULL, 10) };
    filtered_early =
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && seccomp_load_single_user(&user, is_innermost, NULL) == 0;
}

static struct rlimit lowered(struct rlimit limit, uint64_t value)
{
    if (value)
        limit.rlim_cur = limit.rlim_max = value < limit.rlim_max ? value : limit.rlim_max;
    return limit;
}

static int choose_rlimits(const struct confinement *confinement, cordon_error *error)
{
    struct rlimit files;
    struct rlimit processes;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0 || getrlimit(RLIMIT_NPROC, &processes) < 0)
        return fail_errno(error, "read the limits on descriptors and processes");
    confinement->walls->open_files = lowered(files, confinement->setup->open_files);
    confinement->walls->processes = lowered(processes, confinement->setup->processes);
    files = lowered(files, UINT64_MAX); /* for slots and the gate's listeners */
    setrlimit(RLIMIT_NOFILE, &files);
    return 0;
}

/* Their owner could otherwise change the modes of the host's own nodes. */
static int seal_devices(const struct setup *setup, cordon_error *error)
{
    for (const struct path_rule *rule = setup->rules; rule < setup->rules + setup->rule_count; rule++) {
        struct stat status;
        struct statvfs flags;
        if (!(rule->rights & PATH_DEVICE))
            continue;
        bool found = stat(rule->path, &status) == 0;
        if (found ? S_ISDIR(status.st_mode) : errno == ENOENT)
            continue;
        if (!found || statvfs(rule->path, &flags) < 0 ||
            mount(NULL, rule->path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | (flags.f_flag & ST_NOEXEC),
                  NULL) < 0)
            return fail_errno(error, "make '%s' read-only", rule->path);
    }
    return 0;
}

static int keep_rights_over_accounts(const struct setup *setup, cordon_error *error)
{
    if (setup->change_user && become_user(setup->uid, setup->gid) < 0)
        return fail_errno(error, "become user %u", setup->uid);
    int status = root_namespace_make(error);
    if (status == 0 && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || guest_identity_settle() < 0))
        return fail_errno(error, "give up privileges");
    return status;
}

static int drop_privileges(const struct confinement *confinement, cordon_error *error)
{
    const struct setup *setup = confinement->setup;
    if (setup->filter == FILTER_PRIVATE_ROOT)
        return keep_rights_over_accounts(setup, error);
    /* A provider that promises no walls leaves the command what it had, sudo included. */
    if (setup->filter == FILTER_NONE && !setup->landlock && !setup->change_user && getpid() != 1)
        return 0;
    if (setup->seal_devices && seal_devices(setup, error) < 0)
        return -CORDON_ERROR_SYSTEM;
    drop_bounding_set();
    if (setup->change_user && become_user(setup->uid, setup->gid) < 0)
        return fail_errno(error, "become user %u", setup->uid);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || drop_capabilities() < 0)
        return fail_errno(error, "give up privileges");
    return 0;
}

static int make_initial_files(const struct confinement *confinement, cordon_error *error)
{
    return initial_files_make(confinement->setup, error);
}

static int gather_evidence(const struct confinement *confinement, cordon_error *error)
{
    struct evidence *evidence = confinement->evidence;
    struct statvfs root;
    (void)error;
    for (size_t i = 0; i < NAMESPACE_COUNT; i++)
        evidence->namespace_ids[i] = kernel_namespace_id(i);
    if (statvfs("/", &root) == 0 && (root.f_flag & ST_RDONLY))
        evidence->walls |= WALL_READ_ONLY_ROOT;
    if (process_can_adopt_orphans())
        evidence->walls |= WALL_SUBREAPERS;
    if (loopback_is_alone())
        evidence->walls |= WALL_LOOPBACK_ONLY;
    if (!has_capabilities())
        evidence->walls |= WALL_NO_CAPABILITIES;
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        evidence->walls |= WALL_NO_NEW_PRIVILEGES;
    return 0;
}

/* Commands can then neither trace the guest nor read it in /proc. */
static int forbid_tracing(const struct confinement *confinement, cordon_error *error)
{
    (void)confinement;
    return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ? fail_errno(error, "protect Cordon inside the sandbox") : 0;
}

static int enter_directory(const struct confinement *confinement, cordon_error *error)
{
    if (chdir(confinement->setup->cwd) == 0)
        return 0;
    error_set_errno(error, "use '%s' as the working directory inside the sandbox", confinement->setup->cwd);
    error->code = CORDON_ERROR_INVALID;
    return -CORDON_ERROR_INVALID;
}

static int enter_landlock(const struct confinement *confinement, cordon_error *error)
{
    const struct setup *setup = confinement->setup;
    if (setup->filter == FILTER_NESTED)
        return setup->close_abstract_sockets ? landlock_close_abstract_sockets(error) : 0;
    int abi =
        setup->landlock ? landlock_restrict(setup->rules, setup->rule_count, setup->close_abstract_sockets, error) : 0;
    if (abi < 0)
        return abi;
    confinement->evidence->landlock_abi = (uint8_t)abi;
    confinement->evidence->walls |= abi ? WALL_LANDLOCK : 0;
    /* A namespace's first process needs no shield from signals, and without one the execs of a sandbox can signal each
     * other. */
    bool shield = abi && (setup->one_shot || getpid() != 1);
    confinement->walls->is_entered_once = !shield;
    AUTO(strings_free) struct strings writable = { 0 };
    for (size_t i = 0; i < setup->guard.area_count; i++)
        if (setup->guard.areas[i].kind == AREA_DIRECT)
            strings_add(&writable, setup->guard.areas[i].path);
    const struct command_layer layer = { setup->restrict_commands ? &setup->commands : NULL, setup->search_path, shield,
                                         abi && setup->guard.area_count ? &writable : NULL };
    return writable.failed ? fail_memory(error)
                           : landlock_build_command_layer(&layer, &confinement->walls->ruleset, error);
}

static int load_filter(const struct confinement *confinement, cordon_error *error)
{
    const struct setup *setup = confinement->setup;
    if (setup->filter == FILTER_NONE)
        return 0;
    bool loaded = filtered_early && setup->filter == FILTER_NAMESPACED && !setup->close_unix_sockets;
    int status = loaded ? 0 : seccomp_load(setup->filter, setup->close_unix_sockets, error);
    if (status == 0 && seccomp_seen_working())
        confinement->evidence->walls |= WALL_SECCOMP;
    return status;
}

static int (*const steps[])(const struct confinement *confinement, cordon_error *error) = {
    choose_rlimits,     /* the commands get lower ones than the guest */
    drop_privileges,    /* before any file is made */
    make_initial_files, /* as the user who is to own them */
    gather_evidence,    /* before Landlock and the filter, which may hide some */
    forbid_tracing,     /* after any change of user, which resets it */
    enter_directory,    /* with the commands' own user */
    enter_landlock,     /* after all that it would forbid */
    load_filter,        /* last, so that it need not allow the rest */
};

int confine_guest(const struct setup *setup, struct command_walls *walls, struct evidence *evidence,
                  cordon_error *error)
{
    const struct confinement confinement = { setup, walls, evidence };
    int status = 0;
    *evidence = (struct evidence){ 0 };
    walls->ruleset = -1;
    for (size_t i = 0; status >= 0 && i < COUNT_OF(steps); i++)
        status = steps[i](&confinement, error);
    return status;
}

struct slot_start {
    void (*serve)(void *argument);
    void *argument;
    bool is_in_command_layer;
};

static long fork_slot(void *argument)
{
    const struct slot_start *start = argument;
    pid_t pid = fork();
    if (pid == 0) {
        is_in_command_layer = start->is_in_command_layer;
        start->serve(start->argument);
    }
    return pid;
}

/* Only within one Landlock domain can a debugger or lsof in one exec reach the processes of another. The thread that
 * keeps it is part of the namespace's first process, which no command can kill or trace. */
pid_t confine_fork_slot(const struct command_walls *walls, void (*serve)(void *argument), void *argument)
{
    static struct domain *shared;
    struct slot_start start = { serve, argument, walls->ruleset >= 0 && walls->is_entered_once };
    if (!start.is_in_command_layer)
        return (pid_t)fork_slot(&start);
    if (!shared && !(shared = domain_open(NULL, walls->ruleset)))
        return -1;
    return (pid_t)domain_run(shared, fork_slot, &start);
}

int confine_command(const struct command_walls *walls)
{
    if (walls->ruleset < 0 || is_in_command_layer)
        return 0;
    return (int)syscall(SYS_landlock_restrict_self, walls->ruleset, 0, COMMAND_LAYER_TAG);
}
