#include "api/tenant.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "policy/policy.h"
#include "policy/profile_catalogue.h"
#include "store/tokens.h"

#include <string.h>

_Static_assert((int)TENANT_PASS_SIZE >= TOKEN_DERIVED_SIZE, "a pass must fit");

enum { PROFILE_ID_SIZE = 128 };

/* The policy's own reader, so that the two take the same words. */
static int read_actor(const char *text, const char **actor, cordon_error *error)
{
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(error);
    int status = policy ? cordon_policy_set(policy, "actor", text, error) : -CORDON_ERROR_SYSTEM;
    if (status == 0)
        *actor = actor_name(policy->actor);
    return status;
}

static int check_profile_id(const char *id, cordon_error *error)
{
    AUTO_PROFILE struct profile *profile = NULL;
    int status = profile_find(id, &profile, error);
    if (status == 0 && !text_equal(profile->id, id))
        return fail(error, CORDON_ERROR_INVALID, "a token takes a profile's name alone: write '%s'", profile->id);
    return status;
}

json_t *tenant_add(const struct tenant_terms *terms, cordon_error *error)
{
    const struct strings any = { .items = (char *[]){ ANY_PROFILE, NULL }, .count = 1 };
    struct token_options token = { .name = terms->name,
                                   .profiles = terms->profiles->count ? terms->profiles : &any,
                                   .quota = TOKEN_DEFAULT_QUOTA,
                                   .storage_bytes = TOKEN_DEFAULT_STORAGE_BYTES,
                                   .for_e2b = terms->for_e2b };
    char secret[TOKEN_SECRET_SIZE];
    int status = read_actor(terms->actor ? terms->actor : "agt", &token.actor, error);
    if (status == 0 && terms->quota && (status = parse_count(terms->quota, &token.quota, error)) < 0)
        error_prefix(error, "--quota");
    if (status == 0 && terms->storage && (status = parse_size_bytes(terms->storage, &token.storage_bytes, error)) < 0)
        error_prefix(error, "--storage");
    for (size_t i = 0; status == 0 && i < terms->profiles->count; i++)
        status = check_profile_id(terms->profiles->items[i], error);
    if (status < 0 || token_create(&token, secret, error) < 0)
        return NULL;
    json_t *report = json_pack("{si ss ss ss so sI sI}", "schema_version", SCHEMA_VERSION, "name", token.name, "token",
                               secret, "actor", token.actor, "profiles", json_texts(token.profiles), "quota",
                               (json_int_t)token.quota, "storage_bytes", (json_int_t)token.storage_bytes);
    if (!report)
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    return report;
}

json_t *tenant_list(cordon_error *error)
{
    return token_list(error);
}

int tenant_revoke(const char *name, cordon_error *error)
{
    return token_revoke(name, error);
}

static struct tenant tenant_of(struct token *token)
{
    return (struct tenant){ .name = token->name,
                            .actor = token->actor,
                            .owner = token->owner,
                            .profiles = json_object_get(token->stored, "profiles"),
                            .quota = token->quota,
                            .storage_bytes = token->storage_bytes,
                            .is_operator = token_is_operator(token),
                            .token = token };
}

/* Takes `token`, which a search with this status has filled in. */
static int adopt(struct token *token, int status, struct tenant *tenant)
{
    if (status < 0) {
        token_free(token);
        free(token);
        return status;
    }
    *tenant = tenant_of(token);
    return 0;
}

int tenant_find(const char *secret, struct tenant *tenant, cordon_error *error)
{
    struct token *token = calloc(1, sizeof(*token));
    return token ? adopt(token, token_find(secret, token, error), tenant) : fail_memory(error);
}

int tenant_find_owner(const char *owner, struct tenant *tenant, cordon_error *error)
{
    struct token *token = calloc(1, sizeof(*token));
    return token ? adopt(token, token_find_owner(owner, token, error), tenant) : fail_memory(error);
}

int tenant_find_by_pass(const char *pass, const char *sandbox_id, struct tenant *tenant, cordon_error *error)
{
    struct token *token = calloc(1, sizeof(*token));
    return token ? adopt(token, token_find_derived(pass, sandbox_id ? sandbox_id : "", token, error), tenant)
                 : fail_memory(error);
}

struct search {
    bool (*accepts)(const struct tenant *tenant, void *owner);
    void *owner;
};

static int offer(struct token *token, void *owner, cordon_error *error)
{
    const struct search *search = owner;
    struct tenant tenant = tenant_of(token);
    (void)error;
    return search->accepts(&tenant, search->owner);
}

int tenant_search(bool (*accepts)(const struct tenant *tenant, void *owner), void *owner, cordon_error *error)
{
    return token_visit(offer, &(struct search){ accepts, owner }, error);
}

void tenant_free(struct tenant *tenant)
{
    if (tenant->token)
        token_free(tenant->token);
    free(tenant->token);
    *tenant = (struct tenant){ 0 };
}

bool tenant_is_revoked(const struct tenant *tenant)
{
    return !tenant->token || token_is_revoked(tenant->token);
}

