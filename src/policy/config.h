/* The deployment config: the authority that no policy can loosen. */
#pragma once

#include "policy/cluster_config.h"
#include "policy/policy.h"
#include "policy/ssh_hosts.h"

/* Of all the steps that are kept so that they can be undone. */
struct undo_limits {
    uint64_t max_bytes, max_age_ms;
};

struct config {
    bool mode_stated;
    enum mode mode;
    enum tier min_tier;
    /* A path must lie within one root of every list, since each file may only narrow the one before. Links in the roots
     * are resolved. */
    struct strings *mount_roots;
    size_t mount_root_lists;
    bool allow_credentials, allow_credentials_stated;
    bool refuses_nested;
    uint64_t cpu_milliwatts;      /* per busy CPU, for energy estimates */
    char *container_image;        /* for a policy of that tier that names none, or NULL */
    char *hub;                    /* the State Hub's URL, or NULL */
    struct strings guarded_files; /* patterns, from the workspace, that add to the guard's table */
    struct strings files;         /* those that were read */
    struct strings warnings;
    struct undo_limits undo;
    struct host_table hosts;
    struct cluster_settings kubernetes;
};

/* Reads the system's file, the user's, CORDON_CONFIG's and CORDON_REQUIRE_SANDBOX. A file that exists but cannot be
 * read or parsed is an error. Call config_free either way. */
int config_load(struct config *config, cordon_error *error);
/* One step of config_load: lays a parsed file over those before it, which it can only tighten. */
int config_apply(struct config *config, const struct document *document, cordon_error *error);
void config_free(struct config *config);

/* `real_path` has its links resolved. */
bool config_allows_source(const struct config *config, const char *real_path);
