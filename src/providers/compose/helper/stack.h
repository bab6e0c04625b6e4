/* A stack, as the parts of cordon-compose share it. See providers/compose/compose.h. */
#pragma once

#include "providers/compose/compose.h"
#include "providers/container/helper/engine_api.h"

struct stack {
    struct engine_api *api;
    const json_t *request; /* the keeper's: also "program", "labels", "limits", "required", "online_builds" */
    const char *name;      /* the project's */
    json_t *services;      /* as in providers/compose/project.h */
    json_t *images;        /* the engine's record of each service's */
    json_t *parents;       /* the interface that each network stands on */
    uid_t uid;             /* the caller, as the engine numbers users */
    gid_t gid;
};
