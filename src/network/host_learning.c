#include "network/host_learning.h"

#include "base/text.h"

#include <string.h>

#define CLOSED_RULE "not in the allow-list, and learn keeps other hosts closed from here on"

static struct learnt_host *find(const struct host_learning *learning, const char *target)
{
    for (size_t i = 0; i < learning->count; i++)
        if (text_equal(learning->hosts[i].target, target))
            return &learning->hosts[i];
    return NULL;
}

/* NULL when there is no room. */
static struct learnt_host *note(struct host_learning *learning, const char *target, enum host_outcome outcome)
{
    struct learnt_host *host = find(learning, target);
    if (!host && learning->count < HOST_LEARNING_MAX_HOSTS &&
        (host = array_append(&learning->hosts, &learning->count, sizeof(*host))))
        text_print(host->target, sizeof(host->target), "%s", target);
    if (host && host->outcome < outcome)
        host->outcome = outcome;
    learning->overflowed |= !host;
    return host;
}

bool host_learning_admits(struct host_learning *learning, const struct host_rules *rules, const char *name,
                          const struct endpoint *endpoint, struct verdict *verdict)
{
    struct address pinned;
    if (!learning || !verdict->unlisted || (!name && address_inner_range(&endpoint->address)))
        return false;
    /* A look-up goes no further than the gate, and the connection that follows it tells the port. */
    bool stays_near = !endpoint->port || (name && host_pinned_addresses(rules, name, &pinned, 1));
    bool is_open = stays_near || !learning->is_closed;
    if (!note(learning, verdict->target, is_open ? HOST_TRIED : HOST_HELD))
        return false;
    if (!is_open)
        text_print(verdict->rule, sizeof(verdict->rule), CLOSED_RULE);
    return is_open;
}

void host_learning_note_denial(struct host_learning *learning, const struct verdict *verdict)
{
    if (!learning)
        return;
    if (text_after(verdict->rule, CLOSED_RULE)) {
        learning->has_held = true;
        return;
    }
    struct learnt_host *host = note(learning, verdict->target, HOST_DENIED);
    if (host) {
        memcpy(host->rule, verdict->rule, sizeof(host->rule));
        memcpy(host->remedy, verdict->remedy, sizeof(host->remedy));
    }
}

void host_learning_note_reached(struct host_learning *learning, const char *host, uint16_t port)
{
    char target[ENDPOINT_TEXT_SIZE];
    struct learnt_host *known = learning ? find(learning, endpoint_format(host, port, target)) : NULL;
    if (known)
        known->outcome = HOST_REACHED;
}
