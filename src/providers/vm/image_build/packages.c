#include "providers/vm/image_build/packages.h"

#include "base/path.h"
#include "base/progress.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/locate.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define QUERY_FORMAT                                                                                                   \
    "${db:Status-Status}\t${Package}\t${binary:Package}\t${Essential}\t${Provides}\t${Pre-Depends},${Depends}\n"
enum field { FIELD_STATUS, FIELD_NAME, FIELD_FULL_NAME, FIELD_ESSENTIAL, FIELD_PROVIDES, FIELD_DEPENDS, FIELD_COUNT };

static const char *const left_out[] = { "/usr/share/doc",
                                        "/usr/share/info",
                                        "/usr/share/locale",
                                        "/usr/share/man",
                                        "/dev",
                                        "/proc",
                                        "/sys",
                                        "/run",
                                        "/tmp",
                                        "/home",
                                        "/root" };
/* Made by packages' scripts, so that none lists them. */
static const char *const generated[] = { "/bin",
                                         "/sbin",
                                         "/lib",
                                         "/lib64",
                                         "/etc/ld.so.cache",
                                         "/etc/nsswitch.conf",
                                         "/etc/profile",
                                         "/etc/alternatives",
                                         "/etc/ssl",
                                         "/etc/ssl/certs",
                                         "/etc/ssl/certs/ca-certificates.crt" };

struct selection {
    const struct builder *builder;
    json_t *installed; /* by each name that it answers to: [full name, dependencies] */
    json_t *chosen;    /* a set of full names */
    json_t *paths;     /* a set, in the order of arrival */
};

/* Cuts the next name, without its version or architecture, from a list. NULL at its end. */
static char *next_name(char **rest, const char *separator)
{
    char *item = strsep(rest, separator);
    if (item) {
        item += strspn(item, " ");
        item[strcspn(item, " (:")] = '\0';
    }
    return item;
}

static void note_installed(struct selection *selection, char *line, struct strings *wanted)
{
    char *fields[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++)
        fields[i] = strsep(&line, "\t");
    if (!fields[FIELD_DEPENDS] || !text_equal(fields[FIELD_STATUS], "installed"))
        return;
    AUTO_JSON json_t *package = json_pack("[ss]", fields[FIELD_FULL_NAME], fields[FIELD_DEPENDS]);
    /* Of several architectures, the one that the machine runs. */
    if (strchr(fields[FIELD_FULL_NAME], ':') && !text_ends_with(fields[FIELD_FULL_NAME], ":amd64"))
        return;
    json_object_set(selection->installed, fields[FIELD_NAME], package);
    for (const char *alias; (alias = next_name(&fields[FIELD_PROVIDES], ","));)
        if (alias[0] && !json_object_get(selection->installed, alias))
            json_object_set(selection->installed, alias, package);
    if (text_equal(fields[FIELD_ESSENTIAL], "yes"))
        strings_add(wanted, fields[FIELD_NAME]);
}

/* Links on the way are resolved, as /bin may be /usr/bin. What not everybody may read stays out. */
static void add_path(struct selection *selection, const char *path)
{
    char parent[PATH_MAX];
    char real[PATH_MAX];
    char full[PATH_MAX];
    struct stat status;
    if (path[0] != '/' || !text_print(parent, sizeof(parent), "%s", path) || !path_to_parent(parent) ||
        !realpath(parent, real) || !path_join(full, real, path_name(path)) || lstat(full, &status) < 0 ||
        !(status.st_mode & S_IROTH) || text_equal(path, "/."))
        return;
    for (size_t i = 0; i < COUNT_OF(left_out); i++)
        if (path_within(full, left_out[i]))
            return;
    json_object_set_new_nocheck(selection->paths, full, json_true());
}

