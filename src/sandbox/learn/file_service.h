/* Answers the guest's questions about the host's files (see protocol/learn.h). It blocks, and so has a thread. */
#pragma once

#include "sandbox/learn/file_uses.h"
#include "sandbox/learn/variables.h"

enum { FILE_SERVICE_MAX_BYTES = 1 << 30 };

struct file_service {
    int socket;
    /* Asked once, before the first contents are sent. Returns whether no host that the policy does not name can be
     * reached any longer. */
    bool (*close_network)(void *owner);
    void *owner;
    const struct host_file *first_read; /* what closed it, or NULL */
    bool may_copy;
    uint64_t copied_bytes;
    struct file_uses uses;
    struct learnt_variables variables;
};

/* Returns when the guest has gone, or has broken the protocol. */
void file_service_run(struct file_service *service);
