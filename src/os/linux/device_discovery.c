#include "os/device_discovery.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define VENDOR_NVIDIA "0x10de"
#define VENDOR_GOOGLE "0x1ae0"

enum { MEMORY_MAJOR = 1, MEM_MINOR = 1, KMEM_MINOR = 2, PORT_MINOR = 4 };

static const char *const class_names[DEVICE_CLASS_COUNT] = { "cpu", "gpu", "npu", "tpu", "other" };

/* The nodes of one driver. Its auxiliary nodes and /sys paths come with a class only when one of its nodes is there. */
static const struct family {
    enum device_class kind;
    enum device_role role;
    const char *pattern;
    const char *auxiliary[4];
    const char *driver_paths[4];
} families[] = {
    { DEVICE_GPU,
      ROLE_NVIDIA_CARD,
      "/dev/nvidia[0-9]*",
      { "/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/nvidia-modeset" },
      { "/sys/module/nvidia*", "/sys/bus/pci/drivers/nvidia/*:*", "/sys/bus/pci/devices" } },
    { DEVICE_GPU,
      ROLE_UNMETERED,
      "/dev/dri/renderD[0-9]*",
      { "/dev/kfd" },
      { "/sys/class/drm", "/sys/class/kfd", "/sys/devices/virtual/kfd", "/sys/module/amdgpu" } },
    { DEVICE_GPU, ROLE_UNMETERED, "/dev/dxg", { NULL }, { NULL } },
    { DEVICE_NPU, ROLE_UNMETERED, "/dev/accel/accel[0-9]*", { NULL }, { "/sys/class/accel" } },
    { DEVICE_NPU, ROLE_UNMETERED, "/dev/neuron[0-9]*", { NULL }, { "/sys/devices/virtual/neuron_device" } },
    { DEVICE_TPU, ROLE_UNMETERED, "/dev/accel[0-9]*", { NULL }, { "/sys/class/accel", "/sys/bus/pci/devices" } },
    { DEVICE_TPU, ROLE_UNMETERED, "/dev/apex_[0-9]*", { NULL }, { "/sys/class/apex" } },
    { DEVICE_TPU,
      ROLE_UNMETERED,
      "/dev/vfio/[0-9]*",
      { "/dev/vfio/vfio" },
      { "/sys/kernel/iommu_groups", "/sys/bus/pci/devices" } },
};

struct search {
    const char *root;
    struct devices *devices;
};

const char *device_class_name(enum device_class kind)
{
    return class_names[kind];
}

