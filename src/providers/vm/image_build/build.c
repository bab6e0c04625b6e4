#include "providers/vm/image_build/build.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "providers/vm/image_build/kernel.h"
#include "providers/vm/image_build/root_disk.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

/* No image's name begins with a dot. */
#define UNFINISHED ".unfinished"

/* Builds take turns, so that each can clear away what an interrupted one left. */
static int lock_images(char folder[PATH_MAX], cordon_error *error)
{
    int status = image_folder(folder, error);
    if (status < 0)
        return status;
    AUTO_CLOSE int dir = make_folders(folder, 0700) < 0 ? -1 : open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0 || flock(dir, LOCK_EX) < 0 || remove_tree(dir, UNFINISHED) < 0)
        return fail_errno(error, "use the folder of images '%s'", folder);
    return take_fd(&dir);
}

static bool is_image(int images, const char *name)
{
    char description[PATH_MAX];
    return path_join(description, name, IMAGE_DESCRIPTION) && faccessat(images, description, F_OK, 0) == 0;
}

static int publish(const struct builder *builder, int images)
{
    char path[PATH_MAX];
    const char *name = builder->recipe->name;
    AUTO_FREE char *text = json_dumps(builder->description, JSON_INDENT(2));
    if (!text || !path_join(path, builder->draft, IMAGE_DESCRIPTION) ||
        file_replace(AT_FDCWD, path, text, strlen(text), 0644) < 0)
        return fail_errno(builder->error, "describe the image");
    /* CORDON_VM_IMAGES may name a folder with other things in it. */
    if (faccessat(images, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0 && !is_image(images, name))
        return fail(builder->error, CORDON_ERROR_INVALID, "'%s' is in the folder of images, and is not one", name);
    if (filesystem_exchange(AT_FDCWD, builder->draft, images, name) < 0 &&
        (remove_tree(images, name) < 0 || renameat(AT_FDCWD, builder->draft, images, name) < 0))
        return fail_errno(builder->error, "store the image '%s'", name);
    return 0;
}

int image_build(const struct recipe *recipe, cordon_error *error)
{
    char folder[PATH_MAX];
    int status = image_check_name(recipe->name, error);
    AUTO_CLOSE int images = status < 0 ? status : lock_images(folder, error);
    if (images < 0)
        return images;
    AUTO_JSON json_t *description =
        json_pack("{si so sI}", "format", IMAGE_FORMAT, "created", json_timestamp(clock_wall_ms()), "boot_timeout_ms",
                  (json_int_t)recipe->boot_timeout_ms);
    struct builder builder = { .recipe = recipe, .description = description, .error = error };
    if (!description || !path_join(builder.draft, folder, UNFINISHED "/image") ||
        !path_join(builder.work, folder, UNFINISHED "/work") || make_folders(builder.draft, 0755) < 0 ||
        make_folders(builder.work, 0700) < 0)
        status = fail_errno(error, "make a folder in '%s'", folder);
    if (status == 0 && (status = root_disk_add(&builder)) == 0 && (status = kernel_add(&builder)) == 0)
        status = publish(&builder, images);
    remove_tree(images, UNFINISHED);
    return status;
}

int image_remove(const char *name, cordon_error *error)
{
    char folder[PATH_MAX];
    int status = image_check_name(name, error);
    AUTO_CLOSE int images = status < 0 ? status : lock_images(folder, error);
    if (images < 0)
        return images;
    if (!is_image(images, name))
        return fail(error, CORDON_ERROR_NOT_FOUND, "there is no VM image '%s'", name);
    if (renameat(images, name, images, UNFINISHED) < 0 || remove_tree(images, UNFINISHED) < 0)
        return fail_errno(error, "remove the image '%s'", name);
    return 0;
}

static json_t *describe(const char *name)
{
    AUTO(image_close) struct image image = NO_IMAGE;
    cordon_error error;
    bool usable = image_open(&image, name, &error) == 0;
    json_t *description = usable ? image.description : NULL;
    return json_pack("{si so sO? sO? sO? so}", "schema_version", SCHEMA_VERSION, "name", json_text(name), "kernel",
                     json_object_get(description, "kernel"), "source", json_object_get(description, "source"),
                     "created", json_object_get(description, "created"), "error",
                     json_text(usable ? NULL : error.message));
}

json_t *image_list(cordon_error *error)
{
    char folder[PATH_MAX];
    struct dirent **entries = NULL;
    if (image_folder(folder, error) < 0)
        return NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    json_t *images = count >= 0 || errno == ENOENT ? json_array() : NULL;
    if (!images)
        error_set_errno(error, "list '%s'", folder);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            json_array_append_new(images, describe(entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return images;
}
