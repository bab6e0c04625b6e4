#include "sandbox/supervisor/filter_requests.h"

#include "base/scope.h"
#include "client/sandbox.h"
#include "network/gate.h"
#include "policy/network_filter.h"
#include "sandbox/core/events.h"
#include "store/event_log.h"

enum { MAX_NAMED = 8 };

static int check(const struct keeper *keeper, const struct network_filter *filter, cordon_error *error)
{
    int status = network_filter_check(filter, error);
    if (status < 0)
        return status;
    if (network_filter_denies_any(filter) &&
        (keeper->plan->policy->net == NET_FULL || !(keeper->capabilities & CAN(NETWORK_DENIAL))))
        return fail(error, CORDON_ERROR_REFUSED,
                    "the sandbox shares the host's network, of which no part can be denied: use a profile with "
                    "allow_host");
    return filter->excepted.count ? network_filter_check_exceptions(filter, keeper->plan->policy, error) : 0;
}

int filter_requests_check_initial(struct supervisor *supervisor, cordon_error *error)
{
    return check(supervisor->keeper, &supervisor->policy->filter, error);
}

static void describe_list(struct buffer *text, const char *heading, const struct strings *hosts)
{
    for (size_t i = 0; i < hosts->count && i < MAX_NAMED; i++)
        buffer_add_format(text, "%s%s", i ? ", " : heading, hosts->items[i]);
    if (hosts->count > MAX_NAMED)
        buffer_add_format(text, " and %zu more", hosts->count - MAX_NAMED);
}

static void add_event(struct keeper *keeper, const struct network_filter *filter, const char *actor)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    if (network_filter_denies_all(filter) || !filter->denied.count)
        buffer_add_text(&text, network_filter_denies_any(filter) ? "denies everything" : "denies nothing");
    else
        describe_list(&text, "denies ", &filter->denied);
    describe_list(&text, ", except ", &filter->excepted);
    events_add(keeper, EVENT_FILTERED, actor, text.failed ? "changed" : text.data);
    events_flush(keeper);
}

static void swap(struct network_filter *a, struct network_filter *b)
{
    struct network_filter kept = *a;
    *a = *b;
    *b = kept;
}

/* The gate borrows the texts of the plan's policy, and a snapshot stores the supervisor's. */
int filter_requests_serve(struct connection *connection, struct cursor *body, cordon_error *error)
{
    struct supervisor *supervisor = connection->supervisor;
    struct keeper *keeper = supervisor->keeper;
    AUTO(network_filter_free) struct network_filter for_plan = { 0 };
    AUTO(network_filter_free) struct network_filter for_snapshots = { 0 };
    const char *actor = NULL;
    int status = sandbox_read_actor(cursor_string(body), &actor, error);
    struct cursor again = *body;
    network_filter_get(body, &for_plan);
    network_filter_get(&again, &for_snapshots);
    if (status < 0 || body->failed || (status = supervisor_check_open(supervisor, error)) < 0 ||
        (status = network_filter_check(&for_snapshots, error)) < 0 || (status = check(keeper, &for_plan, error)) < 0 ||
        (keeper->gate && (status = gate_set_filter(keeper->gate, &for_plan, error)) < 0))
        return status;
    swap(&keeper->plan->policy->filter, &for_plan);
    swap(&supervisor->policy->filter, &for_snapshots);
    add_event(keeper, &supervisor->policy->filter, actor);
    connection_done(connection, NULL);
    return 0;
}
