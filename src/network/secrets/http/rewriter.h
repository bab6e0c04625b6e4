/* The HTTP of one connection to a secret's host, as a function of bytes: requests get the real values, and responses
 * lose them. It does no input or output.
 *
 * A request is passed on only when the one before it has been answered. So one with a secret can never be taken for
 * the data of a WebSocket that the server has just agreed to. */
#pragma once

#include "network/secrets/http/response.h"
#include "network/secrets/http/websocket.h"

enum { REWRITER_FAULT_SIZE = 512 };

/* It must not be moved once it is open. */
struct rewriter {
    struct buffer to_server, to_client; /* the caller takes these away */
    struct buffer unread;               /* the client's bytes that wait for an answer; give no more meanwhile */
    bool is_done;                       /* send what there is, and close */
    bool is_cut_short;                  /* and let the client know that something is missing */
    char fault[REWRITER_FAULT_SIZE];    /* for the user; or "" */
    struct redactor redactor;
    /* The rest is its own. */
    const struct http_origin *origin;
    struct http_reader requests, responses;
    struct http_request request;
    struct http_response response;
    struct websocket websocket;
    bool is_response_due, has_response_begun, is_websocket, is_paused;
};

void rewriter_open(struct rewriter *rewriter, const struct http_origin *origin);
void rewriter_close(struct rewriter *rewriter);

void rewriter_from_client(struct rewriter *rewriter, const char *bytes, size_t size);
/* How many of the server's bytes to give next, of `most`: they may unpack to a thousand times their size. */
size_t rewriter_server_step(const struct rewriter *rewriter, size_t most);
void rewriter_from_server(struct rewriter *rewriter, const char *bytes, size_t size);
/* Whether bytes are held that may go out if the server is silent for a moment, and the news that it was. */
bool rewriter_awaits_pause(const struct rewriter *rewriter);
void rewriter_server_paused(struct rewriter *rewriter);
/* `is_orderly` if it was the server that ended the connection, and not a failure. */
void rewriter_server_closed(struct rewriter *rewriter, bool is_orderly);
