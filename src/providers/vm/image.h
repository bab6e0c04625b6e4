/* What a virtual machine boots. Each image is a folder:
 *
 *   NAME/image.json   "format", "kernel" (its release), "modules" (their number), "source", "created", "env" and
 *                     "boot_timeout_ms"
 *   NAME/kernel
 *   NAME/module-N     the drivers that init loads, in order and uncompressed
 *   NAME/root         a disk with an ext4 file system */
#pragma once

#include "base/json.h"

#include <limits.h>

enum { IMAGE_FORMAT = 1, IMAGE_MAX_MODULES = 64, IMAGE_MAX_NAME = 64 };

#define IMAGE_DEFAULT "default"
#define IMAGE_DESCRIPTION "image.json"
#define IMAGE_KERNEL "kernel"
#define IMAGE_ROOT "root"

struct image {
    int dir, kernel, root;
    bool root_is_qcow2;
    json_t *description;
};

#define NO_IMAGE ((struct image){ .dir = -1, .kernel = -1, .root = -1 })

/* CORDON_VM_IMAGES, else "images" in the state folder. It need not exist. */
int image_folder(char out[PATH_MAX], cordon_error *error);
int image_check_name(const char *name, cordon_error *error);

/* `reference` is a name, NULL for the default one, or, with a slash in it, the path of a ready disk, which boots on the
 * default image's kernel. Fails with CORDON_ERROR_UNAVAILABLE. Call image_close either way. */
int image_open(struct image *image, const char *reference, cordon_error *error);
void image_close(struct image *image);
/* Notes the format of the image's root, and refuses one that is unsafe. `path` is for messages. */
int image_examine_disk(struct image *image, const char *path, cordon_error *error);
/* 0 if the description lacks it. */
uint64_t image_number(const struct image *image, const char *name);
