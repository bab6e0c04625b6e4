/* The fields of a policy: one for each row of the option table, and where each value came from. */
#pragma once

#include "base/list.h"
#include "os/limits.h"

#include <stdint.h>

/* Strictest first, so that zero is closed. */
enum mode { MODE_STRICT, MODE_STANDARD, MODE_PERMISSIVE, MODE_DISABLED };
enum tier { TIER_NONE, TIER_BASIC, TIER_PROCESS, TIER_CONTAINER, TIER_VM };
enum net { NET_NONE, NET_FULL };
enum stage_method { STAGE_AUTO, STAGE_OVERLAY, STAGE_COPY };
enum actor { ACTOR_ADM, ACTOR_AGT, ACTOR_ATM };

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
/* See network_filter.h. Zeroed takes nothing away. */
struct network_filter {
    bool is_offline; /* everything is denied */
    struct strings denied, excepted;
};

struct cordon_policy {
    struct provenance provenance[POLICY_MAX_OPTIONS]; /* by row of the option table; see policy_states */

    char *from; /* a snapshot's id or name */

    enum mode mode;
    enum tier tier;
    char *provider, *image;
    char *compose, *service; /* each may be "$CORDON_INPUT_NAME", for that input of the profile's */
    enum net build_net;

    char *workspace, *cwd, *home;
    char *keep_home;
    bool empty_workspace, private_root, best_effort_root, caches;
    struct strings settings;
    struct strings read, write, deny, protect, unprotect;
    struct strings mount; /* each SOURCE:TARGET:ro or :rw; the target is absolute and clean, and has no colon */
    bool stage;
    enum stage_method stage_method;

    struct strings env;     /* NAME=VALUE, or a NAME or pattern for the caller's values when the plan is made */
    struct strings keep_fd; /* numbers of the caller's descriptors that a one-shot command gets too */
    struct strings allow_command, device;
    bool nested;

    enum net net;
    struct strings allow_host, deny_host, resolve, host_port, publish;
    bool ask;

    struct strings secret; /* see policy/secret_rule.h */
    struct strings allow_registry, socket;
    bool ssh_agent;

    struct limits limits;
    bool best_effort_limits;

    char *result, *receipt, *label, *name;

    uint64_t ttl_ms;
    bool auto_pause;
    enum actor actor;
    char *on;
    struct strings input;

    /* A server's tenant's own (api/tenant_grants.h). They reach the keeper, and are never shown or stored. */
    struct strings volumes;                /* pairs of a folder in the state folder, and its path inside */
    uint64_t volume_bytes;                 /* for all of them together */
    struct strings headers, given_secrets; /* triples of a host, a name and a value */

    struct network_filter filter; /* a server's tenant's too, but stored */

    char *profile_name;          /* NAME@VERSION */
    struct profile *profile;     /* its policy keys are already merged in; NULL for none */
    struct strings files;        /* absolute paths of the policy and profile files that were read */
    struct strings origins;      /* pairs of a restriction from one of those, and its FILE:LINE */
    bool tied;                   /* see cordon_policy_tie; it crosses no wire */
    struct learning *learning;   /* borrowed, for `cordon learn`; it crosses no wire */
    bool has_snapshots_settings; /* they are not to be read from `from` again */
    bool on_copies;              /* what is writable is a copy for a caller on another host, who commits its changes */
};
