#include "providers/container/inventory.h"

#include "base/scope.h"
#include "base/text.h"
#include "providers/common/helper_link.h"
#include "providers/container/engine.h"
#include "providers/container/engine_address.h"
#include "providers/inventory.h"

#include <string.h>

static json_t *ask(enum engine_request type, const char *address, const char *name, cordon_error *error)
{
    return engine_ask_once(ENGINE_JOB, type, address, json_pack("{ss*}", "name", name), error);
}

/* It goes into a URL. */
static bool is_plain_name(const char *name)
{
    return name && name[0] && name[0] != '.' &&
           !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-")];
}

static void add_container(struct inventory *inventory, const char *address, const json_t *container)
{
    const json_t *labels = json_object_get(container, "labels");
    const char *name = json_member_text(container, "name");
    json_int_t created_s = json_integer_value(json_object_get(container, "created"));
    /* A stack's containers go with the stack. */
    if (!is_plain_name(name) || json_object_get(labels, "com.docker.compose.project"))
        return;
    /* An image that is made from a container keeps its labels, and passes them on to containers of other names. */
    const char *lease = json_member_text(labels, LABEL_LEASE);
    inventory_add(inventory,
                  &(struct resource){ .name = name,
                                      .place = address,
                                      .created_at_ms = created_s > 0 && created_s < UINT32_MAX ? created_s * 1000 : 0,
                                      .owner = json_member_text(labels, LABEL_OWNER),
                                      .lease = text_equal(lease, name) ? lease : NULL });
}

static void list_engine(struct inventory *inventory, const char *address)
{
    cordon_error error;
    size_t index;
    json_t *container;
    AUTO_JSON json_t *answer = ask(ENGINE_LIST, address, NULL, &error);
    if (!answer) {
        inventory_note_problem(inventory, container_inventory.kind, error.message);
        return;
    }
    json_array_append_new(inventory->engines,
                          json_pack("{so so sI sI}", "name", json_text(json_member_text(answer, "engine")), "address",
                                    json_text(address), "containers",
                                    json_integer_value(json_object_get(answer, "total")), "running",
                                    json_integer_value(json_object_get(answer, "running"))));
    json_array_foreach (json_object_get(answer, "containers"), index, container)
        add_container(inventory, address, container);
}

static int list(struct inventory *inventory, cordon_error *error)
{
    struct engine_address docker;
    struct engine_address podman;
    const char *named = getenv("DOCKER_HOST");
    bool has_podman = engine_address_find(ENGINE_PODMAN, &podman, NULL) == 0;
    int status = engine_address_find(ENGINE_DOCKER, &docker, error);
    if (status == 0)
        list_engine(inventory, docker.text);
    if (has_podman && (status < 0 || !text_equal(podman.text, docker.text)))
        list_engine(inventory, podman.text);
    return named && named[0] ? status : 0;
}

/* A removal has no answer, so the engine is asked what it still has. */
static int remove_container(struct inventory *inventory, const struct resource *resource, cordon_error *error)
{
    size_t index;
    json_t *container;
    (void)inventory;
    json_decref(ask(ENGINE_REMOVE, resource->place, resource->name, error));
    AUTO_JSON json_t *answer = ask(ENGINE_LIST, resource->place, NULL, error);
    if (!answer)
        return -CORDON_ERROR_UNAVAILABLE;
    json_array_foreach (json_object_get(answer, "containers"), index, container)
        if (text_equal(json_member_text(container, "name"), resource->name))
            return fail(error, CORDON_ERROR_SYSTEM, "the engine did not remove it");
    return 0;
}

const struct inventory_source container_inventory = { "container", list, remove_container };
