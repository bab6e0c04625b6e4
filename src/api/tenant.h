/* For the server: a tenant is whoever holds one of its tokens. A tenant is not trusted with the host, so its sandboxes
 * start from a profile, have a private workspace, and take only the options that tighten that profile. */
#pragma once

#include "base/json.h"

/* Tokens, as `cordon token` manages them */

struct tenant_terms {
    const char *name;
    const char *actor, *quota, *storage; /* as they were typed; NULL for the default */
    const struct strings *profiles;      /* empty for any */
    bool for_e2b;                        /* some E2B clients accept only keys that start with "e2b_" */
};

/* {name, token, actor, profiles, quota, storage_bytes}. The token is not stored, and cannot be had again. */
json_t *tenant_add(const struct tenant_terms *terms, cordon_error *error);
/* An array by name, with nothing secret in it. */
json_t *tenant_list(cordon_error *error);
int tenant_revoke(const char *name, cordon_error *error);

/* Who is calling */

enum { TENANT_PASS_SIZE = 96 };

/* Zeroed is nobody. */
struct tenant {
    const char *name, *actor;
    const char *owner; /* in its sandboxes' records */
    json_t *profiles;
    uint64_t quota;         /* of live sandboxes */
    uint64_t storage_bytes; /* for its snapshots, volumes and templates together */
    bool is_operator;       /* who sees every sandbox */
    struct token *token;
};

/* CORDON_ERROR_NOT_FOUND for a wrong or revoked token. Call tenant_free either way. */
int tenant_find(const char *secret, struct tenant *tenant, cordon_error *error);
/* The same, by the owner in a record, which may be NULL. This checks no secret. */
int tenant_find_owner(const char *owner, struct tenant *tenant, cordon_error *error);
/* Offers each tenant in turn, and returns 1 once one is accepted. */
int tenant_search(bool (*accepts)(const struct tenant *tenant, void *owner), void *owner, cordon_error *error);
void tenant_free(struct tenant *tenant);
bool tenant_is_revoked(const struct tenant *tenant);
bool tenant_may_use(const struct tenant *tenant, const char *profile_id);

/* A pass stands for the token in one sandbox alone, and is revoked with it. */
void tenant_make_pass(const struct tenant *tenant, const char *sandbox_id, char pass[TENANT_PASS_SIZE]);
int tenant_find_by_pass(const char *pass, const char *sandbox_id, struct tenant *tenant, cordon_error *error);

/* A tenant's policies */

/* `profile` is NAME or NAME@VERSION. */
cordon_policy *tenant_policy(const struct tenant *tenant, const char *profile, cordon_error *error);
/* For a sandbox from the snapshot with that id. The snapshot's profile holds as it is today, so that what an operator
 * has taken away is not kept alive in a snapshot. */
cordon_policy *tenant_policy_from(const struct tenant *tenant, const char *snapshot_id, cordon_error *error);
/* These refuse an option that names anything of the host's, or allows more than the policy does now. `options` is
 * shaped like a policy file. After a failure, discard the policy. */
int tenant_tighten(cordon_policy *policy, const json_t *options, cordon_error *error);
/* Sets the sandbox's home, unless the profile has. */
int tenant_default_home(cordon_policy *policy, const char *home, cordon_error *error);
const char *tenant_profile_id(const cordon_policy *policy);
/* 0 where the profile states none. */
uint64_t tenant_max_ttl_ms(const cordon_policy *policy);
bool tenant_has_network(const cordon_policy *policy);
