#include "base/scope.h"
#include "guest/guest.h"
#include "guest/initial_files.h"
#include "os/linux/landlock.h"
#include "os/linux/namespaces.h"
#include "os/linux/network_setup.h"
#include "os/linux/privileges.h"
#include "os/linux/seccomp/seccomp.h"

#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

static struct rlimit lowered(struct rlimit limit, uint64_t value)
{
    if (value)
        limit.rlim_cur = limit.rlim_max = value < limit.rlim_max ? value : limit.rlim_max;
    return limit;
}

static int settle_rlimits(const struct setup *setup, struct command_walls *walls, cordon_error *error)
{
    struct rlimit files;
    struct rlimit processes;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0 || getrlimit(RLIMIT_NPROC, &processes) < 0)
        return fail_errno(error, "read the limits on descriptors and processes");
    walls->open_files = lowered(files, setup->open_files);
    walls->processes = lowered(processes, setup->processes);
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

static int drop_privileges(const struct setup *setup, cordon_error *error)
{
    if (setup->seal_devices && seal_devices(setup, error) < 0)
        return -CORDON_ERROR_SYSTEM;
    if (has_capabilities())
        empty_bounding_set(); /* where this may not be done, no_new_privs still keeps an exec from gaining any */
    if (setup->change_user && become_user(setup->uid, setup->gid) < 0)
        return fail_errno(error, "become user %u", setup->uid);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || drop_capabilities() < 0)
        return fail_errno(error, "give up privileges");
    return 0;
}

static void look_around(struct evidence *evidence)
{
    struct statvfs root;
    for (size_t i = 0; i < NAMESPACE_COUNT; i++)
        evidence->namespace_ids[i] = namespace_id(i);
    if (statvfs("/", &root) == 0 && (root.f_flag & ST_RDONLY))
        evidence->walls |= WALL_READ_ONLY_ROOT;
    if (kernel_has_subreapers())
        evidence->walls |= WALL_SUBREAPERS;
    if (loopback_is_alone())
        evidence->walls |= WALL_LOOPBACK_ONLY;
    if (!has_capabilities())
        evidence->walls |= WALL_NO_CAPABILITIES;
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        evidence->walls |= WALL_NO_NEW_PRIVILEGES;
}

static int enter_landlock(const struct setup *setup, struct command_walls *walls, struct evidence *evidence,
                          cordon_error *error)
{
    int abi = setup->landlock ? landlock_confine(setup, error) : 0;
    if (abi < 0)
        return abi;
    evidence->landlock_abi = (uint8_t)abi;
    evidence->walls |= abi ? WALL_LANDLOCK : 0;
    /* A namespace's first process needs no shield, and without one the execs of a sandbox can signal each other. */
    bool shield = abi && (setup->one_shot || getpid() != 1);
    return shield || setup->restrict_commands ? landlock_prepare_commands(setup, shield, &walls->ruleset, error) : 0;
}

static bool filtered_early;

void confine_early(const char *uid, const char *gid)
{
    const struct sole_user user = { (uint32_t)strtoul(uid, NULL, 10), (uint32_t)strtoul(gid, NULL, 10) };
    filtered_early = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && seccomp_confine_sole_user(&user, NULL) == 0;
}

int confine_guest(const struct setup *setup, struct command_walls *walls, struct evidence *evidence,
                  cordon_error *error)
{
    *evidence = (struct evidence){ 0 };
    walls->ruleset = -1;
    if (settle_rlimits(setup, walls, error) < 0)
        return -CORDON_ERROR_SYSTEM;
    /* A provider that promises no walls leaves the command what it had, sudo included. */
    bool walled = setup->filter != FILTER_NONE || setup->landlock || setup->change_user || getpid() == 1;
    int status = walled ? drop_privileges(setup, error) : 0;
    if (status < 0 || (status = initial_files_make(setup, error)) < 0)
        return status;
    look_around(evidence);
    /* After any change of user, which resets it. Commands can then neither trace the guest nor read it in /proc. */
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return fail_errno(error, "shield the guest");
    if (chdir(setup->cwd) < 0) {
        error_set_errno(error, "use '%s' as the working directory inside the sandbox", setup->cwd);
        error->code = CORDON_ERROR_INVALID;
        return -CORDON_ERROR_INVALID;
    }
    if ((status = enter_landlock(setup, walls, evidence, error)) < 0 || setup->filter == FILTER_NONE)
        return status;
    bool loaded = filtered_early && setup->filter == FILTER_NAMESPACED && !setup->close_unix_sockets;
    if ((loaded || (status = seccomp_confine(setup, error)) == 0) && seccomp_seen_working())
        evidence->walls |= WALL_SECCOMP;
    return status;
}
