#include "providers/vm/image_build/kernel.h"

#include "base/path.h"
#include "base/progress.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "providers/vm/init_protocol.h"

#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <string.h>

enum { FILE_MAX_BYTES = 128 << 20, RELEASE_SIZE = 65 };

/* The boot protocol's header. */
enum { HEADER_MAGIC_AT = 0x202, VERSION_POINTER_AT = 0x20e, VERSION_BASE = 0x200 };

/* ext4 asks for its checksum by name only when it mounts, so that it is not among its dependencies. The guest asks
 * tcp_diag about sockets. */
static const char *const drivers[] = { "virtio_pci",     "virtio_console", "virtio_blk", "overlay",
                                       "crc32c_generic", "ext4",           "tcp_diag" };

struct module_search {
    const struct builder *builder;
    struct strings available; /* the paths of all modules */
    struct strings seen;
    size_t count;
};

/* The last name with that prefix that can be read, in the order of versions. */
static bool find_newest(const char *folder, const char *prefix, char out[PATH_MAX])
{
    AUTO_CLOSEDIR DIR *listing = opendir(folder);
    char path[PATH_MAX];
    out[0] = '\0';
    for (struct dirent *entry; listing && (entry = listing_next(listing));)
        if (text_after(entry->d_name, prefix) && path_join(path, folder, entry->d_name) && access(path, R_OK) == 0 &&
            strverscmp(path, out) > 0)
            memcpy(out, path, PATH_MAX);
    return out[0];
}

/* Unpacked, not installed. */
static int download_kernel(const struct builder *builder, char out[PATH_MAX])
{
    AUTO(buffer_free) struct buffer listing = { 0 };
    char path[PATH_MAX];
    char *package = builder_run(builder, &listing, "apt-cache", "depends", "linux-image-cloud-amd64", NULL) == 0
                        ? strstr(listing.data, ": linux-image-")
                        : NULL;
    if (!package)
        return fail(
            builder->error, CORDON_ERROR_UNAVAILABLE,
            "no kernel in /boot can be read, and apt offers no linux-image-cloud-amd64: name one with --kernel");
    package += strlen(": ");
    package[strcspn(package, "\n")] = '\0';
    progress_tell("downloading the distribution's kernel");
    int status = builder_run(builder, NULL, "env", "-C", builder->work, "apt-get", "download", package, NULL);
    if (status == 0 && find_newest(builder->work, package, path))
        status = builder_run(builder, NULL, "dpkg-deb", "-x", path, builder->work, NULL);
    if (status == 0 && !(path_join(path, builder->work, "boot") && find_newest(path, "vmlinuz-", out)))
        return fail(builder->error, CORDON_ERROR_UNAVAILABLE, "%s holds no kernel: name one with --kernel", package);
    return status;
}

static bool read_release(const struct buffer *kernel, char release[RELEASE_SIZE])
{
    const uint8_t *bytes = (const uint8_t *)kernel->data;
    if (kernel->size < VERSION_POINTER_AT + 2 || memcmp(bytes + HEADER_MAGIC_AT, "HdrS", 4) != 0)
        return false;
    size_t at = VERSION_BASE + (bytes[VERSION_POINTER_AT] | (size_t)bytes[VERSION_POINTER_AT + 1] << 8);
    return at < kernel->size &&
           text_print(release, RELEASE_SIZE, "%.*s", (int)strcspn(kernel->data + at, " /"), kernel->data + at) &&
           release[0];
}

/* Beside the kernel's own "boot" folder, as on a host and in an unpacked package. */
static int find_modules(const struct builder *builder, const char *kernel, const char *release, char out[PATH_MAX])
{
    static const char *const places[] = { "../lib/modules", "../usr/lib/modules", "/lib/modules" };
    char folder[PATH_MAX];
    char parent[PATH_MAX];
    if (builder->recipe->modules)
        return realpath(builder->recipe->modules, out)
                   ? 0
                   : fail_errno(builder->error, "use '%s'", builder->recipe->modules);
    bool found = realpath(kernel, folder) && path_to_parent(folder);
    for (size_t i = 0; found && i < COUNT_OF(places); i++)
        if (path_join(parent, folder, places[i]) && path_join(out, parent, release) && access(out, R_OK) == 0)
            return 0;
    return fail(builder->error, CORDON_ERROR_INVALID,
                "cannot find the modules of Linux %s: name their folder with --modules, an empty one if it needs none",
                release);
}

