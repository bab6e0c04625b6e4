/* --ask: a connection of which no rule speaks waits here, with nothing looked up or dialled, while the user is asked.
 * There is no way to answer but a change of the rules, which no message of the guest's can make. */
#pragma once

#include "network/outbound.h"

enum {
    QUESTIONS_MAX_OPEN = 16,
    QUESTIONS_MAX_UNANSWERED = 256, /* after which no more are asked */
    QUESTION_WAIT_MS = 120 * 1000,  /* Linux gives a connect up after 127 s */
};

struct question {
    struct question *next; /* a later one */
    uint64_t number;       /* from 1 */
    int64_t asked_at_ms;   /* by the wall clock */
    /* On the first connection that raised it. Its `host` is what the user is asked about. */
    struct verdict verdict;
    /* The rest is questions.c's. */
    struct questions *all;
    const char *name;
    struct endpoint dialled;
    struct timer expiry;
};

/* The owner sets the first two members. */
struct questions {
    struct gate_connections *connections;
    struct outbound_routes *routes;
    struct question *first; /* the open ones */
    uint64_t last_number;
    struct strings unanswered; /* hosts that are not asked about again */
};

/* Sends a new outbound connection on its way, refuses it, or holds it. */
void questions_admit(struct questions *questions, struct gate_connection *connection);
/* After a change of the rules: drops the questions that it answers, and admits the held connections again. */
void questions_review(struct questions *questions);
/* Whether the host's refusal is reported from here, so that it need not be from elsewhere. */
bool questions_cover(const struct questions *questions, const char *host);
void questions_close(struct questions *questions);
