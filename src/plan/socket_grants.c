#include "plan/socket_grants.h"

#include "base/list.h"

#include <stdlib.h>
#include <string.h>

bool socket_grants_add(struct socket_grants *grants, struct socket_grant grant)
{
    struct socket_grant *added = array_append(&grants->items, &grants->count, sizeof(*added));
    if (!added)
        return false;
    *added = grant;
    added->path = strdup(grant.path);
    added->source = strdup(grant.source);
    return added->path && added->source;
}

void socket_grants_free(struct socket_grants *grants)
{
    for (size_t i = 0; i < grants->count; i++) {
        free(grants->items[i].path);
        free(grants->items[i].source);
    }
    free(grants->items);
    *grants = (struct socket_grants){ 0 };
}
