/* The hosts that the deployment config registers under `hosts:`. */
#pragma once

#include "policy/document.h"

#define HOST_LOCAL "local"

enum { HOSTS_MAX = 256, HOST_NAME_MAX_BYTES = 63, HOST_MAX_LABELS = 64, HOST_DEFAULT_TIMEOUT_MS = 15 * 1000 };

/* Texts that are not stated are NULL. */
struct host {
    char *name;
    char *ssh;             /* [USER@]NAME or ssh://[USER@]NAME[:PORT] */
    char *ssh_config;      /* a file that ssh reads in place of ~/.ssh/config */
    struct strings labels; /* each a word, or KEY=VALUE */
    uint64_t capacity;     /* live sandboxes; 0 for no limit */
    bool production;
    struct strings cert_command; /* one item is a line for the shell; more are an argument vector */
    char *cordon;                /* the program on the host; a relative path starts from the home there */
    char *work_dir;              /* where the host keeps copies of workspaces */
    uint64_t timeout_ms;         /* how long the host may be silent */
};

/* In the order of the files. */
struct host_table {
    struct host *items;
    size_t count;
};

/* Lays one file's `hosts:` over the table, key by key. No file undoes `production`, which also spreads to every other
 * name with the same `ssh`. */
int host_table_apply(struct host_table *table, const struct document *document, const struct node *node,
                     cordon_error *error);
void host_table_free(struct host_table *table);

bool host_is_local(const char *name);
/* NULL if there is none. Letter case does not matter. */
const struct host *host_table_lookup(const struct host_table *table, const char *name);
/* A host that may be used: CORDON_ERROR_INVALID if it is unknown, CORDON_ERROR_REFUSED if it is for production. */
const struct host *host_table_find(const struct host_table *table, const char *name, cordon_error *error);

/* The NAME of `ssh`, as ssh matches it against `Host` lines. */
enum { HOST_TARGET_SIZE = 256 };
void host_alias(const struct host *host, char out[HOST_TARGET_SIZE]);
