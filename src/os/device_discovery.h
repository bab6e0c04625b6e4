/* Finds the host's device nodes of a class, such as GPUs, and the other files that their drivers need. */
#pragma once

#include "base/list.h"

#include <sys/types.h>

enum { DEVICES_MAX_NODES = 256 };

enum device_class { DEVICE_CPU, DEVICE_GPU, DEVICE_NPU, DEVICE_TPU, DEVICE_OTHER, DEVICE_CLASS_COUNT };

enum device_role {
    ROLE_UNMETERED,
    ROLE_NVIDIA_CARD, /* metered through NVML, by its minor number */
    ROLE_AUXILIARY,   /* a driver needs it, but alone it runs nothing */
};

struct device_node {
    char *path; /* with its links resolved */
    enum device_class kind;
    enum device_role role;
    dev_t number;
};

/* Zeroed is the CPU alone. */
struct devices {
    struct device_node *nodes;
    size_t count;
    struct strings driver_paths; /* what the drivers read; links resolved */
    bool failed;
};

/* `root` is "" but in tests, and is part of the paths that come back. A class or node that the host lacks is
 * CORDON_ERROR_REFUSED. Call devices_free either way. */
int devices_resolve(const char *root, const struct strings *asked, struct devices *devices, cordon_error *error);
void devices_free(struct devices *devices);

const char *device_class_name(enum device_class kind);
