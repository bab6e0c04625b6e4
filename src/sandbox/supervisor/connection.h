/* One client's connection to the supervisor, and the replies to its requests. listener.h opens and closes it, and
 * requests.h serves what it asks. */
#pragma once

#include "protocol/keeper.h"
#include "sandbox/caller_connection.h"
#include "sandbox/core/allow_list.h"
#include "sandbox/core/port_connections.h"

struct exec;
struct supervisor;

/* See input_feed.h. */
struct input_feed {
    int fd;
    struct buffer bytes;
    struct watch watch;
};

/* See output_reader.h. Zeroed is stopped. */
struct output_reader {
    struct exec *exec;
    const struct output_buffer *buffer;
    uint64_t position;
    uint64_t end; /* UINT64_MAX while it follows a command that runs */
    bool lossless;
};

/* See deferral.h. Zeroed is none. */
struct deferred_request {
    struct message message;
    struct buffer body;
    struct timer replay;
    int (*handle)(void *connection, struct message *message, cordon_error *error); /* NULL if there is none */
};

enum connection_purpose {
    PURPOSE_ANY,
    PURPOSE_FILES,
    PURPOSE_DESTROY,
    PURPOSE_TETHER,
    PURPOSE_PAUSE,
    PURPOSE_RESTART,
    PURPOSE_SAMPLES
};

struct connection {
    struct connection *next;
    struct supervisor *supervisor;
    struct channel *channel;
    int socket; /* the channel's */
    struct caller caller;
    enum connection_purpose purpose;
    bool answering; /* a request is under way */
    uint32_t request_id;
    struct exec *starting, *dying; /* what the request waits for */
    struct input_feed feed;
    struct output_reader reader;
    struct allow_list_request change;
    struct snapshot_request *snapshot; /* see snapshot_requests.h; or NULL */
    struct deferred_request deferred;
    struct port_request port;
};

void connection_send_text(struct connection *connection, uint16_t type, const char *text);
/* Each of these ends the request. `answer` may be NULL. */
void connection_done(struct connection *connection, const char *answer);
void connection_fail(struct connection *connection, const cordon_error *cause);
/* Takes `report`, which is NULL if it could not be built. */
void connection_report(struct connection *connection, json_t *report);
