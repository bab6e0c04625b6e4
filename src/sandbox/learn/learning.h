/* `cordon learn`: one run in which a command can have more than its policy gives, and a record of what it took.
 *
 *   command ── listener ── guest ── socket ── file service ── the host's files
 *                            │                     │ "close the network"
 *                            └──── channel ────── gate ────── public hosts
 *
 * No more of the host is mounted than in any run. The guest sees each path before the call that names it, and asks for
 * what is missing. The file service, a thread of the keeper, judges each name and sends a copy of what may be shown,
 * which the guest puts into a private folder. So a write to one never reaches the host.
 *
 * The gate lets the command reach any public host, until it is first sent the contents of a file or a folder. Before
 * that happens the gate ends the connections, and from then on keeps to the hosts that the policy names.
 *
 *   places, host_files          what may be shown, with linked_settings
 *   file_uses, file_service     what the command did with it
 *   variables                   the same for the caller's variables
 *   folding, proposed_paths     the grants that follow
 *   report, policy_file         those and the rest, as YAML */
#pragma once

#include "network/host_learning.h"
#include "os/loop.h"
#include "sandbox/learn/file_service.h"

#include <pthread.h>

struct keeper;

enum learning_network {
    LEARNING_PUBLIC_HOSTS,
    LEARNING_NAMED_HOSTS, /* others are learnt from their refusals */
    LEARNING_NO_GATE,
    LEARNING_FULL_NETWORK, /* which cannot be closed, so that no contents are copied */
};

struct learning {
    struct plan *plan;     /* of the policy as it was given */
    cordon_policy *policy; /* to run the command under */
    enum learning_network network;
    struct file_service service;
    struct host_learning hosts;
    bool has_started;

    /* While a keeper has it. */
    struct keeper *keeper;
    struct watch first_question, closing;
    int closing_sockets[2]; /* the keeper's loop has the first, and the file service the second */
    pthread_t thread;
    bool has_thread;
};

/* Refuses a policy under which nothing can be learnt. Call learning_close either way. */
int learning_open(struct learning *learning, const cordon_policy *policy, const struct strings *argv,
                  cordon_error *error);
void learning_close(struct learning *learning);

/* For a keeper whose policy is a learning's, once its walls stand. */
int learning_attach(struct keeper *keeper, cordon_error *error);
/* For any keeper, as it ends. */
void learning_detach(struct keeper *keeper);
