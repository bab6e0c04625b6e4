#include "network/refusals.h"

#include "base/scope.h"

enum { MAX_PACKETS_AT_ONCE = 1024 };

void refusals_catch_up(struct refusals *refusals)
{
    struct tcp_segment reset;
    for (size_t i = 0; i < TCP_FAMILY_COUNT; i++) {
        const struct watch *watch = &refusals->watches[i];
        for (int count = 0; watch->loop && count < MAX_PACKETS_AT_ONCE && tcp_segments_read(watch->fd, &reset); count++)
            if (reset.from.port)
                refusals->refused(refusals->owner, &reset.from);
    }
}

static void on_packet(void *owner, short revents)
{
    (void)revents;
    refusals_catch_up(owner);
}

void refusals_watch(struct refusals *refusals, struct loop *loop, const int sockets[TCP_FAMILY_COUNT])
{
    for (size_t i = 0; i < TCP_FAMILY_COUNT; i++) {
        refusals->watches[i] = (struct watch){ .ready = on_packet, .owner = refusals };
        if (sockets[i] >= 0)
            watch_set(loop, &refusals->watches[i], sockets[i], POLLIN);
    }
}

void refusals_close(struct refusals *refusals)
{
    for (size_t i = 0; i < TCP_FAMILY_COUNT; i++) {
        if (refusals->watches[i].loop)
            close(refusals->watches[i].fd);
        watch_stop(&refusals->watches[i]);
    }
}
