#include "client/sandbox.h"

#include "base/scope.h"
#include "os/places.h"
#include "policy/policy.h"

#include <stdatomic.h>
#include <strings.h>

cordon_sandbox *sandbox_new(cordon_error *error)
{
    AUTO_SANDBOX cordon_sandbox *sandbox = calloc(1, sizeof(*sandbox));
    if (!sandbox) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    sandbox->actor = actor_name(ACTOR_ADM);
    sandbox->tether = -1;
    sandbox->spare = -1;
    sandbox->process = getpid();
    return place_state(sandbox->state_path, error) < 0 ? NULL : take_pointer(&sandbox);
}

void cordon_sandbox_release(cordon_sandbox *sandbox)
{
    int tether = atomic_exchange(&sandbox->tether, -1);
    int spare = atomic_exchange(&sandbox->spare, -1);
    close_fd(&tether);
    close_fd(&spare);
}

void cordon_sandbox_free(cordon_sandbox *sandbox)
{
    if (sandbox)
        cordon_sandbox_release(sandbox);
    free(sandbox);
}

const char *cordon_sandbox_host(const cordon_sandbox *sandbox)
{
    return sandbox->host[0] ? sandbox->host : NULL;
}

const char *cordon_sandbox_id(const cordon_sandbox *sandbox)
{
    return sandbox->id;
}

int sandbox_read_actor(const char *text, const char **actor, cordon_error *error)
{
    for (enum actor known = ACTOR_ADM; known <= ACTOR_ATM; known++)
        if (strcasecmp(text, actor_name(known)) == 0) {
            *actor = actor_name(known);
            return 0;
        }
    return fail(error, CORDON_ERROR_INVALID, "'%.40s' is not an actor: use adm, agt or atm", text);
}

int cordon_sandbox_set_actor(cordon_sandbox *sandbox, const char *actor, cordon_error *error)
{
    return sandbox_read_actor(actor ? actor : "", &sandbox->actor, error);
}

void sandbox_notify(void *sandbox, const char *text)
{
    if (((cordon_sandbox *)sandbox)->notice)
        ((cordon_sandbox *)sandbox)->notice(text);
}