bool tenant_may_use(const struct tenant *tenant, const char *profile_id)
{
    return tenant->token && token_allows(tenant->token, profile_id);
}

void tenant_make_pass(const struct tenant *tenant, const char *sandbox_id, char pass[TENANT_PASS_SIZE])
{
    token_derive(tenant->token, sandbox_id, pass);
}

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
    if (policy->keep_home || policy->caches)
        return fail(error, CORDON_ERROR_REFUSED,
                    "profile '%s' has keep_home or caches, which would share the files of the server's user",
                    policy->profile->id);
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

static int check_allowed(const struct tenant *tenant, const char *reference, cordon_error *error)
{
    char id[PROFILE_ID_SIZE];
    text_print(id, sizeof(id), "%.*s", (int)strcspn(reference, "@"), reference);
    if (!tenant_may_use(tenant, id))
        return fail(error, CORDON_ERROR_REFUSED, "token '%s' may not use the profile '%s'", tenant->name, id);
    if (!reference[0] || strchr(reference, '/'))
        return fail(error, CORDON_ERROR_INVALID, "'%.80s' is not a profile's name", reference);
    return 0;
}

cordon_policy *tenant_policy(const struct tenant *tenant, const char *profile, cordon_error *error)
{
    AUTO_POLICY cordon_policy *policy = check_allowed(tenant, profile, error) < 0 ? NULL : cordon_policy_new(error);
    if (!policy)
        return NULL;
    if (cordon_policy_set(policy, "profile", profile, error) < 0) {
        /* The library's own words name the host's folders, and profiles that are not this tenant's. */
        if (error->code == CORDON_ERROR_NOT_FOUND)
            error_set(error, CORDON_ERROR_NOT_FOUND, "there is no profile '%.80s'", profile);
        return NULL;
    }
    if (make_private(policy, error) < 0 || cordon_policy_set(policy, "actor", tenant->actor, error) < 0)
        return NULL;
    fill_in_limits(policy);
    return take_pointer(&policy);
}

/* What no tenant can set by an option. */
static int take_settings(cordon_policy *policy, cordon_policy *stored, cordon_error *error)
{
    static const char *const keys[] = { "from", "provider", "on", "home", "cwd" };
    if (stored->private_root && !policy->private_root && !policy->best_effort_root)
        return fail(error, CORDON_ERROR_REFUSED, "the snapshot has a private root, which profile '%s' no longer gives",
                    policy->profile->id);
    policy->private_root = stored->private_root;
    policy->best_effort_root = false;
    AUTO_FREE char *workspace = policy->workspace ? realpath(policy->workspace, NULL) : NULL;
    int status = workspace ? cordon_policy_set(policy, "workspace", workspace, error) : 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(keys); i++)
        if (policy_states_beyond_profile(stored, keys[i]))
            status =
                cordon_policy_set(policy, keys[i], *(char **)option_field(stored, option_find(keys[i], NULL)), error);
    policy->filter = stored->filter;
    stored->filter = (struct network_filter){ 0 };
    policy->has_snapshots_settings = true;
    return status;
}

cordon_policy *tenant_policy_from(const struct tenant *tenant, const char *snapshot_id, cordon_error *error)
{
    AUTO_POLICY cordon_policy *stored = cordon_snapshot_policy(snapshot_id, error);
    if (stored && !stored->profile)
        error_set(error, CORDON_ERROR_REFUSED, "snapshot %s has no profile: use `cordon create --from`", snapshot_id);
    if (!stored || !stored->profile)
        return NULL;
    AUTO_POLICY cordon_policy *policy = tenant_policy(tenant, stored->profile_name, error);
    if (!policy && error->code == CORDON_ERROR_NOT_FOUND)
        policy = tenant_policy(tenant, stored->profile->id, error);
    setting_forget(stored, "ttl"); /* it may be over today's maximum */
    if (!policy || take_settings(policy, stored, error) < 0 || policy_tighten_like(policy, stored, error) < 0)
        return NULL;
    return take_pointer(&policy);
}

int tenant_tighten(cordon_policy *policy, const json_t *options, cordon_error *error)
{
    size_t rule_count = policy->deny.count + policy->protect.count;
    int status = policy_tighten_json(policy, options, error);
    if (status == 0 && policy->empty_workspace && policy->deny.count + policy->protect.count > rule_count)
        return fail(error, CORDON_ERROR_REFUSED,
                    "deny and protect cannot be enforced in a workspace that starts empty");
    return status;
}

int tenant_default_home(cordon_policy *policy, const char *home, cordon_error *error)
{
    return policy->home ? 0 : cordon_policy_set(policy, "home", home, error);
}

const char *tenant_profile_id(const cordon_policy *policy)
{
    return policy->profile->id;
}

uint64_t tenant_max_ttl_ms(const cordon_policy *policy)
{
    return policy->profile->ttl.max_ms;
}

bool tenant_has_network(const cordon_policy *policy)
{
    return policy->net == NET_FULL || policy->allow_host.count || policy->secret.count || policy->allow_registry.count;
}
