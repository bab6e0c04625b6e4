/* What a provider asks of its machine's init, besides files. These hold up the keeper's loop, so a machine that is slow
 * to answer is not waited for long, and its answers are read before the next one. */
#pragma once

#include "os/usage.h"
#include "plan/plan.h"
#include "protocol/file_api.h"

struct init_link {
    struct files_link *service;
    unsigned unanswered;
    bool is_thawing;    /* so that an answer is due which is not late */
    struct usage usage; /* as last told */
};

int init_requests_configure(struct init_link *link, const struct plan *plan, const struct limits *limits,
                            cordon_error *error);
/* Brings `usage` up to date, unless the machine has yet to answer an earlier request. */
void init_requests_usage(struct init_link *link);
/* After a failure the sandbox goes on, as soon as the machine does. */
int init_requests_freeze(struct init_link *link, cordon_error *error);
/* Does not wait. */
int init_requests_thaw(struct init_link *link, cordon_error *error);
/* Waits for every answer that is due. */
int init_requests_catch_up(struct init_link *link, cordon_error *error);
