#include "providers/compose/helper/down.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "os/clock.h"
#include "providers/common/json_lookup.h"
#include "providers/compose/helper/stack.h"
#include "providers/compose/helper/utility_container.h"

#include <poll.h>
#include <string.h>

enum { REMOVAL_TIMEOUT_S = 120, RETRY_PAUSE_MS = 50 };

/* In the order of removal. */
static const struct kind {
    const char *listing, *member, *id, *path, *options;
} kinds[] = {
    { "/containers/json?all=1&", NULL, "Id", "containers", "?force=1&v=1" },
    { "/networks?", NULL, "Id", "networks", "" },
    { "/volumes?", "Volumes", "Name", "volumes", "?force=1" },
    { "/images/json?", NULL, "Id", "images", "?force=1" },
};

/* Of one project, or with a NULL name of all. */
static json_t *list(struct engine_api *api, const struct kind *kind, const char *name, cordon_error *error)
{
    AUTO_ENGINE_CALL call = { .timeout_s = ENGINE_REMOVAL_TIMEOUT_S };
    if (engine_api_call(api, &call, error, "%sfilters=%%7B%%22label%%22:%%5B%%22" LABEL_STACK "%s%s%%22%%5D%%7D",
                        kind->listing, name ? "=" : "", name ? name : "") < 0)
        return NULL;
    json_t *found = kind->member ? json_object_get(call.answer, kind->member) : call.answer;
    return found ? json_incref(found) : json_null();
}

json_t *down_list_containers(struct engine_api *api, const char *name, cordon_error *error)
{
    return list(api, &kinds[0], name ? name : "", error);
}

/* Of the first `kind_count` kinds. Returns how many parts were found. */
static int remove_parts(struct engine_api *api, const char *name, size_t kind_count, cordon_error *error)
{
    int count = 0;
    for (const struct kind *kind = kinds; kind < kinds + kind_count; kind++) {
        AUTO_JSON json_t *found = list(api, kind, name, error);
        if (!found)
            return -error->code;
        for (size_t i = 0; i < json_array_size(found); i++, count++) {
            AUTO_ENGINE_CALL call = { .method = "DELETE", .timeout_s = ENGINE_REMOVAL_TIMEOUT_S };
            const char *id = json_member_text(json_array_get(found, i), kind->id);
            if (id)
                engine_api_call(api, &call, error, "/%s/%s%s", kind->path, id, kind->options);
        }
    }
    return count;
}

void down_restore_owner(const struct stack *stack)
{
    const json_t *source = json_object_get(stack->request, "copy");
    cordon_error error;
    if (!source || remove_parts(stack->api, stack->name, 1, &error) <= 0)
        return;
    AUTO_FREE char *copy = text_format("/.%s", stack->name);
    json_t *arguments = json_pack("[sso]", "chown", copy, json_sprintf("%u:%u", stack->uid, stack->gid));
    json_t *settings = json_pack("{s[ss] s[{ss sO ss}]}", "CapAdd", "CHOWN", "DAC_OVERRIDE", "Mounts", "Type", "bind",
                                 "Source", source, "Target", copy);
    if (utility_container_create(stack, "chown", "0:0", arguments, settings, &error) == 0 &&
        utility_container_start(stack, "chown", &error) == 0)
        utility_container_wait(stack, "chown");
}

/* Until a round finds nothing, since the engine may still be making what Compose had asked for. */
int down_stack(struct engine_api *api, const char *name, cordon_error *error)
{
    if (!name || !text_after(name, "cordon-") || name[strspn(name, "0123456789abcdefcordon-")])
        return fail(error, CORDON_ERROR_INVALID, "'%.64s' is not the name of a stack of Cordon's", name ? name : "");
    error_set(error, CORDON_ERROR_TIMEOUT, "the engine keeps a part of it");
    for (uint64_t deadline_ms = clock_now_ms() + REMOVAL_TIMEOUT_S * 1000ULL; clock_now_ms() < deadline_ms;) {
        int count = remove_parts(api, name, COUNT_OF(kinds), error);
        if (count <= 0)
            return count;
        poll(NULL, 0, RETRY_PAUSE_MS);
    }
    return -error->code;
}

/* Seconds for a container or an image; for the rest RFC 3339. */
static json_int_t creation_ms(const json_t *object)
{
    const char *text = json_member_text(object, json_object_get(object, "CreatedAt") ? "CreatedAt" : "Created");
    int64_t time_ms = timestamp_parse(text);
    return time_ms < 0 ? json_number_at(object, "Created") * 1000 : time_ms;
}

json_t *down_list_stacks(struct engine_api *api, cordon_error *error)
{
    AUTO_JSON json_t *stacks = json_object();
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        AUTO_JSON json_t *found = list(api, kind, NULL, error);
        if (!found)
            return NULL;
        for (size_t i = 0; i < json_array_size(found); i++) {
            json_t *labels = json_object_get(json_array_get(found, i), "Labels");
            const char *name = json_member_text(labels, LABEL_STACK);
            if (name && !json_object_get(stacks, name))
                json_object_set_new(
                    stacks, name,
                    json_pack("{sO sI}", "labels", labels, "created_at_ms", creation_ms(json_array_get(found, i))));
        }
    }
    return take_pointer(&stacks);
}
