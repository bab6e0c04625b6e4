/* Making a sandbox for a remote caller: from a profile that its token may use, and within its quota and the
 * server's capacity. */
#include "apps/server/request.h"
#include "client/sandbox.h"
#include "policy/profile_catalogue.h"
#include "store/store.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>

static const char *first_relative(const struct strings *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        if (paths->items[i][0] != '/')
            return paths->items[i];
    return NULL;
}

/* A folder that the profile names is staged, so that no two sandboxes share it. Nothing may depend on the current
 * directory, as a relative grant would without such a folder. */
static int make_private(cordon_policy *policy, cordon_error *error)
{
    const struct strings *grants[] = { &policy->read, &policy->write, &policy->mount };
    if (policy->workspace && policy->workspace[0] == '/' && !policy->empty_workspace)
        return cordon_policy_set(policy, "stage", "true", error);
    const char *relative = policy->workspace;
    for (size_t i = 0; !relative && i < COUNT_OF(grants); i++)
        relative = first_relative(grants[i]);
    if (relative)
        return fail(error, CORDON_ERROR_REFUSED,
                    "profile '%s' has paths that start from the current project, and a server has none",
                    policy->profile->id);
    return cordon_policy_set(policy, "empty_workspace", "true", error);
}

/* What the profile leaves open is as in `base`. These count as unstated, so a host that can only approximate one still
 * serves the profile. A sandbox in an image has defaults of its own. */
static void fill_in_limits(cordon_policy *policy)
{
    static const struct limits usual = { .memory_bytes = UINT64_C(2) << 30, .milli_cpus = 2000, .pids = 512 };
    struct limits *limits = &policy->limits;
    if (policy_tier(policy) >= TIER_CONTAINER)
        return;
    limits->memory_bytes = limits->memory_bytes ? limits->memory_bytes : usual.memory_bytes;
    limits->milli_cpus = limits->milli_cpus ? limits->milli_cpus : usual.milli_cpus;
    limits->pids = limits->pids ? limits->pids : usual.pids;
    limits->disk_bytes = limits->disk_bytes ? limits->disk_bytes : limits->memory_bytes / 2; /* files are in memory */
}

static int check_allowed(struct request *request, const char *reference)
{
    char id[PARAMETER_SIZE];
    text_print(id, sizeof(id), "%.*s", (int)strcspn(reference, "@"), reference);
    if (!token_allows(&request->token, id))
        return fail(&request->error, CORDON_ERROR_REFUSED, "token '%s' may not use the profile '%s'",
                    request->token.name, id);
    if (!reference[0] || strchr(reference, '/'))
        return fail(&request->error, CORDON_ERROR_INVALID, "'%.80s' is not a profile's name", reference);
    return 0;
}

cordon_policy *provision_policy(struct request *request, const char *profile)
{
    cordon_error *error = &request->error;
    AUTO_POLICY cordon_policy *policy = check_allowed(request, profile) < 0 ? NULL : cordon_policy_new(error);
    if (!policy)
        return NULL;
    if (cordon_policy_set(policy, "profile", profile, error) < 0) {
        /* The library's own words name the host's folders, and profiles that are not this token's. */
        if (error->code == CORDON_ERROR_NOT_FOUND)
            error_set(error, CORDON_ERROR_NOT_FOUND, "there is no profile '%.80s'", profile);
        return NULL;
    }
    if (make_private(policy, error) < 0 || cordon_policy_set(policy, "actor", request->token.actor, error) < 0)
        return NULL;
    fill_in_limits(policy);
    return take_pointer(&policy);
}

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
    char owner[sizeof("owner=") + sizeof(request->token.owner)];
    text_print(owner, sizeof(owner), "owner=%s", request->token.owner);
    const char *const filters[] = {
        owner, "state=requested", "state=provisioning", "state=ready", "state=active", NULL
    };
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
    const struct token *token = &request->token;
    for (;;) {
        int live = count_live(request);
        uint64_t claimed = count_claims(token->owner);
        if (live < 0 || (uint64_t)live + claimed < token->quota)
            return live;
        if (claimed == 0)
            return refuse(request, MHD_HTTP_TOO_MANY_REQUESTS, "token '%s' is at its quota of %" PRIu64 " sandboxes",
                          token->name, token->quota);
        pthread_cond_wait(&claim_released, &claims_lock);
    }
}

static int claim_place(struct request *request, struct claim *claim)
{
    pthread_mutex_lock(&claims_lock);
    int status = await_room(request);
    if (status >= 0) {
        *claim = (struct claim){ request->token.owner, claims };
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

static bool client_has_gone(const struct request *request)
{
    struct pollfd client = { request_socket(request), POLLRDHUP, 0 };
    return poll(&client, 1, 0) > 0;
}

static int create(struct request *request, const cordon_policy *policy, const char *metadata)
{
    if (!(request->sandbox = sandbox_new(&request->error)))
        return request_failed(request);
    request->sandbox->capacity = request->settings->capacity;
    int status = sandbox_start(request->sandbox, policy, request->token.owner, metadata, &request->error);
    if (status < 0 && error_is_no_room(&request->error))
        return refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                      "the server is at its --capacity of %" PRIu64 " sandboxes: try again when one has ended",
                      request->settings->capacity);
    return status;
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
    if (!client_has_gone(request))
        return 0;
    cordon_sandbox_destroy(request->sandbox, NULL);
    return fail(&request->error, CORDON_ERROR_GONE, "the client left before the sandbox was ready");
}
