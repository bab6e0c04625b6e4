/* The deployment config's `kubernetes` key: where sandboxes' pods go, and what they are made with. */
#pragma once

#include "policy/document.h"

/* Zeroed is "nothing stated". */
struct cluster_settings {
    char *guest_image, *context, *namespace, *runtime_class, *image_pull_secret;
    uint64_t run_as_user, disk_bytes;
    uint64_t schedule_timeout_ms, start_timeout_ms, reconnect_timeout_ms, max_lifetime_ms;
};

/* Lays one file's mapping over the earlier ones'. A runtime class is a wall, so the first that is stated stays. */
int cluster_settings_read(struct cluster_settings *settings, const struct document *document, const struct node *node,
                          struct strings *warnings, cordon_error *error);
/* A copy with the defaults filled in, which shares the texts. */
struct cluster_settings cluster_settings_complete(const struct cluster_settings *settings);
void cluster_settings_free(struct cluster_settings *settings);

/* Whether Kubernetes takes it as a namespace's or, with `dotted`, any object's name. */
bool cluster_name_is_valid(const char *name, bool dotted);
