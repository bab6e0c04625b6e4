/* The hosts that some names and labels stand for, each once, with room for what each replies to a query. */
#pragma once

#include "base/json.h"
#include "policy/ssh_hosts.h"

struct listed_host {
    const struct host *host; /* NULL for this one */
    const char *name;

    /* Set by whoever asks it. */
    json_t *reply; /* NULL after a failure, with `error` */
    cordon_error error;
    bool reached; /* Cordon ran there, whatever it then said */
};

/* Zeroed is empty. */
struct host_list {
    struct listed_host *items;
    size_t count;
};

/* Does nothing for a host that is there already. `host` is borrowed. */
int host_list_add(struct host_list *list, const struct host *host, cordon_error *error);
/* Adds the host of that name, or else each with that label. CORDON_ERROR_INVALID if there is none. */
int host_list_add_named(struct host_list *list, const struct host_table *hosts, const char *name, cordon_error *error);
void host_list_free(struct host_list *list);
