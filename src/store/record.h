/* What is known of one sandbox, as a value. Nothing here touches the database. */
#pragma once

#include "base/json.h"
#include "store/sandbox_id.h"

/* In the order of a sandbox's life. A state is only ever left for a later one, but for STATE_PAUSED. */
enum sandbox_state {
    STATE_REQUESTED,
    STATE_PROVISIONING,
    STATE_READY,
    STATE_ACTIVE,
    STATE_PAUSED,
    STATE_EXPIRED,
    STATE_FAILED,
    STATE_DESTROYING,
    STATE_DESTROYED,
    STATE_COUNT
};

extern const char *const state_names[STATE_COUNT];

/* What is unset is NULL or 0. */
struct record {
    char id[SANDBOX_ID_SIZE];
    enum sandbox_state state;
    const char *name, *profile, *host, *actor, *tier, *provider, *workspace, *owner;
    const char *metadata;   /* the creator's JSON object */
    const char *details;    /* a JSON object of further fields for the report */
    const char *end_reason; /* "destroyed", "expired" or "failed" */
    const char *cause;      /* why it expired or failed */
    int64_t created_at_ms, expires_at_ms;
    int64_t ended_at_ms; /* once it has failed or been destroyed */
    bool staged;
    struct strings held; /* see record_keep_text */
};

void record_free(struct record *record);
/* Keeps a copy of `text`, which may be NULL, for as long as the record. */
const char *record_keep_text(struct record *record, const char *text);
/* Whether its keeper takes requests. */
bool record_reachable(const struct record *record);
/* Whether it mirrors a sandbox on another host, which alone can say that it has ended. */
bool record_is_remote(const struct record *record);
/* The details that tell a one-shot run's record from a long-lived sandbox's, and the same test in SQL. */
#define RECORD_DETAILS_OF_RUN "{\"one_shot\":true}"
#define RECORD_IS_RUN "coalesce(json_extract(details, '$.one_shot'), 0)"
bool record_is_run(const struct record *record);
/* A detail that is true while the keeper is cut off from its sandbox. It shows only as `reachable`. */
#define RECORD_UNREACHABLE "out_of_reach"
/* Says why a sandbox takes no more commands. */
int record_fail_gone(const struct record *record, cordon_error *error);
/* For a command that cannot be undone: refuses a `handle` that named the record only as a prefix of under 4 digits. */
int record_check_handle(const struct record *record, const char *handle, cordon_error *error);
json_t *record_json(const struct record *record);

/* How a sandbox ends. */
struct termination {
    enum sandbox_state state; /* STATE_EXPIRED, STATE_FAILED or STATE_DESTROYING */
    const char *actor, *cause;
};

/* The actor of what Cordon does unasked. */
#define RECORD_ACTOR_AUTOMATION "atm"
