/* The secrets of one sandbox: for each the real value, the placeholder that the command sees, and where it may go. */
#pragma once

#include "policy/secret_rule.h"

enum { SECRET_MAX_COUNT = 64, SECRET_MIN_BYTES = 4, SECRET_MAX_BYTES = 8192 };

struct secret {
    char name[SECRET_NAME_SIZE]; /* for messages and receipts */
    char *value, *placeholder;
    struct host_pattern host;
    bool plain_http; /* the server is spoken to without TLS */
};

/* Zeroed is empty. */
struct secret_list {
    struct secret *items;
    size_t count;
};

/* Lets `value` be sent to `host`, which has a port, and returns the placeholder, which the list owns and which is made
 * of letters, digits and hyphens. One value has one placeholder. It is replaced wherever it stands in a request's
 * header, and inside Basic credentials. The host has to be allowed separately. */
const char *secret_list_add(struct secret_list *list, const char *name, const char *value,
                            const struct host_pattern *host, bool plain_http, cordon_error *error);
void secret_list_free(struct secret_list *list);
