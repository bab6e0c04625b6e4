/* What a virtual machine monitor has to do. Everything else about the tier vm is common to all of them. */
#pragma once

#include "base/buffer.h"
#include "providers/vm/disk_layers.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* The monitor's process gets these descriptors, and no path of the host's. It prints the console on stdout. */
enum machine_fd {
    MACHINE_KERNEL = 3,
    MACHINE_INITRAMFS,
    MACHINE_ROOT,    /* the first disk, read-only */
    MACHINE_SCRATCH, /* the second, unless the machine is restored */
    MACHINE_CHANNEL, /* connected sockets, for the two ports */
    MACHINE_SERVICE,
    MACHINE_LIFELINE, /* only to be kept open */
    MACHINE_CONTROL,  /* a connected socket, for a long-lived machine */
    MACHINE_FOLDER,   /* such a machine's own, with its disk's layers and its saved memory */
    MACHINE_FD_COUNT
};

struct machine_config {
    uint64_t memory_mib;
    unsigned cpus;
    bool accelerated; /* by KVM */
    bool root_is_qcow2;
    const char *kernel_options;
    bool is_long_lived;
    bool is_restored; /* it does not boot, but waits for `load` */
    struct disk_layers layers;
};

/* This end of MACHINE_CONTROL. */
struct monitor_control {
    int socket;
    struct buffer input;
    int64_t last_id;
    char release[24]; /* the monitor's, once it has been spoken to. Those that are equal read each other's states. */
};

struct saved_memory;

/* All block. Layers are named by their files. */
struct monitor_commands {
    int (*connect)(struct monitor_control *control, cordon_error *error); /* which the others do if need be */
    int (*stop)(struct monitor_control *control, cordon_error *error);
    int (*go_on)(struct monitor_control *control, cordon_error *error);

    /* The rest are for a machine that is stopped, and leave it so. */

    /* Sends further writes to the empty layer `name`, and never writes to `top` again. */
    int (*add_layer)(struct monitor_control *control, const char *top, const char *name, cordon_error *error);
    /* Copies into `top` what the layers between the two hold, which may then be forgotten, from the highest down. */
    int (*merge_layers)(struct monitor_control *control, const char *lowest, const char *top, cordon_error *error);
    void (*forget_layer)(struct monitor_control *control, const char *name);
    /* Writes the devices' state, with the pages that `memory` does not take. The machine may run for a moment. */
    int (*save)(struct monitor_control *control, FILE *state, struct saved_memory *memory, cordon_error *error);
    int (*load)(struct monitor_control *control, struct cursor state, cordon_error *error);
};

struct monitor {
    const char *title;
    /* CORDON_ERROR_UNAVAILABLE, with the remedy, if it is not installed. */
    int (*find)(const char *workspace, char program[PATH_MAX], cordon_error *error);
    void (*add_arguments)(const struct machine_config *config, struct strings *argv);
    const struct monitor_commands *commands;
};