static void list_modules(char *folder, struct strings *paths)
{
    FTS *walk = fts_open((char *[]){ folder, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    for (FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F && strstr(entry->fts_name, ".ko"))
            strings_add(paths, entry->fts_path);
    if (walk)
        fts_close(walk);
}

/* In a module's name, '-' and '_' are the same. Returns what follows ".ko", or NULL. */
static const char *suffix_if_module(const char *path, const char *name)
{
    const char *file = path_name(path);
    while (*name && (*file == *name || (strchr("-_", *name) && *file && strchr("-_", *file))))
        file++, name++;
    return *name ? NULL : text_after(file, ".ko");
}

static int read_module(const struct builder *builder, const char *path, const char *suffix, struct buffer *module)
{
    static const char *const unpackers[][2] = { { ".xz", "xz" }, { ".zst", "zstd" }, { ".gz", "gzip" } };
    char packed[PATH_MAX];
    char plain[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(unpackers); i++) {
        if (!text_equal(suffix, unpackers[i][0]) || !path_join(plain, builder->work, "module") ||
            !text_print(packed, sizeof(packed), "%s%s", plain, suffix))
            continue;
        if (builder_run(builder, NULL, "cp", "--", path, packed, NULL) < 0 ||
            builder_run(builder, NULL, unpackers[i][1], "-d", "-f", packed, NULL) < 0)
            return -builder->error->code;
        path = plain;
    }
    return file_read(AT_FDCWD, path, FILE_MAX_BYTES, module) < 0 ? fail_errno(builder->error, "read '%s'", path) : 0;
}

static int store(const struct builder *builder, const char *name, const struct buffer *contents)
{
    char path[PATH_MAX];
    if (!path_join(path, builder->draft, name) ||
        file_replace(AT_FDCWD, path, contents->data, contents->size, 0644) < 0)
        return fail_errno(builder->error, "store the image's %s", name);
    return 0;
}

/* After those that it depends on, as it says itself: an unpacked package has no index. One without a file is built in.
 */
static int add_module(struct module_search *module_search, const char *name)
{
    static const char key[] = "\0depends=";
    AUTO(buffer_free) struct buffer module = { 0 };
    const char *suffix = NULL;
    size_t index = 0;
    while (index < module_search->available.count &&
           !(suffix = suffix_if_module(module_search->available.items[index], name)))
        index++;
    if (!suffix || strings_contain(&module_search->seen, module_search->available.items[index]))
        return 0;
    strings_add(&module_search->seen, module_search->available.items[index]);
    if (module_search->seen.failed || module_search->seen.count > IMAGE_MAX_MODULES)
        return fail(module_search->builder->error, CORDON_ERROR_LIMIT, "the kernel needs over %d modules",
                    IMAGE_MAX_MODULES);
    int status = read_module(module_search->builder, module_search->available.items[index], suffix, &module);
    const char *found = status == 0 && module.size ? memmem(module.data, module.size, key, sizeof(key) - 1) : NULL;
    AUTO_FREE char *depends = strdup(found ? found + sizeof(key) - 1 : "");
    for (char *rest = depends, *other; status == 0 && (other = strsep(&rest, ",")) && other[0];)
        status = add_module(module_search, other);
    char file[32];
    text_print(file, sizeof(file), INITRAMFS_MODULE, module_search->count++);
    return status < 0 ? status : store(module_search->builder, file, &module);
}

static int add_modules(const struct builder *builder, char *folder)
{
    struct module_search module_search = { .builder = builder };
    list_modules(folder, &module_search.available);
    int status = module_search.available.failed ? fail_memory(builder->error) : 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(drivers); i++)
        status = add_module(&module_search, drivers[i]);
    json_object_set_new(builder->description, "modules", json_integer((json_int_t)module_search.count));
    strings_free(&module_search.available);
    strings_free(&module_search.seen);
    return status;
}

int kernel_add(const struct builder *builder)
{
    AUTO(buffer_free) struct buffer kernel = { 0 };
    char found[PATH_MAX];
    char modules[PATH_MAX];
    char release[RELEASE_SIZE];
    const char *path = builder->recipe->kernel ? builder->recipe->kernel : found;
    int status =
        builder->recipe->kernel || find_newest("/boot", "vmlinuz-", found) ? 0 : download_kernel(builder, found);
    if (status < 0)
        return status;
    if (file_read(AT_FDCWD, path, FILE_MAX_BYTES, &kernel) < 0)
        return fail_errno(builder->error, "read the kernel '%s'", path);
    if (!read_release(&kernel, release))
        return fail(builder->error, CORDON_ERROR_INVALID, "'%s' is not a Linux kernel for x86 (a bzImage)", path);
    json_object_set_new(builder->description, "kernel", json_text(release));
    if ((status = find_modules(builder, path, release, modules)) < 0 || (status = add_modules(builder, modules)) < 0)
        return status;
    return store(builder, IMAGE_KERNEL, &kernel);
}
