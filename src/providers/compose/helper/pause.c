#include "providers/compose/helper/pause.h"

#include "base/scope.h"
#include "base/text.h"
#include "providers/compose/helper/down.h"

#include <poll.h>

enum { ROUNDS = 10, RETRY_PAUSE_MS = 100 };

static bool needs_change(const json_t *container, bool paused)
{
    const char *state = json_member_text(container, "State");
    return paused ? text_equal(state, "running") || text_equal(state, "restarting") : text_equal(state, "paused");
}

/* Until a round finds nothing to do, since a service may end or start again meanwhile. */
static int change_all(struct engine_api *api, const char *name, bool paused, cordon_error *error)
{
    error_set(error, CORDON_ERROR_TIMEOUT, "a service keeps starting again");
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_JSON json_t *containers = down_list_containers(api, name, error);
        bool any = false;
        if (!containers)
            return -error->code;
        for (size_t i = 0; i < json_array_size(containers); i++) {
            AUTO_ENGINE_CALL call = { .method = "POST" };
            const char *id = json_member_text(json_array_get(containers, i), "Id");
            if (!id || !needs_change(json_array_get(containers, i), paused))
                continue;
            any = true;
            if (engine_api_call(api, &call, error, "/containers/%s/%s", id, paused ? "pause" : "unpause") < 0)
                poll(NULL, 0, RETRY_PAUSE_MS);
        }
        if (!any)
            return 0;
    }
    return -error->code;
}

int pause_stack(struct engine_api *api, const char *name, bool paused, cordon_error *error)
{
    cordon_error ignored;
    int status = change_all(api, name, paused, error);
    if (status < 0 && paused)
        change_all(api, name, false, &ignored);
    return status;
}
