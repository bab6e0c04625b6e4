/* Where in a sandbox to look for unsaved files, and what to pass over there. */
#pragma once

#include "protocol/unsaved.h"
#include "providers/provider.h"

struct unsaved_place {
    enum unsaved_kind kind;
    char *path;       /* inside */
    const char *name; /* the plan's: the path by which the user knows it */
};

struct unsaved_places {
    struct unsaved_place *items;
    size_t count;
    bool failed;
};

void unsaved_places_find(const struct instance *instance, struct unsaved_places *places);
void unsaved_places_free(struct unsaved_places *places);
