/* A handle on a long-lived sandbox. Each request has a connection to itself. */
#pragma once

#include "base/error.h"
#include "os/accounts.h"
#include "store/sandbox_id.h"

#include <limits.h>
#include <sys/types.h>

struct cordon_sandbox {
    char id[SANDBOX_ID_SIZE];
    char host[64]; /* empty, unless it is known to be on another */
    const char *actor;
    char user[ACCOUNT_NAME_SIZE]; /* of its file operations; empty for the default one */
    unsigned user_flags;
    uint64_t capacity;  /* unless 0, it is not started where this many are live */
    _Atomic int tether; /* the connection with which a tied sandbox ends, or -1 */
    _Atomic int spare;  /* an idle connection for the next exec, or -1 */
    pid_t process;      /* the only one that may use it: a child of fork has a copy */
    /* Optional. They are called with what the user should know, as it happens. */
    void (*notice)(const char *text);
    void (*copy_progress)(uint64_t done, uint64_t total);
    char state_path[PATH_MAX];
};

static inline void sandbox_release(cordon_sandbox **sandbox)
{
    cordon_sandbox_free(*sandbox);
}
#define AUTO_SANDBOX __attribute__((cleanup(sandbox_release)))

/* A handle with no id yet. */
cordon_sandbox *sandbox_new(cordon_error *error);
/* Calls the handle's `notice`, if it has one. It takes `void *` so that it can be a callback. */
void sandbox_notify(void *sandbox, const char *text);

/* Gives the actor's name as static text. */
int sandbox_read_actor(const char *text, const char **actor, cordon_error *error);