/* Appends what matches, in order, with links resolved. */
static void expand(const struct search *search, const char *pattern, struct strings *paths)
{
    char rooted[PATH_MAX];
    char real[PATH_MAX];
    glob_t found;
    if (!text_print(rooted, sizeof(rooted), "%s%s", search->root, pattern) || glob(rooted, 0, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (realpath(found.gl_pathv[i], real) && !strings_contain(paths, real))
            strings_add(paths, real);
    globfree(&found);
}

static bool attribute_starts(const char *device, const char *name, const char *prefix)
{
    char path[PATH_MAX];
    char value[32];
    return path_join(path, device, name) && file_read_line(AT_FDCWD, path, value, sizeof(value)) == 0 &&
           text_after(value, prefix);
}

/* The folders in /sys of the hardware behind a node. */
static void find_hardware(const struct search *search, const char *path, dev_t number, struct strings *folders)
{
    char pattern[PATH_MAX];
    const char *group = text_after(path + strlen(search->root), "/dev/vfio/");
    if (group ? text_print(pattern, sizeof(pattern), "/sys/kernel/iommu_groups/%s/devices/*", group)
              : text_print(pattern, sizeof(pattern), "/sys/dev/char/%u:%u/device", major(number), minor(number)))
        expand(search, pattern, folders);
}

/* VFIO hands out any PCI device. Google's disks (class 0x01) and network cards (0x02) are not TPUs. */
static bool is_tpu_group(const struct strings *hardware)
{
    for (size_t i = 0; i < hardware->count; i++)
        if (!attribute_starts(hardware->items[i], "vendor", VENDOR_GOOGLE) ||
            attribute_starts(hardware->items[i], "class", "0x01") ||
            attribute_starts(hardware->items[i], "class", "0x02"))
            return false;
    return hardware->count > 0;
}

static void add_node(struct devices *devices, const char *path, struct device_node node)
{
    for (size_t i = 0; i < devices->count; i++)
        if (text_equal(devices->nodes[i].path, path))
            return;
    struct device_node *added =
        devices->count < DEVICES_MAX_NODES ? array_append(&devices->nodes, &devices->count, sizeof(node)) : NULL;
    if (added) {
        *added = node;
        added->path = strdup(path);
    }
    devices->failed |= !added || !added->path;
}

static bool has_nvidia_card(const struct devices *devices)
{
    for (size_t i = 0; i < devices->count; i++)
        if (devices->nodes[i].role == ROLE_NVIDIA_CARD)
            return true;
    return false;
}

static bool add_member(const struct search *search, const struct family *family, const char *path)
{
    AUTO(strings_free) struct strings hardware = { 0 };
    struct stat status;
    if (!text_after(path, search->root) || stat(path, &status) < 0 || !S_ISCHR(status.st_mode))
        return false;
    find_hardware(search, path, status.st_rdev, &hardware);
    if (text_after(family->pattern, "/dev/vfio/") && !is_tpu_group(&hardware))
        return false;
    struct device_node node = { .kind = family->kind, .role = family->role, .number = status.st_rdev };
    /* An NVIDIA card has a render node as well, which is not a second device to meter. */
    if (node.role == ROLE_UNMETERED && node.kind == DEVICE_GPU && hardware.count == 1 &&
        attribute_starts(hardware.items[0], "vendor", VENDOR_NVIDIA) && has_nvidia_card(search->devices))
        node.role = ROLE_AUXILIARY;
    add_node(search->devices, path, node);
    strings_add_all(&search->devices->driver_paths, &hardware);
    return true;
}

static void add_driver_needs(const struct search *search, const struct family *family)
{
    AUTO(strings_free) struct strings auxiliary = { 0 };
    struct stat status;
    for (size_t i = 0; i < COUNT_OF(family->auxiliary) && family->auxiliary[i]; i++)
        expand(search, family->auxiliary[i], &auxiliary);
    for (size_t i = 0; i < auxiliary.count; i++)
        if (stat(auxiliary.items[i], &status) == 0 && S_ISCHR(status.st_mode))
            add_node(search->devices, auxiliary.items[i],
                     (struct device_node){ .kind = family->kind, .role = ROLE_AUXILIARY, .number = status.st_rdev });
    for (size_t i = 0; i < COUNT_OF(family->driver_paths) && family->driver_paths[i]; i++)
        expand(search, family->driver_paths[i], &search->devices->driver_paths);
    expand(search, "/sys/dev/char", &search->devices->driver_paths);
    expand(search, "/sys/devices/system/node", &search->devices->driver_paths);
}

static int add_class(const struct search *search, enum device_class kind, cordon_error *error)
{
    AUTO(buffer_free) struct buffer tried = { 0 };
    bool any = false;
    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        AUTO(strings_free) struct strings paths = { 0 };
        bool present = false;
        if (family->kind != kind)
            continue;
        buffer_add_format(&tried, "%s%s", tried.size ? ", " : "", family->pattern);
        expand(search, family->pattern, &paths);
        for (size_t i = 0; i < paths.count; i++)
            present |= add_member(search, family, paths.items[i]);
        if (present)
            add_driver_needs(search, family);
        any |= present;
    }
    if (any || kind == DEVICE_CPU)
        return 0;
    return fail(error, CORDON_ERROR_REFUSED,
                "this host has no %s (looked for %s): load its driver, or name its node with --device /dev/NAME",
                class_names[kind], tried.failed ? "its nodes" : tried.data);
}

static struct device_node classify(const struct search *search, const char *path, dev_t number)
{
    AUTO(strings_free) struct strings hardware = { 0 };
    const char *name = path + strlen(search->root);
    find_hardware(search, path, number, &hardware);
    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        if (text_after(family->pattern, "/dev/vfio/") && !is_tpu_group(&hardware))
            continue;
        if (fnmatch(family->pattern, name, FNM_PATHNAME) == 0)
            return (struct device_node){ .kind = family->kind, .role = family->role, .number = number };
        for (size_t i = 0; i < COUNT_OF(family->auxiliary); i++)
            if (text_equal(family->auxiliary[i], name))
                return (struct device_node){ .kind = family->kind, .role = ROLE_AUXILIARY, .number = number };
    }
    return (struct device_node){ .kind = DEVICE_OTHER, .role = ROLE_UNMETERED, .number = number };
}

