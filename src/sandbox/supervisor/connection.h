/* Those who speak to the keeper. */
#pragma once

#include "sandbox/supervisor/output_reader.h"
#include "sandbox/supervisor/supervisor.h"

enum { MAX_CONNECTIONS = 2048 };

/* Input on its way to a detached command. */
struct feed {
    int fd;
    struct buffer bytes;
    struct watch watch;
};

enum purpose { PURPOSE_ANY, PURPOSE_FILES, PURPOSE_DESTROY, PURPOSE_TETHER };

struct connection {
    struct connection *next;
    struct resident *resident;
    struct channel *channel;
    int socket; /* the channel's */
    struct caller caller;
    enum purpose purpose;
    bool answering; /* a request is under way */
    uint32_t request_id;
    struct exec *starting, *dying; /* what the request waits for */
    struct feed feed;
    struct reader reader;
};

/* Takes the socket. */
struct connection *connection_open(struct resident *resident, int socket, cordon_error *error);
void connections_listen(struct resident *resident);

void connection_say(struct connection *connection, uint16_t type, const char *text);
/* Each ends the request. `answer` may be NULL. */
void connection_done(struct connection *connection, const char *answer);
void connection_fail(struct connection *connection, const cordon_error *cause);
/* Takes `report`, which is NULL if it could not be built. */
void connection_report(struct connection *connection, json_t *report);