/* Adds its files, and its dependencies to `wanted`: of alternatives, the first that is installed. */
static int add_package(struct selection *selection, const json_t *package, struct strings *wanted)
{
    const char *name = json_string_value(json_array_get(package, 0));
    AUTO(buffer_free) struct buffer files = { 0 };
    if (json_object_get(selection->chosen, name))
        return 0;
    json_object_set_new(selection->chosen, name, json_true());
    AUTO_FREE char *list = text_format("/var/lib/dpkg/info/%s.list", name);
    AUTO_FREE char *depends = strdup(json_string_value(json_array_get(package, 1)));
    if (!list || !depends || file_read(AT_FDCWD, list, 64 << 20, &files) < 0)
        return fail_errno(selection->builder->error, "list the files of %s", name);
    for (char *rest = files.data, *path; (path = strsep(&rest, "\n"));)
        add_path(selection, path);
    for (char *rest = depends, *choices; (choices = strsep(&rest, ","));) {
        const char *choice;
        while ((choice = next_name(&choices, "|")) && !json_object_get(selection->installed, choice))
            continue;
        if (choice)
            strings_add(wanted, choice);
    }
    return 0;
}

/* Such as /usr/bin/awk and /usr/bin/cc, where they lead to something that is in the root. */
static void add_alternatives(struct selection *selection)
{
    AUTO_CLOSEDIR DIR *listing = opendir("/usr/bin");
    for (struct dirent *entry; listing && (entry = listing_next(listing));) {
        char path[PATH_MAX];
        char target[PATH_MAX];
        char real[PATH_MAX];
        if (path_join(path, "/usr/bin", entry->d_name) && read_link(AT_FDCWD, path, target) >= 0 &&
            text_after(target, "/etc/alternatives/") && realpath(path, real) &&
            json_object_get(selection->paths, real)) {
            add_path(selection, path);
            add_path(selection, target);
        }
    }
}

static int select_files(struct selection *selection)
{
    const struct builder *builder = selection->builder;
    AUTO(buffer_free) struct buffer listing = { 0 };
    AUTO(strings_free) struct strings wanted = { 0 };
    if (builder_run(builder, &listing, "dpkg-query", "--show", "--showformat", QUERY_FORMAT, NULL) < 0) {
        error_prefix(builder->error, "cannot list the host's packages, so use --root, --container or --disk");
        return -builder->error->code;
    }
    strings_add_all(&wanted, &builder->recipe->packages);
    for (char *rest = listing.data, *line; (line = strsep(&rest, "\n"));)
        note_installed(selection, line, &wanted);
    if (json_object_get(selection->installed, "awk"))
        strings_add(&wanted, "awk");
    for (size_t i = 0; i < COUNT_OF(generated); i++)
        add_path(selection, generated[i]);
    int status = 0;
    for (size_t i = 0; status == 0 && i < wanted.count; i++) {
        const json_t *package = json_object_get(selection->installed, wanted.items[i]);
        status = package ? add_package(selection, package, &wanted)
                         : fail(builder->error, CORDON_ERROR_INVALID, "the package '%s' is not installed on this host",
                                wanted.items[i]);
    }
    add_alternatives(selection);
    return status == 0 && wanted.failed ? fail_memory(builder->error) : status;
}

int packages_archive(const struct builder *builder, const char *archive)
{
    AUTO_JSON json_t *installed = json_object();
    AUTO_JSON json_t *chosen = json_object();
    AUTO_JSON json_t *paths = json_object();
    AUTO(buffer_free) struct buffer names = { 0 };
    char list[PATH_MAX];
    const char *path;
    json_t *unused;
    progress_tell("copying the host's packages");
    int status = select_files(&(struct selection){ builder, installed, chosen, paths });
    if (status < 0)
        return status;
    json_object_foreach (paths, path, unused)
        buffer_put_string(&names, path + 1);
    if (names.failed || !path_join(list, builder->work, "files") ||
        file_replace(AT_FDCWD, list, names.data, names.size, 0600) < 0)
        return fail_errno(builder->error, "list the root's files");
    return builder_run(builder, NULL, "tar", "-c", "--force-local", "-f", archive, "-C", "/", "--no-recursion",
                       "--null", "-T", list, NULL);
}