static const char *node_fault(const struct stat *status)
{
    unsigned unit = minor(status->st_rdev);
    if (S_ISBLK(status->st_mode))
        return "is a disk, through which every hidden file could be read";
    if (!S_ISCHR(status->st_mode))
        return "is not a device: use --read or --write for a file or folder";
    if (major(status->st_rdev) == MEMORY_MAJOR && (unit == MEM_MINOR || unit == KMEM_MINOR || unit == PORT_MINOR))
        return "is the host's memory or I/O ports, which no sandbox is given";
    return NULL;
}

static int add_named(const struct search *search, const char *name, cordon_error *error)
{
    char path[PATH_MAX];
    char real[PATH_MAX];
    struct stat status;
    if (!text_print(path, sizeof(path), "%s%s", search->root, name) || !realpath(path, real) || stat(real, &status) < 0)
        return fail(error, CORDON_ERROR_REFUSED, "cannot grant the device '%s': %s", name, strerror(errno));
    const char *fault = text_after(real, search->root) ? node_fault(&status) : "leads out of the root";
    path_clean(path);
    /* A link elsewhere may be one that an earlier command left in the workspace. */
    if (!fault && !text_equal(path, real) && !text_after(path + strlen(search->root), "/dev/"))
        fault = "is reached through a link outside /dev: name the node itself";
    if (fault)
        return fail(error, CORDON_ERROR_REFUSED, "cannot grant the device '%s': it %s", name, fault);
    add_node(search->devices, real, classify(search, real, status.st_rdev));
    return 0;
}

static int add_asked(const struct search *search, const char *name, cordon_error *error)
{
    if (name[0] == '/')
        return add_named(search, name, error);
    for (int kind = 0; kind < DEVICE_OTHER; kind++)
        if (strcasecmp(name, class_names[kind]) == 0)
            return add_class(search, kind, error);
    return fail(error, CORDON_ERROR_INVALID, "'%s' is not a device: give cpu, gpu, npu, tpu or a node's path", name);
}

int devices_resolve(const char *root, const struct strings *asked, struct devices *devices, cordon_error *error)
{
    const struct search search = { root, devices };
    for (size_t i = 0; i < asked->count; i++) {
        int status = add_asked(&search, asked->items[i], error);
        if (status < 0)
            return status;
    }
    if (devices->failed && devices->count == DEVICES_MAX_NODES)
        return fail(error, CORDON_ERROR_LIMIT, "at most %d device nodes can be granted", DEVICES_MAX_NODES);
    return devices->failed || devices->driver_paths.failed ? fail_memory(error) : 0;
}

void devices_free(struct devices *devices)
{
    for (size_t i = 0; i < devices->count; i++)
        free(devices->nodes[i].path);
    free(devices->nodes);
    strings_free(&devices->driver_paths);
    *devices = (struct devices){ 0 };
}
