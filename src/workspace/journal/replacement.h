/* Makes on the host, under a name of the commit's own, what a change will put in place. */
#pragma once

#include "workspace/journal/change_files.h"
#include "workspace/journal/hard_links.h"

struct replacement_builder {
    const struct change_root *roots;
    struct hard_links *links; /* of the whole commit */
    bool durable;             /* each file waits for the disk */
};

/* Builds the changes from `top` up to `end`, which are all beneath it, as `name` in `dir`. */
int replacement_build(const struct replacement_builder *builder, const struct change *top, const struct change *end,
                      int dir, const char *name, cordon_error *error);
/* Whether what is now called `name` is still as it was built. */
bool replacement_is_untouched(const struct change *top, const struct change *end, int dir, const char *name);
