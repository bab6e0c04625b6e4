/* The guarantees that a provider can give. Their names are part of the interface. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The parts of a result's enforcement record. */
enum area { AREA_FILESYSTEM, AREA_NETWORK, AREA_PROCESSES, AREA_SYSCALLS, AREA_LIMITS, AREA_WATCHDOG, AREA_COUNT };

enum capability {
    CAN_READ_ONLY_ROOT,
    CAN_CONFINED_WORKSPACE,
    CAN_PRIVATE_TEMP,
    CAN_HIDDEN_CREDENTIALS,
    CAN_PROTECTED_PATHS,
    CAN_PROTECTED_METADATA,
    CAN_PRIVATE_MOUNTS,
    CAN_ROOT_ONLY_FILES,
    CAN_STAGED_WORKSPACE,
    CAN_DEVICE_GRANTS,
    CAN_IMAGE_ROOT,
    CAN_NETWORK_DENIAL,
    CAN_NETWORK_ALLOW_LIST,
    CAN_NETWORK_ADDRESS_RULES,
    CAN_HOST_NETWORK,
    CAN_PRIVATE_LOOPBACK,
    CAN_HOST_SOCKET_FILES,
    CAN_HOST_ABSTRACT_SOCKETS,
    CAN_PID_ISOLATION,
    CAN_HOST_SIGNALS,
    CAN_WHOLE_TREE_KILL,
    CAN_COMMAND_ALLOW_LIST,
    CAN_SYSCALL_FILTER,
    CAN_LIMIT_MEMORY,
    CAN_LIMIT_CPUS,
    CAN_LIMIT_PIDS,
    CAN_LIMIT_OPEN_FILES,
    CAN_LIMIT_CPU_TIME,
    CAN_LIMIT_ENERGY,
    CAN_LIMIT_OUTPUT,
    CAN_LIMIT_TIMEOUT,
    CAN_SHIELDED_GUEST,
    CAN_CONTROLLING_TERMINAL,
    CAN_OUT_OF_MEMORY_RECOVERY,
    CAN_LIMIT_DISK,
    CAN_GUARDED_WORKSPACE,
    CAN_RULES_BY_NAME,
    CAN_UNDO,
    CAN_NESTED_SANDBOXES,
    CAN_NAMESPACE_DENIAL,
    CAN_KEPT_HOME,
    CAN_CACHES,
    CAN_SOCKET_GRANTS,
    CAN_PAUSE,
    CAN_PRIVATE_ROOT,
    CAN_SNAPSHOTS,
    CAPABILITY_COUNT
};

typedef uint64_t capability_set;
#define CAN(name) ((capability_set)1 << CAN_##name)

static inline capability_set capability_bit(int capability)
{
    return (capability_set)1 << capability;
}

struct capability_info {
    const char *name;
    enum area area;
    const char *meaning;
};

extern const struct capability_info capability_table[CAPABILITY_COUNT];
extern const char *const area_names[AREA_COUNT];

capability_set capabilities_of_area(enum area area);

/* Appends the names, separated by commas. */
struct buffer;
void capabilities_describe(capability_set set, struct buffer *out);
