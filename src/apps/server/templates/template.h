/* The templates that a tenant has built with E2B's builder. Each is one document of the tenant's store:
 *
 *     name, created_at, updated_at, build_count
 *     builds   oldest first: {id, status, tags (those asked for), created_at, updated_at, cpus, memory_mb, disk_mb},
 *              with a reason {message, step} once it has failed, or a snapshot and settings once it is ready
 *     tags     by name: {build, created_at}
 *     layers   the last build's results so far, by a hash of all that led to each: {snapshot, settings}
 *
 * Settings are what a snapshot does not hold: {env, user, cwd, start, ready}. A template's name is also its id. */
#pragma once

#include "api/tenant_store.h"

#define TEMPLATE_DEFAULT_TAG "default"

enum { TEMPLATE_NAME_SIZE = TENANT_NAME_MAX + 1 };

/* NAME or NAME:TAG, in lower case. The tag is empty if there was none. */
struct template_reference {
    char name[TEMPLATE_NAME_SIZE], tag[TEMPLATE_NAME_SIZE];
};

int template_parse_reference(const char *text, struct template_reference *reference, cordon_error *error);
int template_parse_tag(const char *text, char tag[TEMPLATE_NAME_SIZE], cordon_error *error);

/* One template, with all of the tenant's locked until it is closed. Zeroed is closed. */
struct template
{
    const struct tenant *tenant;
    int folder;
    char name[TEMPLATE_NAME_SIZE];
    json_t *document; /* NULL if there is no such template */
};

#define AUTO_TEMPLATE AUTO(template_close)

/* Call template_close either way. After CORDON_ERROR_NOT_FOUND the lock is held, so that the template can be made. */
int template_open(struct template *template, const struct tenant *tenant, const char *name, cordon_error *error);
void template_close(struct template *template);
int template_save(struct template *template, cordon_error *error);
/* All of the tenant's documents, by name. */
json_t *template_list(const struct tenant *tenant, cordon_error *error);

/* These are the document's, or NULL. A tag may also be a ready build's id; empty is the default one. */
json_t *template_build(const json_t *document, const char *id);
json_t *template_tagged_build(const json_t *document, const char *tag);
/* The ready build that NAME[:TAG] stands for, with the template's "name". CORDON_ERROR_NOT_FOUND, and `is_known`, where
 * the template is there and the tag is not. */
json_t *template_resolve(const struct tenant *tenant, const char *text, bool *is_known, cordon_error *error);

bool template_build_is(const json_t *build, const char *status);
int template_assign_tags(json_t *document, const json_t *tags, const char *build_id, cordon_error *error);
int template_set_status(json_t *build, const char *status, cordon_error *error);
int template_fail_build(json_t *build, const char *message, const char *step, cordon_error *error);
