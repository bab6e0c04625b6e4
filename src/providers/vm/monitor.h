/* What a virtual machine monitor has to do. Everything else about the tier vm is common to all of them. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* The monitor's process gets these descriptors, and no path of the host's. It prints the console on stdout. */
enum machine_fd {
    MACHINE_KERNEL = 3,
    MACHINE_INITRAMFS,
    MACHINE_ROOT,    /* the first disk, read-only */
    MACHINE_SCRATCH, /* the second */
    MACHINE_CHANNEL, /* connected sockets, for the two ports */
    MACHINE_SERVICE,
    MACHINE_LIFELINE, /* only to be kept open */
    MACHINE_FD_COUNT
};

struct machine_config {
    uint64_t memory_mib;
    unsigned cpus;
    bool accelerated; /* by KVM */
    bool root_is_qcow2;
    const char *kernel_options;
};

struct strings;

struct monitor {
    const char *title;
    /* CORDON_ERROR_UNAVAILABLE, with the remedy, if it is not installed. */
    int (*find)(const char *workspace, char program[PATH_MAX], cordon_error *error);
    void (*add_arguments)(const struct machine_config *config, struct strings *argv);
};
