#include "sandbox/job/streams.h"

#include "base/scope.h"

/* How long a flush waits for a pipe that is locked by a process which the command left running. */
enum { STALL_TICK_MS = 1000, STALL_TICKS = 5 };

static size_t on_bytes(struct stream_relay *relay, const char *bytes, size_t size)
{
    struct streams *streams = relay->owner;
    streams->quiet_ticks = 0;
    if (relay->counted) {
        uint64_t room = streams->output_limit_bytes - streams->output_bytes;
        if (size > room) {
            size = (size_t)room;
            streams->over_limit(streams->owner);
        }
        streams->output_bytes += size;
    }
    if (relay == streams->errors)
        streams->error_bytes(streams->owner, bytes, size);
    if (relay->hashed)
        streams->hash(streams->owner, (int)(relay - streams->relays), bytes, size);
    return size;
}

static void check_flushed(struct streams *streams)
{
    for (size_t i = 0; i < streams->relay_count; i++)
        if (streams->relays[i].flushing)
            return;
    timer_stop(&streams->stall);
    if (streams->flushing) {
        streams->flushing = false;
        streams->flushed(streams->owner);
    }
}

static void on_relay_done(struct stream_relay *relay, int cause)
{
    struct streams *streams = relay->owner;
    if (cause && cause != EPIPE && cause != ECONNRESET && cause != EIO)
        streams->write_errno = cause;
    if (cause && relay == &streams->relays[RELAY_TERMINAL_OUTPUT])
        stream_relay_close(&streams->relays[RELAY_TERMINAL_INPUT]);
    check_flushed(streams);
}

struct stream_relay *streams_add_relay(struct streams *streams, bool output, int outer)
{
    static const struct stream_relay_listener listener = { .bytes = on_bytes, .done = on_relay_done };
    size_t index = streams->relay_count++;
    struct stream_relay *relay = &streams->relays[index];
    stream_relay_init(relay, streams->keeper, output, outer, &listener, streams);
    relay->hashed = streams->hash && index < RELAY_COUNT;
    relay->counted = output && streams->counted >> index & 1;
    relay->outer_is_shared = index == RELAY_TERMINAL_OUTPUT;
    return relay;
}

/* Gives up a flush that the command's side has stalled. The caller's side may take as long as it likes. */
static void on_stall_tick(void *owner)
{
    struct streams *streams = owner;
    for (size_t i = 0; i < streams->relay_count; i++)
        if (stream_relay_awaits_reader(&streams->relays[i]))
            streams->quiet_ticks = 0;
    if (streams->quiet_ticks++ < STALL_TICKS) {
        timer_start(streams->keeper->loop, &streams->stall, STALL_TICK_MS);
        return;
    }
    for (struct stream_relay *relay = streams->relays; relay < streams->relays + streams->relay_count; relay++) {
        if (relay->flushing && relay->output)
            streams->write_errno = EDEADLK;
        relay->flushing = false;
    }
    check_flushed(streams);
}

void streams_flush(struct streams *streams)
{
    streams->flushing = false; /* until every relay has been asked */
    for (struct stream_relay *relay = streams->relays; relay < streams->relays + streams->relay_count; relay++)
        stream_relay_flush(relay);
    streams->flushing = true;
    streams->quiet_ticks = 0;
    streams->stall.due = on_stall_tick;
    streams->stall.owner = streams;
    timer_start(streams->keeper->loop, &streams->stall, STALL_TICK_MS);
    check_flushed(streams);
}

void streams_leave(struct streams *streams, bool keep_reading)
{
    streams->flushing = false;
    timer_stop(&streams->stall);
    for (struct stream_relay *relay = streams->relays; relay < streams->relays + streams->relay_count; relay++) {
        relay->hashed = false; /* the receipt has been made */
        if (keep_reading && relay->output)
            stream_relay_keep_reading(relay, streams->detached);
        else
            stream_relay_close(relay);
    }
}

void streams_free(struct streams *streams)
{
    streams_leave(streams, false);
    for (size_t i = 0; i < streams->relay_count; i++)
        stream_relay_free(&streams->relays[i]);
    free(streams->relays);
}
