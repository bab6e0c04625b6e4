#include "network/refusals.h"

#include "base/scope.h"

enum { MAX_PACKETS_AT_ONCE = 1024 };

void refusals_catch_up(struct refusals *refusals)
{
    struct segment reset;
    for (size_t i = 0; i < SEGMENT_FAMILIES; i++) {
        const struct watch *watch = &refusals->watches[i];
        for (int count = 0; watch->loop && count < MAX_PACKETS_AT_ONCE && segment_read(watch->fd, &reset); count++)
            if (reset.from.port)
                refusals->refused(refusals->owner, &reset.from);
    }
}

static void on_packet(void *owner, short revents)
{
    (void)revents;
    refusals_catch_up(owner);
}

void refusals_watch(struct refusals *refusals, struct loop *loop, const int sockets[SEGMENT_FAMILIES])
{
    for (size_t i = 0; i < SEGMENT_FAMILIES; i++) {
        refusals->watches[i] = (struct watch){ .ready = on_packet, .owner = refusals };
        if (sockets[i] >= 0)
            watch_set(loop, &refusals->watches[i], sockets[i], POLLIN);
    }
}

void refusals_close(struct refusals *refusals)
{
    for (size_t i = 0; i < SEGMENT_FAMILIES; i++) {
        if (refusals->watches[i].loop)
            close(refusals->watches[i].fd);
        watch_stop(&refusals->watches[i]);
    }
}
