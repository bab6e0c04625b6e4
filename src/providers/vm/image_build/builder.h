/* An image that is being built, as the steps of a build share it. */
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

struct builder {
    const struct recipe *recipe;
    char draft[PATH_MAX]; /* becomes the image */
    char work[PATH_MAX];  /* is thrown away */
    json_t *description;
    cordon_error *error;
};

/* Runs a tool of the host's, whose failure becomes the error. `output` may be NULL. */
int builder_run(const struct builder *builder, struct buffer *output, const char *tool, ...) __attribute__((sentinel));
