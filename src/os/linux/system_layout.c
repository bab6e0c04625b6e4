#include "os/system_layout.h"

#include "base/path.h"
#include "base/text.h"

#include <stddef.h>

static const char *const public_paths[] = {
    "/usr",
    "/etc",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/opt",
    "/nix/store",
    "/gnu/store",
    /* What runtimes size their threads and heaps by. The rest of /sys tells this machine from others. */
    "/sys/devices/system/cpu",
    "/sys/devices/system/node",
    "/sys/kernel/mm/transparent_hugepage",
    /* These are often links out of /etc, and then only their targets are shown. */
    "/etc/resolv.conf",
    "/etc/hosts",
    "/etc/localtime",
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/run/current-system",
    /* What package managers and the like keep for every user to read. The rest of /var is the services' own data. */
    "/var/lib/dpkg",
    "/var/lib/apt",
    "/var/lib/rpm",
    "/var/lib/pacman",
    "/var/db/pkg",
    "/var/cache/man",
    "/var/lib/texmf",
    "/var/lib/gems",
    "/var/lib/ghc",
    "/var/lib/ca-certificates",
    NULL,
};

static const char *const system_folders[] = { "/etc", "/usr", "/boot", "/sys", "/proc", "/dev", NULL };

static const char *const basic_devices[] = { "/dev/null",    "/dev/zero", "/dev/full", "/dev/random",
                                             "/dev/urandom", "/dev/tty",  NULL };

static const char *const temporary_folders[] = { "/tmp", "/var/tmp", NULL };

static const struct system_link device_links[] = {
    { "/dev/ptmx", "pts/ptmx" },          { "/dev/fd", "/proc/self/fd" },       { "/dev/stdin", "/proc/self/fd/0" },
    { "/dev/stdout", "/proc/self/fd/1" }, { "/dev/stderr", "/proc/self/fd/2" }, { 0 },
};

static const struct system_link runtime_links[] = { { "/var/run", "/run" }, { "/var/lock", "/run/lock" }, { 0 } };

const struct system_layout system_layout = {
    .public_paths = public_paths,
    .basic_devices = basic_devices,
    .temporary_folders = temporary_folders,
    .device_links = device_links,
    .device_folder = "/dev",
    .terminal_folder = "/dev/pts",
    .shared_memory_folder = "/dev/shm",
    .runtime_folder = "/run",
    .lock_folder = "/run/lock",
    .runtime_links = runtime_links,
    .kernel_folder = "/sys",
    .process_folder = "/proc",
};

void system_layout_user_runtime_folder(uid_t user, char out[PATH_MAX])
{
    text_print(out, PATH_MAX, "/run/user/%u", user);
}

bool system_layout_is_system_path(const char *path)
{
    for (const char *const *folder = system_folders; *folder; folder++)
        if (path_within(path, *folder))
            return true;
    return path[1] == '\0';
}

bool system_layout_is_process_path(const char *path)
{
    return path_within(path, system_layout.process_folder);
}
