#include "providers/vm/image_build/root_disk.h"

#include "base/path.h"
#include "base/progress.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/program.h"
#include "providers/vm/image_build/packages.h"

#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

enum { BLOCK_BYTES = 4096, SPARE_BLOCKS = 8192, SPARE_INODES = 1024 };

static int pack_folder(const struct builder *builder, const char *folder)
{
    char disk[PATH_MAX];
    char real[PATH_MAX];
    char size[32];
    char inodes[32];
    uint64_t blocks = 0;
    uint64_t entries = 0;
    AUTO_CLOSEDIR DIR *listing = realpath(folder, real) ? opendir(real) : NULL;
    if (!listing || !path_join(disk, builder->draft, IMAGE_ROOT))
        return fail_errno(builder->error, "read the root folder '%s'", folder);
    if (path_within(builder->draft, real))
        return fail(builder->error, CORDON_ERROR_INVALID,
                    "'%s' holds the folder of images, so it cannot be made into one", folder);
    FTS *walk = fts_open((char *[]){ real, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return fail_memory(builder->error);
    for (FTSENT *entry; (entry = fts_read(walk)); entries++)
        blocks += 1 + (entry->fts_info == FTS_F ? (uint64_t)entry->fts_statp->st_size / BLOCK_BYTES : 0);
    fts_close(walk);
    text_print(size, sizeof(size), "%" PRIu64, blocks + blocks / 8 + SPARE_BLOCKS);
    text_print(inodes, sizeof(inodes), "%" PRIu64, entries + SPARE_INODES);
    progress_tell("making the root disk");
    return builder_run(builder, NULL, "mke2fs", "-q", "-t", "ext4", "-b", "4096", "-m", "0", "-O",
                       "^has_journal,^resize_inode", "-N", inodes, "-d", real, disk, size, NULL);
}

static int unpack_and_pack(const struct builder *builder, const char *archive)
{
    char folder[PATH_MAX];
    if (!path_join(folder, builder->work, "root") || make_folders(folder, 0755) < 0)
        return fail_errno(builder->error, "make a folder for the root");
    int status = builder_run(builder, NULL, "tar", "-x", "-p", "--force-local", "--numeric-owner", "--anchored",
                             "--exclude=dev/*", "-f", archive, "-C", folder, NULL);
    return status < 0 ? status : pack_folder(builder, folder);
}

/* The engine's own command, which knows the user's registries and credentials. */
static int export_container(const struct builder *builder, const char *archive)
{
    AUTO(buffer_free) struct buffer env = { 0 };
    char path[PATH_MAX];
    char name[sizeof("cordon-export-") + 16] = "cordon-export-";
    bool podman = (getenv("CONTAINER_HOST") && !getenv("DOCKER_HOST")) || program_find("docker", NULL, path, NULL) < 0;
    const char *engine = podman ? "podman" : "docker";
    progress_tell("exporting the container image");
    int status = text_random(name + strlen(name), sizeof(name) - strlen(name), builder->error);
    if (status < 0 || (status = builder_run(builder, NULL, engine, "create", "--name", name, "--network", "none", "--",
                                            builder->recipe->container, "/never-run", NULL)) < 0)
        return status;
    if ((status = builder_run(builder, &env, engine, "inspect", "--format", "{{json .Config.Env}}", name, NULL)) == 0)
        status = builder_run(builder, NULL, engine, "export", "--output", archive, name, NULL);
    builder_run(&(struct builder){ .error = &(cordon_error){ 0 } }, NULL, engine, "rm", "--volumes", name, NULL);
    const char *list = status == 0 ? strstr(env.data, "[\"") : NULL;
    if (list)
        json_object_set_new(builder->description, "env", json_loads(list, JSON_DISABLE_EOF_CHECK, NULL));
    return status;
}

static int copy_disk(const struct builder *builder)
{
    char path[PATH_MAX];
    struct stat status;
    if (stat(builder->recipe->disk, &status) < 0 || !path_join(path, builder->draft, IMAGE_ROOT))
        return fail_errno(builder->error, "read the disk image '%s'", builder->recipe->disk);
    if (!S_ISREG(status.st_mode))
        return fail(builder->error, CORDON_ERROR_INVALID, "the disk image '%s' is not a file", builder->recipe->disk);
    AUTO(image_close) struct image image = NO_IMAGE;
    image.root = open(builder->recipe->disk, O_RDONLY | O_CLOEXEC);
    if (image.root < 0)
        return fail_errno(builder->error, "read the disk image '%s'", builder->recipe->disk);
    if (image_examine_disk(&image, builder->recipe->disk, builder->error) < 0)
        return -builder->error->code;
    return builder_run(builder, NULL, "cp", "--reflink=auto", "--sparse=always", "--", builder->recipe->disk, path,
                       NULL);
}

int root_disk_add(const struct builder *builder)
{
    const struct recipe *recipe = builder->recipe;
    const char *stated = recipe->root ? recipe->root : recipe->disk ? recipe->disk : recipe->container;
    char archive[PATH_MAX];
    json_object_set_new(builder->description, "source", json_text(stated ? stated : "the host's packages"));
    if (recipe->root)
        return pack_folder(builder, recipe->root);
    if (recipe->disk)
        return copy_disk(builder);
    if (!path_join(archive, builder->work, "root.tar"))
        return fail_errno(builder->error, "name an archive for the root");
    int status = recipe->container ? export_container(builder, archive) : packages_archive(builder, archive);
    return status < 0 ? status : unpack_and_pack(builder, archive);
}
