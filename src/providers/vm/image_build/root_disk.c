#include "base/path.h"
#include "base/progress.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/program.h"
#include "providers/vm/image_build/build.h"

#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

enum { BLOCK_BYTES = 4096, SPARE_BLOCKS = 8192, SPARE_INODES = 1024 };

static int pack_folder(const struct build *build, const char *folder)
{
    char disk[PATH_MAX];
    char real[PATH_MAX];
    char size[32];
    char inodes[32];
    uint64_t blocks = 0;
    uint64_t entries = 0;
    AUTO_CLOSEDIR DIR *listing = realpath(folder, real) ? opendir(real) : NULL;
    if (!listing || !path_join(disk, build->draft, IMAGE_ROOT))
        return fail_errno(build->error, "read the root folder '%s'", folder);
    if (path_within(build->draft, real))
        return fail(build->error, CORDON_ERROR_INVALID,
                    "'%s' holds the folder of images, so it cannot be made into one", folder);
    FTS *walk = fts_open((char *[]){ real, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return fail_memory(build->error);
    for (FTSENT *entry; (entry = fts_read(walk)); entries++)
        blocks += 1 + (entry->fts_info == FTS_F ? (uint64_t)entry->fts_statp->st_size / BLOCK_BYTES : 0);
    fts_close(walk);
    text_print(size, sizeof(size), "%" PRIu64, blocks + blocks / 8 + SPARE_BLOCKS);
    text_print(inodes, sizeof(inodes), "%" PRIu64, entries + SPARE_INODES);
    progress_tell("making the root disk");
    return build_run(build, NULL, "mke2fs", "-q", "-t", "ext4", "-b", "4096", "-m", "0", "-O",
                     "^has_journal,^resize_inode", "-N", inodes, "-d", real, disk, size, NULL);
}

static int unpack_and_pack(const struct build *build, const char *archive)
{
    char folder[PATH_MAX];
    if (!path_join(folder, build->work, "root") || make_folders(folder, 0755) < 0)
        return fail_errno(build->error, "make a folder for the root");
    int status = build_run(build, NULL, "tar", "-x", "-p", "--force-local", "--numeric-owner", "--anchored",
                           "--exclude=dev/*", "-f", archive, "-C", folder, NULL);
    return status < 0 ? status : pack_folder(build, folder);
}

/* The engine's own command, which knows the user's registries and credentials. */
static int export_container(const struct build *build, const char *archive)
{
    AUTO(buffer_free) struct buffer env = { 0 };
    char path[PATH_MAX];
    char name[sizeof("cordon-export-") + 16] = "cordon-export-";
    bool podman = (getenv("CONTAINER_HOST") && !getenv("DOCKER_HOST")) || program_find("docker", NULL, path, NULL) < 0;
    const char *engine = podman ? "podman" : "docker";
    progress_tell("exporting the container image");
    int status = text_random(name + strlen(name), sizeof(name) - strlen(name), build->error);
    if (status < 0 || (status = build_run(build, NULL, engine, "create", "--name", name, "--network", "none", "--",
                                          build->recipe->container, "/never-run", NULL)) < 0)
        return status;
    if ((status = build_run(build, &env, engine, "inspect", "--format", "{{json .Config.Env}}", name, NULL)) == 0)
        status = build_run(build, NULL, engine, "export", "--output", archive, name, NULL);
    build_run(&(struct build){ .error = &(cordon_error){ 0 } }, NULL, engine, "rm", "--volumes", name, NULL);
    const char *list = status == 0 ? strstr(env.data, "[\"") : NULL;
    if (list)
        json_object_set_new(build->description, "env", json_loads(list, JSON_DISABLE_EOF_CHECK, NULL));
    return status;
}

static int copy_disk(const struct build *build)
{
    char path[PATH_MAX];
    struct stat status;
    if (stat(build->recipe->disk, &status) < 0 || !path_join(path, build->draft, IMAGE_ROOT))
        return fail_errno(build->error, "read the disk image '%s'", build->recipe->disk);
    if (!S_ISREG(status.st_mode))
        return fail(build->error, CORDON_ERROR_INVALID, "the disk image '%s' is not a file", build->recipe->disk);
    AUTO(image_close) struct image image = NO_IMAGE;
    image.root = open(build->recipe->disk, O_RDONLY | O_CLOEXEC);
    if (image.root < 0)
        return fail_errno(build->error, "read the disk image '%s'", build->recipe->disk);
    if (image_examine_disk(&image, build->recipe->disk, build->error) < 0)
        return -build->error->code;
    return build_run(build, NULL, "cp", "--reflink=auto", "--sparse=always", "--", build->recipe->disk, path, NULL);
}

int build_root(const struct build *build)
{
    const struct recipe *recipe = build->recipe;
    const char *stated = recipe->root ? recipe->root : recipe->disk ? recipe->disk : recipe->container;
    char archive[PATH_MAX];
    json_object_set_new(build->description, "source", json_text(stated ? stated : "the host's packages"));
    if (recipe->root)
        return pack_folder(build, recipe->root);
    if (recipe->disk)
        return copy_disk(build);
    if (!path_join(archive, build->work, "root.tar"))
        return fail_errno(build->error, "name an archive for the root");
    int status = recipe->container ? export_container(build, archive) : build_archive_packages(build, archive);
    return status < 0 ? status : unpack_and_pack(build, archive);
}
