/* What is asked. Values are checked as they are set; what needs the host to judge is left to the plan. */
#pragma once

#include "base/json.h"
#include "base/list.h"

/* Strictest first, so that zero is closed. */
enum mode { MODE_STRICT, MODE_STANDARD, MODE_PERMISSIVE, MODE_DISABLED };
enum tier { TIER_NONE, TIER_BASIC, TIER_PROCESS, TIER_CONTAINER, TIER_VM };
enum net { NET_NONE, NET_FULL };
enum stage_method { STAGE_AUTO, STAGE_OVERLAY, STAGE_COPY };
enum actor { ACTOR_ADM, ACTOR_AGT, ACTOR_ATM };

const char *mode_name(enum mode mode);
const char *tier_name(enum tier tier);
const char *actor_name(enum actor actor);

/* 0 stands for "not stated": a limit of zero is an error when it is set, never a way to lift one. */
struct limits {
    uint64_t memory_bytes;
    uint64_t milli_cpus;
    uint64_t pids;
    uint64_t open_files;
    uint64_t cpu_time_ms;
    uint64_t timeout_ms;
    uint64_t max_output_bytes;
    uint64_t energy_uj;
    uint64_t disk_bytes;
};

/* What holds where nothing is stated. The cap counts threads too: it is there to stop a fork bomb, not to shape a
 * build. The others are for a sandbox in an image. */
enum { DEFAULT_PROCESS_CAP = 8192, IMAGE_MILLI_CPUS = 2000, IMAGE_PIDS = 256, IMAGE_MEMORY_BYTES = 1 << 30 };

/* Where a value came from. A later layer wins, whichever was read first. */
enum layer { LAYER_PROFILE, LAYER_FILE, LAYER_CALLER, LAYER_COUNT };

enum { POLICY_MAX_OPTIONS = 64 };

struct provenance {
    uint8_t layers; /* a bit for each layer that stated the option */
    /* A list holds the profile's entries, then the files', then the caller's. */
    uint16_t entries[LAYER_CALLER];
};

/* Paths have their "~" expanded. One from a flag or cordon_policy_set is absolute; one from a file may be relative, and
 * then starts from the workspace. Links are not resolved and ".." is kept. */
struct cordon_policy {
    struct provenance provenance[POLICY_MAX_OPTIONS]; /* by row of the option table; see policy_states */

    enum mode mode;
    enum tier tier;
    char *provider, *image;
    char *compose, *service; /* each may be "$CORDON_INPUT_NAME", for that input of the profile's */
    enum net build_net;

    char *workspace, *cwd, *home;
    bool empty_workspace;
    struct strings read, write, deny, protect, unprotect;
    struct strings mount; /* each SOURCE:TARGET:ro or :rw; the target is absolute and clean, and has no colon */
    bool stage;
    enum stage_method stage_method;

    struct strings env;     /* NAME=VALUE, or a NAME or pattern for the caller's values when the plan is made */
    struct strings keep_fd; /* numbers of the caller's descriptors that a one-shot command gets too */
    struct strings allow_command, device;

    enum net net;
    struct strings allow_host, deny_host, resolve, host_port, publish;

    struct limits limits;
    bool best_effort_limits;

    char *result, *receipt, *label, *name;

    uint64_t ttl_ms;
    enum actor actor;
    char *on;
    struct strings input;

    char *profile_name;      /* NAME@VERSION */
    struct profile *profile; /* its policy keys are already merged in; NULL for none */
    struct strings files;    /* absolute paths of the policy and profile files that were read */
    struct strings origins;  /* pairs of a restriction from one of those, and its FILE:LINE */
};

static inline void policy_release(cordon_policy **policy)
{
    cordon_policy_free(*policy);
}
#define AUTO_POLICY __attribute__((cleanup(policy_release)))

/* Whether the option of that key was given at all, if only as an empty list. */
bool policy_states(const cordon_policy *policy, const char *key);

/* The FILE:LINE that stated this entry of `deny` or `protect`, or NULL. */
const char *policy_origin(const cordon_policy *policy, const char *path);

/* What cordon_policy_json prints; NULL when out of memory. */
json_t *policy_json(const cordon_policy *policy);

/* The least tier that the policy's tier, provider and image ask for; TIER_PROCESS if it names none of them. */
enum tier policy_tier(const cordon_policy *policy);
/* The provider that the policy names or implies, or NULL. */
const char *policy_provider(const cordon_policy *policy);
bool policy_wants_stack(const cordon_policy *policy);

/* Sets an option for a caller who is not trusted with this host. CORDON_ERROR_REFUSED for one that names anything of
 * the host's, or a value that allows more than the policy does now. An allow-list is narrowed to `value` ("" for
 * nothing). */
int policy_tighten(cordon_policy *policy, const char *key, const char *value, cordon_error *error);
/* The same for each member of an object shaped like a policy file. After a failure, discard the policy. */
int policy_tighten_json(cordon_policy *policy, const json_t *options, cordon_error *error);

/* The whole policy, environment values and profile included, for handing to another process of Cordon's. */
struct buffer;
struct cursor;
void policy_put(struct buffer *body, const cordon_policy *policy);
cordon_policy *policy_get(struct cursor *body, cordon_error *error);
