#include "fleet/placement/host_list.h"

#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"

#include <stdlib.h>
#include <strings.h>

int host_list_add(struct host_list *list, const struct host *host, cordon_error *error)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].host == host)
            return 0;
    struct listed_host *added = array_append(&list->items, &list->count, sizeof(*added));
    if (!added)
        return fail_memory(error);
    *added = (struct listed_host){ .host = host, .name = host ? host->name : HOST_LOCAL };
    return 0;
}

static bool has_label(const struct host *host, const char *label, struct nearest *nearest)
{
    for (size_t i = 0; i < host->labels.count; i++) {
        if (strcasecmp(host->labels.items[i], label) == 0)
            return true;
        nearest_offer(nearest, host->labels.items[i]);
    }
    return false;
}

int host_list_add_named(struct host_list *list, const struct host_table *hosts, const char *name, cordon_error *error)
{
    const struct host *named = host_table_lookup(hosts, name);
    if (named || host_is_local(name))
        return host_list_add(list, named, error);
    struct nearest nearest = { .typed = name };
    bool found = false;
    nearest_offer(&nearest, HOST_LOCAL);
    for (const struct host *host = hosts->items; host < hosts->items + hosts->count; host++) {
        nearest_offer(&nearest, host->name);
        if (!has_label(host, name, &nearest))
            continue;
        if (host_list_add(list, host, error) < 0)
            return -CORDON_ERROR_SYSTEM;
        found = true;
    }
    if (found)
        return 0;
    if (nearest.best)
        return fail(error, CORDON_ERROR_INVALID, "no host has the name or label '%.80s': did you mean '%s'?", name,
                    nearest.best);
    return fail(error, CORDON_ERROR_INVALID,
                "no host has the name or label '%.80s': register it under `hosts:` in the deployment config", name);
}

void host_list_free(struct host_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        json_decref(list->items[i].reply);
    free(list->items);
    *list = (struct host_list){ 0 };
}
