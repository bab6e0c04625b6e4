#include "providers/common/host_kernel.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/kernel.h"
#include "os/process.h"
#include "os/program.h"
#include "os/system_layout.h"
#include "os/wait.h"
#include "providers/common/view_entry.h"

#include <signal.h>
#include <sys/wait.h>

enum { EXIT_TIMEOUT_MS = 5000 };

#define NAMESPACE_WALLS                                                                                                \
    (WALL_USER_NAMESPACE | WALL_MOUNT_NAMESPACE | WALL_PID_NAMESPACE | WALL_IPC_NAMESPACE | WALL_UTS_NAMESPACE)

static void offer_landlock(struct offer *offer, int abi)
{
    offer->capabilities |= CAN(COMMAND_ALLOW_LIST) | CAN(HOST_SOCKET_FILES);
    if (abi < LANDLOCK_ABI_SOCKET_FILES)
        offer_withdraw(
            offer, CAN(HOST_SOCKET_FILES),
            "closing them takes Landlock ABI 9: use a newer kernel, and meanwhile grant no folder that holds "
            "a socket");
    if (abi == 0)
        offer_withdraw(
            offer, CAN(COMMAND_ALLOW_LIST) | CAN(HOST_SOCKET_FILES),
            "the kernel has no Landlock of use: take Linux 5.19 or later, with landlock in the lsm= boot option");
}

/* From Linux 5.14, RLIMIT_NPROC counts a user namespace's processes apart from the user's others. */
static bool counts_processes_apart(void)
{
    return kernel_is_at_least(5, 14);
}

void host_kernel_offer(struct offer *offer, const struct plan *plan)
{
    int abi = kernel_landlock_abi();
    offer->capabilities = CAN_ANYWHERE | CAN(READ_ONLY_ROOT) | CAN(CONFINED_WORKSPACE) | CAN(PRIVATE_TEMP) |
                          CAN(HIDDEN_CREDENTIALS) | CAN(PROTECTED_PATHS) | CAN(PROTECTED_METADATA) |
                          CAN(PRIVATE_MOUNTS) | CAN(ROOT_ONLY_FILES) | CAN(DEVICE_GRANTS) | CAN(NETWORK_DENIAL) |
                          CAN(NETWORK_ALLOW_LIST) | CAN(NETWORK_ADDRESS_RULES) | CAN(HOST_NETWORK) |
                          CAN(PRIVATE_LOOPBACK) | CAN(HOST_ABSTRACT_SOCKETS) | CAN(PID_ISOLATION) | CAN(HOST_SIGNALS) |
                          CAN(WHOLE_TREE_KILL) | CAN_BY_FILTER | CAN(STAGED_WORKSPACE) | CAN(SHIELDED_GUEST) |
                          CAN(SOCKET_GRANTS) | (counts_processes_apart() ? CAN(LIMIT_PIDS) : 0);
    /* The first ABI forbids every rename across folders, which is too much to pay for a second wall. */
    offer_landlock(offer, abi >= LANDLOCK_ABI_REFER ? abi : 0);
    if (plan->policy->net == NET_FULL && abi < LANDLOCK_ABI_SCOPES)
        offer_withdraw(offer, CAN(HOST_ABSTRACT_SOCKETS),
                       "--net full shares them unless Landlock has ABI 6: use Linux 6.12 or later");
    offer_broker(offer, plan);
    offer_withdraw(offer, CAN(LIMIT_DISK) | CAN(SNAPSHOTS), "that takes the native provider or a virtual machine");
    if (!kernel_has_syscall_filters())
        offer_withdraw(offer, CAN_BY_FILTER, "the kernel was built without seccomp filters");
}

/* A rule holds for all beneath it, mounts included. */
static bool needs_rule(const struct view *view, const struct entry *entry)
{
    if (!view_entry_rights(entry) || entry->kind == ENTRY_FOLDER || entry->inherited)
        return false;
    const struct entry *parent = view_parent(view, entry);
    return !parent || (view_entry_rights(entry) & ~view_entry_rights(parent));
}

/* Not in the plan's variables, since without mounts the path would be the host's. */
static void name_runtime_folder(struct instance *instance)
{
    char path[PATH_MAX];
    system_layout_user_runtime_folder(instance->plan->inner_uid, path);
    const struct entry *entry = view_find(&instance->plan->view, path);
    if (entry && entry->kind == ENTRY_PRIVATE && text_equal(entry->path, path))
        strings_add_format(&instance->guest.env, "XDG_RUNTIME_DIR=%s", path);
}

void host_kernel_set_walls(struct instance *instance, bool as_host_root)
{
    const struct view *view = &instance->plan->view;
    struct setup *setup = &instance->guest.setup;
    bool filtered = instance->offer.capabilities & CAN(SYSCALL_FILTER);
    bool nested = instance->plan->required & instance->offer.capabilities & CAN(NESTED_SANDBOXES);
    setup->landlock = !nested && kernel_landlock_abi() >= LANDLOCK_ABI_REFER;
    setup->close_abstract_sockets = !nested || instance->plan->policy->net == NET_FULL;
    setup->filter = nested ? FILTER_NESTED : filtered ? FILTER_NAMESPACED : FILTER_NONE;
    if (as_host_root)
        offer_withdraw(&instance->offer, CAN(LIMIT_PIDS), NULL); /* no rlimit binds the host's root */
    instance->local.counts_own_processes = instance->offer.capabilities & CAN(LIMIT_PIDS);
    name_runtime_folder(instance);
    setup_add_rule(setup, "/", instance->plan->root.is_on ? PATH_LIST | PATH_READ | PATH_WRITE : PATH_LIST);
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (needs_rule(view, entry))
            setup_add_rule(setup, entry->path, view_entry_rights(entry));

    const struct entry *top = view_find(view, "/");
    instance->guest.walls = NAMESPACE_WALLS | WALL_NO_CAPABILITIES | WALL_NO_NEW_PRIVILEGES |
                            (filtered ? WALL_SECCOMP : 0) | (top && top->writable ? 0 : WALL_READ_ONLY_ROOT) |
                            (setup->landlock ? WALL_LANDLOCK : 0) |
                            (instance->plan->policy->net == NET_FULL ? 0 : WALL_NETWORK_NAMESPACE);
}

static bool still_runs(pid_t pid)
{
    siginfo_t info = { 0 };
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0;
}

void host_kernel_reap(pid_t pid)
{
    /* Where there are no process handles the wait is just a sleep. */
    AUTO_CLOSE int handle = process_open(pid);
    if (still_runs(pid))
        kill(pid, SIGCONT);
    for (int waited_ms = 0; still_runs(pid); waited_ms++) {
        if (waited_ms == EXIT_TIMEOUT_MS)
            kill(pid, SIGKILL);
        wait_ready(handle, POLLIN, 1);
    }
    program_wait(pid);
}
