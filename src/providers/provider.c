#include "providers/provider.h"

#include <sys/socket.h>

int provider_open_channel(struct instance *instance, cordon_error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "make a channel");
    instance->guest.channel = ends[0];
    return ends[1];
}
