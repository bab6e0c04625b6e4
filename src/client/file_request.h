/* One operation of the file API, on a connection of its own to the process that does it inside the sandbox. */
#pragma once

#include "base/scope.h"
#include "client/sandbox.h"
#include "protocol/file_api.h"

struct cordon_file {
    uint16_t type; /* of the request */
    struct files_link link;
    int keeper; /* held to the end, because a remote sandbox's streams last only as long as its connection */
    struct cursor unread;
    bool ended;
    char *info;
};

static inline void file_release(cordon_file **file)
{
    cordon_file_free(*file);
}
#define AUTO_FILE AUTO(file_release) cordon_file

/* Each of these sets `*file`, which is to be freed also after a failure. */

/* Sends the request. Its paths may be spelt as in a listing: see json_text. */
int file_request_send(cordon_sandbox *sandbox, struct files_request request, cordon_file **out, cordon_error *error);
/* The same, for paths that are already decoded. */
int file_request_send_raw(cordon_sandbox *sandbox, struct files_request request, cordon_file **out,
                          cordon_error *error);
/* Sends the request, and waits for a first message of the type `expected`. */
int file_request_call(cordon_sandbox *sandbox, struct files_request request, uint16_t expected, cordon_file **file,
                      cordon_error *error);
