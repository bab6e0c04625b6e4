/* A request that waits for its answer, and all that is sent to the client. Every function that answers a request also
 * frees it. */
#pragma once

#include "apps/mcp/rpc.h"
#include "apps/mcp/session.h"

/* The answers to one batch, which are sent together once the last is there. */
struct batch;

struct request {
    struct request *next;
    struct mcp_session *session;
    struct batch *batch;
    const struct revision *revision;
    char *id, *progress_token; /* as in struct rpc */
    uint64_t progress;
    bool had_lone_surrogate;

    /* Set by a tool that answers later. It must forget the request, which gets no answer. */
    void (*cancelled)(void *owner, bool timed_out);
    void *owner;
};

struct batch *batch_open(struct mcp_session *session);
/* No more requests will be added. */
void batch_close(struct batch *batch);

/* Takes the id and the token from `rpc`. `batch` may be NULL. Without memory, this ends the session. */
struct request *request_open(struct mcp_session *session, struct rpc *rpc, struct batch *batch);
/* Cancels the requests with that id, or with NULL all of them. */
void request_cancel(struct mcp_session *session, const json_t *id, bool timed_out);

/* These take `result` and `data`. The latter may be NULL. */
void request_respond(struct request *request, json_t *result);
void request_refuse(struct request *request, int code, const char *message, json_t *data);

/* These answer a tool call, whose failure is a result too. They take `block` and `text`. */
void request_answer_block(struct request *request, json_t *block, bool failed);
void request_answer(struct request *request, struct buffer *text, bool failed);
void request_answer_error(struct request *request, const cordon_error *error);

/* For a request that has a token. */
void request_send_progress(struct request *request, const struct buffer *message);
/* Acknowledges a subscription, and ends it: nothing here changes that a client can subscribe to. */
void request_end_subscription(struct request *request);

json_t *request_server_info(void);
