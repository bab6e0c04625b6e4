/* Makes on the host, under a name of the commit's own, what a change will put in place. */
#pragma once

#include "workspace/stage/changes.h"
#include "workspace/stage/links.h"

struct builder {
    const struct stage *stage;
    struct links *links; /* of the whole commit */
    bool durable;        /* each file waits for the disk */
};

/* Builds the changes from `top` up to `end`, which are all beneath it, as `name` in `dir`. */
int build_new(const struct builder *builder, const struct change *top, const struct change *end, int dir,
              const char *name, cordon_error *error);
/* Whether what is now called `name` is still as it was built. */
bool is_as_built(const struct change *top, const struct change *end, int dir, const char *name);
