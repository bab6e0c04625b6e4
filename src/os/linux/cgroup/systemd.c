/* The manager is called through busctl, so that no D-Bus library weighs on the launches that need none. */
#include "os/linux/cgroup/systemd.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/linux/cgroup/hierarchy.h"
#include "os/linux/cgroup/subtree.h"
#include "os/program.h"
#include "os/resource_group.h"

#include <sys/statvfs.h>

enum { SCOPE_WAIT_MS = 20000, SCOPE_PAUSE_US = 500 };

#define DELEGATION_REMEDY                                                                                              \
    " to users: as root, run 'systemctl edit user@.service', add 'Delegate=cpu memory pids' under [Service], and log " \
    "in again"

bool systemd_is_running(void)
{
    return access("/run/systemd/system", F_OK) == 0;
}

/* Never along PATH, which may lead into the workspace. */
static const char *find_busctl(void)
{
    static const char *const places[] = { "/usr/bin/busctl", "/bin/busctl", "/run/current-system/sw/bin/busctl" };
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (access(places[i], X_OK) == 0)
            return places[i];
    return NULL;
}

/* By the user's number rather than the environment, which cron, su and sudo leave empty or wrong. */
static bool find_bus(char out[PATH_MAX])
{
    return (geteuid() == 0 ? text_print(out, PATH_MAX, "/run/dbus/system_bus_socket")
                           : text_print(out, PATH_MAX, "/run/user/%u/bus", geteuid())) &&
           access(out, W_OK) == 0;
}

const char *systemd_find_manager(char controllers_file[PATH_MAX])
{
    unsigned uid = geteuid();
    char bus[PATH_MAX];
    struct statvfs mount;
    if (uid == 0)
        text_print(controllers_file, PATH_MAX, "/sys/fs/cgroup/cgroup.controllers");
    else
        text_print(controllers_file, PATH_MAX,
                   "/sys/fs/cgroup/user.slice/user-%u.slice/user@%u.service/cgroup.controllers", uid, uid);
    if (access("/sys/fs/cgroup/cgroup.controllers", F_OK) < 0)
        return "systemd gives users no controllers on cgroup v1: run Cordon as root, or boot with "
               "systemd.unified_cgroup_hierarchy=1";
    if (statvfs("/sys/fs/cgroup", &mount) == 0 && (mount.f_flag & ST_RDONLY))
        return "the cgroup file system is read-only here: mount /sys/fs/cgroup writable, or in a service switch off "
               "ProtectControlGroups=";
    if (access(controllers_file, F_OK) < 0)
        return "this user has no systemd manager running: log in as that user, or run 'loginctl enable-linger USER'";
    if (!find_bus(bus))
        return uid == 0 ? "systemd cannot be reached, because the system bus is not running: install dbus"
                        : "systemd cannot be reached, because this user has no session bus: install dbus-user-session "
                          "and log in again";
    return find_busctl() ? NULL : "busctl, which comes with systemd, is not installed";
}

const char *systemd_explain(unsigned features)
{
    if (geteuid() == 0)
        return "the kernel lacks a cgroup controller: look for cgroup_disable= among its boot options";
    switch (~features & (RESOURCE_MEMORY | RESOURCE_CPUS | RESOURCE_PIDS)) {
    case RESOURCE_MEMORY:
        return "systemd does not delegate the memory controller" DELEGATION_REMEDY;
    case RESOURCE_CPUS:
        return "systemd does not delegate the cpu controller" DELEGATION_REMEDY;
    case RESOURCE_PIDS:
        return "systemd does not delegate the pids controller" DELEGATION_REMEDY;
    default:
        return "systemd does not delegate all of the cpu, memory and pids controllers" DELEGATION_REMEDY;
    }
}

static void add_words(struct strings *argv, const char *const *words)
{
    for (; *words; words++)
        strings_add(argv, *words);
}
#define ADD_WORDS(argv, ...) add_words(argv, (const char *const[]){ __VA_ARGS__, NULL })

static bool ask_for_scope(const char *unit, const pid_t *pids, size_t count)
{
    const char *busctl = find_busctl();
    char bus[PATH_MAX];
    if (!busctl || !find_bus(bus))
        return false;
    AUTO(strings_free) struct strings argv = { 0 };
    strings_add(&argv, busctl);
    strings_add_format(&argv, "--address=unix:path=%s", bus);
    ADD_WORDS(&argv, "--quiet", "--allow-interactive-authorization=no", "call", "org.freedesktop.systemd1",
              "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager", "StartTransientUnit", "ssa(sv)a(sa(sv))",
              unit, "fail", "4");
    ADD_WORDS(&argv, "Description", "s", "Cordon sandbox");
    ADD_WORDS(&argv, "Delegate", "b", "true");
    ADD_WORDS(&argv, "CollectMode", "s", "inactive-or-failed");
    ADD_WORDS(&argv, "PIDs", "au");
    strings_add_format(&argv, "%zu", count);
    for (size_t i = 0; i < count; i++)
        strings_add_format(&argv, "%d", (int)pids[i]);
    strings_add(&argv, "0"); /* auxiliary units */
    AUTO(buffer_free) struct buffer output = { 0 };
    cordon_error cause = { 0 };
    /* A host program that reaps every child takes the status away. Whether the processes arrive is what counts. */
    return !argv.failed && (program_run(&(struct program){ .argv = (const char *const *)argv.items }, SCOPE_WAIT_MS,
                                        &output, &cause) == 0 ||
                            cause.system_errno == ECHILD);
}

/* The call only queues a job, and the processes move when that runs. */
static bool await_arrival(pid_t pid, const char *unit, char folder[PATH_MAX])
{
    struct membership membership;
    for (uint64_t deadline_ms = clock_now_ms() + SCOPE_WAIT_MS;
         clock_now_ms() < deadline_ms && membership_read(pid, &membership); usleep(SCOPE_PAUSE_US))
        if (membership_find(&membership, HIERARCHY_UNIFIED, folder) >= 0 && text_equal(path_name(folder), unit))
            return membership_locate(&membership, HIERARCHY_UNIFIED, folder) >= 0;
    return false;
}

const char *systemd_start_scope(const pid_t *pids, size_t count, char folder[PATH_MAX])
{
    char digits[SUBTREE_DIGITS + 1];
    char unit[SUBTREE_NAME_SIZE + sizeof(".scope")];
    bool started = text_random(digits, sizeof(digits), NULL) == 0 &&
                   text_print(unit, sizeof(unit), SUBTREE_PREFIX "%s.scope", digits) &&
                   ask_for_scope(unit, pids, count);
    for (size_t i = 0; started && i < count; i++)
        started = await_arrival(pids[i], unit, folder);
    if (started)
        return NULL;
    return geteuid() == 0
               ? "systemd did not start a scope: 'systemd-run --scope -p Delegate=yes true' shows why"
               : "systemd did not start a scope: 'systemd-run --user --scope -p Delegate=yes true' shows why";
}
