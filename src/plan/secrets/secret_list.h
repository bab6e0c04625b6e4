/* The secrets of one sandbox: for each the real value, the placeholder that the command sees, and where it may go. */
#pragma once

#include "policy/secret_rule.h"

enum { SECRET_MAX_COUNT = 64, SECRET_MIN_BYTES = 4, SECRET_MIN_CONCEALED_BYTES = 8, SECRET_MAX_BYTES = 8192 };
enum { HEADER_MAX_COUNT = 64, HEADER_MAX_BYTES = 2 * SECRET_MAX_BYTES };

struct secret {
    char name[SECRET_NAME_SIZE]; /* for messages and receipts */
    char *value, *placeholder;
    struct host_pattern host;
    bool plain_http; /* the server is spoken to without TLS */
};

/* A header that every request to a host gets, in place of any of that name. */
struct added_header {
    char *name, *value;
    struct host_pattern host;
};

/* Authorities that are believed for some servers alone, such as those that a tool's settings name for its registries.
 */
struct server_trust {
    struct strings servers; /* HOST:PORT */
    char *authorities;      /* as PEM */
};

enum { SERVER_TRUST_MAX_COUNT = 5 };

/* Zeroed is empty. */
struct secret_list {
    struct secret *items;
    size_t count;
    struct added_header *headers;
    size_t header_count;
    struct buffer believed;        /* authorities for their servers, as PEM, each file ending with a line break */
    bool replaces_system_file;     /* else they come beside the system's file of authorities */
    struct strings trusted_inside; /* files of authorities that programs inside go on trusting, by their paths there */
    struct server_trust server_trust[SERVER_TRUST_MAX_COUNT];
    size_t server_trust_count;
};

int secret_check_value(const char *name, const char *value, cordon_error *error);
/* Lets `value` be sent to `host`, which has a port, and returns the placeholder, which the list owns and which is made
 * of letters, digits and hyphens. One value has one placeholder. It is replaced wherever it stands in a request's
 * header, and inside Basic credentials. The host has to be allowed separately. */
const char *secret_list_add(struct secret_list *list, const char *name, const char *value,
                            const struct host_pattern *host, bool plain_http, cordon_error *error);
int secret_list_add_header(struct secret_list *list, const char *name, const char *value,
                           const struct host_pattern *host, cordon_error *error);
/* Whether any connection has to be opened. */
bool secret_list_is_used(const struct secret_list *list);
/* Replaces each value in an allocated text by its placeholder. A value under SECRET_MIN_CONCEALED_BYTES, which could
 * be any word, is replaced only where it is all of the text, or all after its first "=". Returns whether
 * there was one, or -1 when out of memory. */
int secret_list_conceal(const struct secret_list *list, char **text);
bool secret_list_conceal_all(const struct secret_list *list, struct strings *texts);
void secret_list_free(struct secret_list *list);
