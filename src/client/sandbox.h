/* A handle on a long-lived sandbox. It holds no connection: each request makes its own. */
#pragma once

#include "protocol/keeper.h"
#include "store/state.h"

#include <limits.h>

enum { SANDBOX_PATIENCE_MS = 30 * 1000 };

struct cordon_sandbox {
    char id[SANDBOX_ID_SIZE];
    char host[64]; /* empty, unless it is known to be on another */
    const char *actor;
    uint64_t capacity; /* unless 0, it is not started where this many are live */
    /* Optional. They hear what the user should know, as it happens. */
    void (*notice)(const char *text);
    void (*copy_progress)(uint64_t done, uint64_t total);
    char state_path[PATH_MAX];
};

static inline void sandbox_release(cordon_sandbox **sandbox)
{
    cordon_sandbox_free(*sandbox);
}
#define AUTO_SANDBOX __attribute__((cleanup(sandbox_release)))

/* Gives the actor's name as static text. */
int sandbox_read_actor(const char *text, const char **actor, cordon_error *error);

/* record_check_handle, for one who has no record. */
int sandbox_check_handle(const char *id_or_name, cordon_error *error);

/* A handle with no id yet. */
cordon_sandbox *sandbox_new(cordon_error *error);
/* Gives such a handle a new sandbox, under a new id unless the caller has put one there. */
int sandbox_start(cordon_sandbox *sandbox, const cordon_policy *policy, const char *owner, const char *metadata,
                  cordon_error *error);

/* Sets "cwd" to a path that may be spelt as in a listing: see json_text. */
int command_set_listed_cwd(cordon_command *command, const char *path, cordon_error *error);

/* A fresh connection to the sandbox's keeper, which the caller owns. Every way to a keeper goes through here. If there
 * is none, the error says what became of the sandbox. */
int sandbox_connect(cordon_sandbox *sandbox, cordon_error *error);

/* Waits for the end of a request, for at most `timeout_ms` between signs of life. `answer` may be NULL. */
int sandbox_await(const cordon_sandbox *sandbox, int socket, int timeout_ms, char **answer, cordon_error *error);
/* Sends a request and awaits it. `body` may be NULL. */
int sandbox_converse(const cordon_sandbox *sandbox, int socket, uint16_t type, const struct buffer *body, char **answer,
                     cordon_error *error);
/* The same, on a connection of its own. */
int sandbox_ask(cordon_sandbox *sandbox, uint16_t type, const struct buffer *body, char **answer, cordon_error *error);
/* Returns a connection with which the sandbox ends, even if this process is killed. */
int sandbox_tether(cordon_sandbox *sandbox, cordon_error *error);
/* Waits a bounded time for a keeper that has said its last to end, so that no caller sees its process afterwards. */
void sandbox_await_exit(int socket);
