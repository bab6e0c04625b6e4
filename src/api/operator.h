/* For the command's verbs that look after an installation: its hosts, the State Hub, VM images and the signing key.
 * Each report is the one that the verb prints with --json, and the caller's to release. */
#pragma once

#include "base/json.h"

/* Hosts. `names` are hosts' names or labels; with none, this host and all that are registered. */

json_t *operator_hosts(const struct strings *names, cordon_error *error);
/* Both add a line to `problems` for each host, engine or cluster that could not be looked at. */
json_t *operator_stale(const struct strings *names, uint64_t older_than_ms, struct strings *problems,
                       cordon_error *error);
json_t *operator_reap(const struct strings *names, bool apply, struct strings *problems, cordon_error *error);

enum { OPERATOR_SUMMARY_SIZE = 256 };

/* Runs the canary with `options` (a policy's mode, tier, provider and image), saves its report and queues it for the
 * hub. If either of those fails, `problems` gets a line. A NULL host is the one in CORDON_HOST, else this one. */
json_t *operator_canary(const char *host, const json_t *options, char summary[OPERATOR_SUMMARY_SIZE],
                        struct strings *problems, cordon_error *error);

/* The State Hub */

enum outbox_action { OUTBOX_SHOW, OUTBOX_FLUSH, OUTBOX_DROP };

/* Acts, and then reports the oldest `limit` messages that still wait. `sequence` is the one to drop, or 0 for all. */
json_t *operator_outbox(enum outbox_action action, int64_t sequence, int limit, cordon_error *error);
/* Posts what this installation offers, unless it is a dry run, and returns it. */
json_t *operator_register(bool dry_run, cordon_error *error);

/* Images of virtual machines */

/* At most one of `root`, `container`, `disk` and `packages` is set. */
struct image_order {
    const char *name; /* NULL for the default image, whose name the build then puts here */
    const char *root, *container, *disk;
    struct strings packages;
    const char *kernel, *modules; /* NULL to find them */
    uint64_t boot_timeout_ms;     /* 0 for the usual one */
};

int operator_build_image(struct image_order *order, cordon_error *error);
int operator_remove_image(const char *name, cordon_error *error);
json_t *operator_images(cordon_error *error);

/* The copy of the system's folders for a private root */

int operator_copy_root(const struct strings *left_out, cordon_error *error);
int operator_remove_root(cordon_error *error);

/* Receipts */

/* cordon_receipt_verify refuses a larger one. */
enum { OPERATOR_RECEIPT_MAX_BYTES = 32 << 20 };

/* {key_id, public_key} */
json_t *operator_key(cordon_error *error);
