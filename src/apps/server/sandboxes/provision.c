#include "apps/server/sandboxes/provision.h"

#include "api/long_lived.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

/* A creation that is under way holds a place in its owner's quota. */
struct claim {
    const char *owner;
    struct claim *next;
};

static pthread_mutex_t claims_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t claim_released = PTHREAD_COND_INITIALIZER;
static struct claim *claims;

static int count_live(struct request *request)
{
    AUTO_FREE char *owner = text_format("owner=%s", request->tenant.owner);
    if (!owner)
        return fail_memory(&request->error);
    const char *const filters[] = { owner,         "state=requested", "state=provisioning",
                                    "state=ready", "state=active",    "state=paused",
                                    NULL };
    AUTO_JSON json_t *records = request_parse(request, cordon_list(filters, &request->error));
    return records ? (int)json_array_size(records) : request_failed(request);
}

static uint64_t count_claims(const char *owner)
{
    uint64_t count = 0;
    for (const struct claim *claim = claims; claim; claim = claim->next)
        count += text_equal(claim->owner, owner);
    return count;
}

/* With the lock held. A claim may have its record already, and count twice: near the quota, wait until that is known.
 */
static int await_room(struct request *request)
{
    const struct tenant *tenant = &request->tenant;
    for (;;) {
        int live = count_live(request);
        uint64_t claimed = count_claims(tenant->owner);
        if (live < 0 || (uint64_t)live + claimed < tenant->quota)
            return live;
        if (claimed == 0)
            return refuse(request, MHD_HTTP_TOO_MANY_REQUESTS, "token '%s' is at its quota of %" PRIu64 " sandboxes",
                          tenant->name, tenant->quota);
        pthread_cond_wait(&claim_released, &claims_lock);
    }
}

static int claim_place(struct request *request, struct claim *claim)
{
    pthread_mutex_lock(&claims_lock);
    int status = await_room(request);
    if (status >= 0) {
        *claim = (struct claim){ request->tenant.owner, claims };
        claims = claim;
    }
    pthread_mutex_unlock(&claims_lock);
    return status;
}

static void release_place(struct claim *claim)
{
    pthread_mutex_lock(&claims_lock);
    struct claim **link = &claims;
    while (*link != claim)
        link = &(*link)->next;
    *link = claim->next;
    pthread_cond_broadcast(&claim_released);
    pthread_mutex_unlock(&claims_lock);
}

static int create(struct request *request, const cordon_policy *policy, const char *metadata)
{
    const struct creation_options options = { request->tenant.owner, metadata,
                                              .capacity = request->settings->capacity };
    if ((request->sandbox = long_lived_create(policy, &options, &request->error)))
        return 0;
    if (long_lived_is_at_capacity(&request->error))
        return refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                      "the server is at its --capacity of %" PRIu64 " sandboxes: try again when one has ended",
                      request->settings->capacity);
    return request_failed(request);
}

int provision_sandbox(struct request *request, const cordon_policy *policy, const json_t *metadata)
{
    struct claim claim;
    AUTO_FREE char *labels = metadata ? json_dumps(metadata, JSON_COMPACT) : NULL;
    int status = metadata && !labels ? fail_memory(&request->error) : claim_place(request, &claim);
    if (status < 0)
        return status;
    status = create(request, policy, labels);
    release_place(&claim);
    if (status < 0)
        return status;
    if (!request_client_has_gone(request))
        return 0;
    cordon_sandbox_destroy(request->sandbox, NULL);
    return fail(&request->error, CORDON_ERROR_GONE, "the client left before the sandbox was ready");
}
