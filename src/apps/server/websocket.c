#include "apps/server/websocket.h"

#include "os/clock.h"
#include "os/pump.h"
#include "os/socket_options.h"
#include "os/thread.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

enum { STACK_BYTES = 256 << 10, CHECK_MS = 15000, LAST_WORDS_MS = 2000 };

struct direction {
    struct pump pump;
    uint64_t written, moved_ms; /* as of the last check */
};

struct websocket {
    struct websocket *next;
    struct MHD_UpgradeResponseHandle *handle;
    int client, server;
    struct tenant tenant;
    uint64_t idle_ms;
    struct loop loop;
    struct direction inward, outward;
    struct timer check, last_words;
    bool done;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t one_ended = PTHREAD_COND_INITIALIZER;
static struct websocket *running;
static bool stopping;

static bool is_stalled(struct direction *direction, uint64_t idle_ms)
{
    size_t held = pump_held_bytes(&direction->pump);
    uint64_t written = direction->pump.bytes_read - held;
    if (!held || written != direction->written)
        direction->moved_ms = clock_now_ms();
    direction->written = written;
    return clock_now_ms() - direction->moved_ms >= idle_ms;
}

static void on_check(void *owner)
{
    struct websocket *websocket = owner;
    websocket->done |= is_stalled(&websocket->inward, websocket->idle_ms) ||
                       is_stalled(&websocket->outward, websocket->idle_ms) || tenant_is_revoked(&websocket->tenant);
    timer_start(&websocket->loop, &websocket->check, websocket->idle_ms < CHECK_MS ? websocket->idle_ms : CHECK_MS);
}

/* The server's closing frame may still be on its way. */
static void on_inward_done(void *owner, int cause)
{
    struct websocket *websocket = owner;
    (void)cause;
    shutdown(websocket->server, SHUT_WR);
    timer_start(&websocket->loop, &websocket->last_words, LAST_WORDS_MS);
}

static void on_outward_done(void *owner, int cause)
{
    (void)cause;
    ((struct websocket *)owner)->done = true;
}

static void release(struct websocket *websocket)
{
    pump_stop(&websocket->inward.pump);
    pump_stop(&websocket->outward.pump);
    timer_stop(&websocket->check);
    timer_stop(&websocket->last_words);
    loop_free(&websocket->loop);
    tenant_free(&websocket->tenant);
    close(websocket->server);
    mhd.upgrade_action(websocket->handle, MHD_UPGRADE_ACTION_CLOSE);
    free(websocket);
}

static void *relay(void *owner)
{
    struct websocket *websocket = owner;
    on_check(websocket);
    while (!websocket->done && loop_turn(&websocket->loop, NULL) == 0)
        continue;
    pthread_mutex_lock(&lock);
    struct websocket **link = &running;
    while (*link != websocket)
        link = &(*link)->next;
    *link = websocket->next;
    release(websocket);
    pthread_cond_broadcast(&one_ended);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static bool start_direction(struct websocket *websocket, struct direction *direction, int from, int to,
                            struct cursor first)
{
    direction->pump.owner = websocket;
    direction->moved_ms = clock_now_ms();
    pump_start(&direction->pump, &websocket->loop, from, to);
    return !first.left || pump_insert(&direction->pump, (const char *)first.at, first.left);
}

void websocket_start(const struct websocket_ends *ends, struct tenant *tenant, uint64_t idle_ms)
{
    pthread_t thread;
    struct websocket *websocket = malloc(sizeof(*websocket));
    if (!websocket) {
        close(ends->server);
        mhd.upgrade_action(ends->handle, MHD_UPGRADE_ACTION_CLOSE);
        return;
    }
    *websocket = (struct websocket){
        .handle = ends->handle,
        .client = ends->client,
        .server = ends->server,
        .tenant = *tenant,
        .idle_ms = idle_ms,
        .inward.pump.done = on_inward_done,
        .outward.pump.done = on_outward_done,
        .check = { .due = on_check, .owner = websocket },
        .last_words = { .due = loop_set_flag, .owner = &websocket->done },
    };
    *tenant = (struct tenant){ 0 };
    (void)socket_set_option(ends->client, IPPROTO_TCP, TCP_NODELAY, 1);
    bool is_ready = start_direction(websocket, &websocket->inward, ends->client, ends->server, ends->from_client) &&
                    start_direction(websocket, &websocket->outward, ends->server, ends->client, ends->from_server);
    pthread_mutex_lock(&lock);
    if (is_ready && !stopping && thread_start(&thread, STACK_BYTES, relay, websocket, NULL) == 0) {
        pthread_detach(thread);
        websocket->next = running;
        running = websocket;
    } else {
        release(websocket);
    }
    pthread_mutex_unlock(&lock);
}

void websocket_stop_all(void)
{
    pthread_mutex_lock(&lock);
    stopping = true;
    for (const struct websocket *websocket = running; websocket; websocket = websocket->next) {
        shutdown(websocket->client, SHUT_RDWR);
        shutdown(websocket->server, SHUT_RDWR);
    }
    while (running)
        pthread_cond_wait(&one_ended, &lock);
    pthread_mutex_unlock(&lock);
}
