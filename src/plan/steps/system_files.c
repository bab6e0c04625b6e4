/* What every sandbox has: the system's files to read, and folders and devices of its own. */
#include "plan/planner.h"

static const char *const system_paths[] = {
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
    "/sys/devices/system/cpu",
    /* These are often links out of /etc, and then only their targets are shown. */
    "/etc/resolv.conf",
    "/etc/hosts",
    "/etc/localtime",
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/run/current-system",
};

/* What package managers and the like keep in /var for every user to read. The rest of it is the services' own data. */
static const char *const public_databases[] = {
    "lib/dpkg",  "lib/apt",   "lib/rpm",  "lib/pacman", "db/pkg",
    "cache/man", "lib/texmf", "lib/gems", "lib/ghc",    "lib/ca-certificates",
};

static const char *const devices[] = {
    "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"
};

static const struct entry own_entries[] = {
    { ENTRY_PROC, ORIGIN_PRIVATE, "/proc", NULL, true, .mode = S_IFDIR },
    { ENTRY_FOLDER, ORIGIN_PRIVATE, "/dev", NULL, false, .mode = S_IFDIR },
    { ENTRY_TERMINALS, ORIGIN_PRIVATE, "/dev/pts", NULL, true, .mode = S_IFDIR },
    { ENTRY_PRIVATE, ORIGIN_PRIVATE, "/dev/shm", NULL, true, .mode = S_IFDIR | 01777 },
    { ENTRY_LINK, ORIGIN_PRIVATE, "/dev/ptmx", "pts/ptmx", .mode = S_IFLNK },
    { ENTRY_LINK, ORIGIN_PRIVATE, "/dev/fd", "/proc/self/fd", .mode = S_IFLNK },
    { ENTRY_LINK, ORIGIN_PRIVATE, "/dev/stdin", "/proc/self/fd/0", .mode = S_IFLNK },
    { ENTRY_LINK, ORIGIN_PRIVATE, "/dev/stdout", "/proc/self/fd/1", .mode = S_IFLNK },
    { ENTRY_LINK, ORIGIN_PRIVATE, "/dev/stderr", "/proc/self/fd/2", .mode = S_IFLNK },
};

static void add_temporary(struct survey *survey, const char *path)
{
    AUTO_RESOLUTION found;
    resolve(path, &found);
    show_links(survey, &found, ORIGIN_PRIVATE);
    view_add(&survey->plan->view,
             (struct entry){ ENTRY_PRIVATE, ORIGIN_PRIVATE, found.real, NULL, true, .mode = S_IFDIR | 01777 }, NULL);
}

int survey_system(struct survey *survey, cordon_error *error)
{
    struct view *view = &survey->plan->view;
    (void)error;
    for (size_t i = 0; i < COUNT_OF(system_paths); i++)
        show_if_present(survey, "/", system_paths[i], ORIGIN_SYSTEM);
    for (size_t i = 0; i < COUNT_OF(public_databases); i++)
        show_if_present(survey, "/var", public_databases[i], ORIGIN_SYSTEM);
    for (size_t i = 0; i < COUNT_OF(own_entries); i++)
        view_add(view, own_entries[i], NULL);
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        struct stat status;
        if (look_status(devices[i], &status) == 0 && S_ISCHR(status.st_mode))
            view_add(view,
                     (struct entry){ ENTRY_BIND, ORIGIN_SYSTEM, (char *)devices[i], .source = (char *)devices[i] },
                     &status);
    }
    add_temporary(survey, "/tmp");
    add_temporary(survey, "/var/tmp");
    return 0;
}
