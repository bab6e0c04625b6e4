/* The parts of cordon-compose. See providers/compose/compose.h. */
#pragma once

#include "providers/compose/compose.h"
#include "providers/container/helper/api.h"

struct stack {
    struct api *api;
    const json_t *request; /* the keeper's: also "program", "labels", "limits", "required", "online_builds" */
    const char *name;      /* the project's */
    json_t *services;      /* as in providers/compose/project.h */
    json_t *images;        /* the engine's record of each service's */
    json_t *parents;       /* the interface that each network stands on */
    uid_t uid;             /* the caller, as the engine numbers users */
    gid_t gid;
};

static inline json_int_t number_of(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

/* tool.c */

/* Writes "FILE.json" in the current folder, in a form in which Compose finds nothing to interpolate. Takes `file`. */
int tool_write(const char *name, json_t *file, cordon_error *error);
/* Runs Compose on that file, and gives up when the keeper goes. `said` gets the end of its output, on one line. */
int tool_run(const struct stack *stack, const char *file, const char *const *arguments, unsigned timeout_s,
             struct buffer *said, cordon_error *error);
/* Fails if the keeper goes meanwhile. */
int pause_for(int timeout_ms, cordon_error *error);

/* generate.c: the files that Compose is given. NULL when out of memory. */
json_t *generate_builds(const struct stack *stack);
/* Compose 1 waits for a dependency's condition even when it starts nothing, so creation takes a file without them. */
json_t *generate_stack(const struct stack *stack, bool ordered);
/* Of the image that is built for a service. Allocates. */
char *built_image_name(const struct stack *stack, const char *service);

/* chore.c: the container "PROJECT.NAME". */

/* Takes cordon-service-init's `arguments`, and the `settings` to lay over a HostConfig that allows nothing. */
int chore_create(const struct stack *stack, const char *name, const char *user, json_t *arguments, json_t *settings,
                 cordon_error *error);
int chore_start(const struct stack *stack, const char *name, cordon_error *error);
void chore_await(const struct stack *stack, const char *name);

/* networks.c */

/* Makes the stack's `parents`, once it has its images. */
int networks_prepare(const struct stack *stack, cordon_error *error);
/* Fails unless the engine has made each network as it was asked to. */
int networks_inspect(const struct stack *stack, cordon_error *error);
/* Does loopback_raise in each running service that has no other interface. A failure only costs it some look-ups. */
void networks_complete_loopbacks(const struct stack *stack);

/* inspect.c */

/* The engine's record of a service's container. */
json_t *inspect_service(const struct stack *stack, const char *service, cordon_error *error);
/* Fails unless the engine has made each container and network with the walls that were asked for. */
int inspect_walls(const struct stack *stack, cordon_error *error);
/* "memory_bytes", "milli_cpus" and "pids" in a container's record, with 0 for none. */
json_t *inspect_limits(const json_t *record);

/* up.c */

/* Returns "engine", the caller's "user", and in "services" for each: "id", "pid" (0 if it has ended), "limits", and of
 * its container "env", "user", "working_dir" and "volumes". */
json_t *stack_up(const struct stack *stack, cordon_error *error);

/* down.c */

/* Ends the services, and gives the caller what they made in the request's "copy" of the workspace, which could not
 * otherwise be removed. A workspace that is the user's own is left alone: others may be at work in it. */
void stack_give_back(const struct stack *stack);
/* Removes all that has the project's label. */
int stack_down(struct api *api, const char *name, cordon_error *error);
json_t *stacks_list(struct api *api, cordon_error *error);
