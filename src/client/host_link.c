#include "client/host_link.h"

#include "os/helper.h"

#include <sys/socket.h>

int host_link_open(const char *host, const char *id, cordon_error *error)
{
    const char *const arguments[] = { host, id ? id : "", NULL };
    const struct helper link = { .job = "cordon-link", .arguments = arguments, .detaches = true };
    return helper_connect(&link, SOCK_STREAM, NULL, error);
}
