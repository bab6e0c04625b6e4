/* Making and managing images. It runs the host's own tools, and needs no privilege. */
#pragma once

#include "base/buffer.h"
#include "providers/vm/image.h"

/* At most one of `root`, `container` and `disk` is set. With none, the root is made of the host's packages. */
struct recipe {
    const char *name;
    const char *root, *container, *disk;
    struct strings packages;
    const char *kernel, *modules; /* NULL to find them */
    uint64_t boot_timeout_ms;     /* 0 for the usual one */
};

/* Replaces any image of that name, once the new one is whole. */
int image_build(const struct recipe *recipe, cordon_error *error);
int image_remove(const char *name, cordon_error *error);
/* Each image's description, with its "name". */
json_t *image_list(cordon_error *error);

/* The steps of a build. */

struct build {
    const struct recipe *recipe;
    char draft[PATH_MAX]; /* becomes the image */
    char work[PATH_MAX];  /* is thrown away */
    json_t *description;
    cordon_error *error;
};

/* Runs a tool of the host's, whose failure becomes the error. `output` may be NULL. */
int build_run(const struct build *build, struct buffer *output, const char *tool, ...) __attribute__((sentinel));
/* Adds the kernel and its modules to the draft. */
int build_kernel(const struct build *build);
/* Adds the root disk. */
int build_root(const struct build *build);
/* Writes the essential packages' files, and the recipe's, as a tar archive. */
int build_archive_packages(const struct build *build, const char *archive);
