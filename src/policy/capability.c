#include "policy/capability.h"

#include "base/buffer.h"

const char *const area_names[AREA_COUNT] = { "filesystem", "network", "processes", "syscalls", "limits", "watchdog" };

const struct capability_info capability_table[CAPABILITY_COUNT] = {
    [CAN_READ_ONLY_ROOT] = { "read_only_root", AREA_FILESYSTEM, "the system's files cannot be written" },
    [CAN_CONFINED_WORKSPACE] = { "confined_workspace", AREA_FILESYSTEM, "only the workspace and grants can be used" },
    [CAN_PRIVATE_TEMP] = { "private_temp", AREA_FILESYSTEM, "HOME and the temporary folder are the sandbox's own" },
    [CAN_HIDDEN_CREDENTIALS] = { "hidden_credentials", AREA_FILESYSTEM, "credentials and denied paths cannot be read" },
    [CAN_PROTECTED_PATHS] = { "protected_paths", AREA_FILESYSTEM, "paths within a writable folder can be read-only" },
    [CAN_PROTECTED_METADATA] = { "protected_metadata", AREA_FILESYSTEM, "modes and times outside cannot be changed" },
    [CAN_PRIVATE_MOUNTS] = { "private_mounts", AREA_FILESYSTEM, "its own /tmp, /dev and /proc, and --mount" },
    [CAN_ROOT_ONLY_FILES] = { "root_only_files", AREA_FILESYSTEM, "root's system files are closed, also to root" },
    [CAN_STAGED_WORKSPACE] = { "staged_workspace", AREA_FILESYSTEM, "--stage" },
    [CAN_DEVICE_GRANTS] = { "device_grants", AREA_FILESYSTEM, "--device" },
    [CAN_IMAGE_ROOT] = { "image_root", AREA_FILESYSTEM, "--image" },
    [CAN_NETWORK_DENIAL] = { "network_denial", AREA_NETWORK, "no address outside can be reached" },
    [CAN_NETWORK_ALLOW_LIST] = { "network_allow_list", AREA_NETWORK, "--allow-host NAME, --host-port and --publish" },
    [CAN_NETWORK_ADDRESS_RULES] = { "network_address_rules", AREA_NETWORK, "--allow-host with an address or range" },
    [CAN_HOST_NETWORK] = { "host_network", AREA_NETWORK, "--net full" },
    [CAN_PRIVATE_LOOPBACK] = { "private_loopback", AREA_NETWORK, "a localhost of its own" },
    [CAN_HOST_SOCKET_FILES] = { "host_socket_files", AREA_NETWORK, "the host's socket files are out of reach" },
    [CAN_HOST_ABSTRACT_SOCKETS] = { "host_abstract_sockets", AREA_NETWORK,
                                    "the host's abstract sockets are out of reach" },
    [CAN_PID_ISOLATION] = { "pid_isolation", AREA_PROCESSES, "the host's processes cannot be seen" },
    [CAN_HOST_SIGNALS] = { "host_signals", AREA_PROCESSES, "the host's processes cannot be signalled or traced" },
    [CAN_WHOLE_TREE_KILL] = { "whole_tree_kill", AREA_PROCESSES, "no process outlives the sandbox" },
    [CAN_COMMAND_ALLOW_LIST] = { "command_allow_list", AREA_PROCESSES, "--allow-command (a guard rail, not a wall)" },
    [CAN_SYSCALL_FILTER] = { "syscall_filter", AREA_SYSCALLS, "only allow-listed system calls" },
    [CAN_LIMIT_MEMORY] = { "limit_memory", AREA_LIMITS, "--memory" },
    [CAN_LIMIT_CPUS] = { "limit_cpus", AREA_LIMITS, "--cpus" },
    [CAN_LIMIT_PIDS] = { "limit_pids", AREA_LIMITS, "--pids" },
    [CAN_LIMIT_OPEN_FILES] = { "limit_open_files", AREA_LIMITS, "--open-files" },
    [CAN_LIMIT_CPU_TIME] = { "limit_cpu_time", AREA_LIMITS, "--cpu-time" },
    [CAN_LIMIT_ENERGY] = { "limit_energy", AREA_LIMITS, "--energy" },
    [CAN_LIMIT_OUTPUT] = { "limit_output", AREA_LIMITS, "--max-output" },
    [CAN_LIMIT_TIMEOUT] = { "limit_timeout", AREA_WATCHDOG, "--timeout" },
    [CAN_SHIELDED_GUEST] = { "shielded_guest", AREA_PROCESSES,
                             "a command cannot kill or read Cordon's process inside" },
    [CAN_CONTROLLING_TERMINAL] = { "controlling_terminal", AREA_PROCESSES,
                                   "a command on a terminal can open /dev/tty" },
    [CAN_OUT_OF_MEMORY_RECOVERY] = { "out_of_memory_recovery", AREA_LIMITS,
                                     "a sandbox outlives a command that exceeds --memory" },
    [CAN_LIMIT_DISK] = { "limit_disk", AREA_LIMITS, "--disk" },
    [CAN_GUARDED_WORKSPACE] = { "guarded_workspace", AREA_FILESYSTEM,
                                "nothing that git, editors or agents run can be planted" },
    [CAN_RULES_BY_NAME] = { "rules_by_name", AREA_FILESYSTEM, "--deny and --protect hold for new and replaced files" },
    [CAN_UNDO] = { "undo", AREA_FILESYSTEM, "`cordon diff` and `cordon undo` without a stage" },
    [CAN_NESTED_SANDBOXES] = { "nested_sandboxes", AREA_SYSCALLS, "--nested" },
    [CAN_NAMESPACE_DENIAL] = { "namespace_denial", AREA_SYSCALLS, "a command can make no namespace and no mount" },
    [CAN_KEPT_HOME] = { "kept_home", AREA_FILESYSTEM, "--keep-home" },
    [CAN_CACHES] = { "caches", AREA_FILESYSTEM, "--caches" },
    [CAN_SOCKET_GRANTS] = { "socket_grants", AREA_NETWORK, "--socket and --ssh-agent" },
    [CAN_PAUSE] = { "pause", AREA_PROCESSES, "`cordon pause` and --auto-pause" },
    [CAN_PRIVATE_ROOT] = { "private_root", AREA_FILESYSTEM, "--private-root, with sudo and other users" },
    [CAN_SNAPSHOTS] = { "snapshots", AREA_FILESYSTEM, "snapshots, forks and --from" },
};

capability_set capabilities_of_area(enum area area)
{
    capability_set set = 0;
    for (int i = 0; i < CAPABILITY_COUNT; i++)
        if (capability_table[i].area == area)
            set |= capability_bit(i);
    return set;
}

void capabilities_describe(capability_set set, struct buffer *out)
{
    const char *separator = "";
    for (int i = 0; i < CAPABILITY_COUNT; i++) {
        if (set & capability_bit(i)) {
            buffer_add_format(out, "%s%s", separator, capability_table[i].name);
            separator = ", ";
        }
    }
}
