/* cordon-lookup NAME: one look-up through the host's own resolver, for the gate. See network/resolver.h. */
#include "base/scope.h"
#include "network/resolver.h"
#include "os/file.h"
#include "os/hardening.h"
#include "os/helper.h"

#include <netdb.h>
#include <string.h>

static void put_addresses(struct buffer *reply, const struct addrinfo *found)
{
    for (size_t count = 0; found && count < HOST_MAX_ADDRESSES; found = found->ai_next, count++) {
        union socket_address socket_address;
        struct endpoint endpoint;
        if (found->ai_addrlen > sizeof(socket_address))
            continue;
        memcpy(&socket_address, found->ai_addr, found->ai_addrlen);
        if (endpoint_from_socket(&socket_address, &endpoint))
            endpoint_put(reply, &endpoint);
    }
}

int lookup_main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    /* The deadline is kept here, so that it holds even if the keeper is killed. */
    alarm(RESOLVER_TIMEOUT_S);
    hardening_drop_privileges(HARDEN_ALL);
    hardening_filter_system_calls();
    AUTO(buffer_free) struct buffer reply = { 0 };
    struct addrinfo *found = NULL;
    int failure = getaddrinfo(argv[1], NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found);
    buffer_put_string(&reply, failure ? gai_strerror(failure) : "");
    if (!failure) {
        put_addresses(&reply, found);
        freeaddrinfo(found);
    }
    return reply.failed || write_all(STDOUT_FILENO, reply.data, reply.size) < 0;
}
