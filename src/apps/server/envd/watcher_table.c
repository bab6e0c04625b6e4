#include "apps/server/envd/watcher_table.h"

#include "apps/server/core/envd_ending.h"
#include "os/clock.h"
#include "os/socket.h"
#include "os/wait.h"

#include <poll.h>
#include <pthread.h>

enum { MAX_IN_SANDBOX = 32, IDLE_MS = 60 * 60 * 1000, SWEEP_US = 1000 * 1000 };

struct watcher {
    struct watcher *next;
    char id[WATCHER_ID_SIZE], sandbox_id[TARGET_ID_DIGITS + 1];
    cordon_file *file;
    uint64_t polled_ms;
    unsigned holders; /* the table, and each poll under way */
    pthread_mutex_t polling;
};

/* The lock guards the list, and all of a watcher but its file. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct watcher *watchers;
static bool is_swept;

static void release(struct watcher *watcher)
{
    if (--watcher->holders)
        return;
    cordon_file_free(watcher->file);
    pthread_mutex_destroy(&watcher->polling);
    free(watcher);
}

static void unlist(struct watcher **place)
{
    struct watcher *watcher = *place;
    *place = watcher->next;
    release(watcher);
}

static bool is_over(const struct watcher *watcher)
{
    struct pollfd polled = { cordon_file_fd(watcher->file), socket_peer_closed, 0 };
    return clock_now_ms() - watcher->polled_ms > IDLE_MS || poll(&polled, 1, 0) > 0;
}

/* Runs for as long as there are any. */
static void *sweep(void *unused)
{
    for (bool goes_on = true; goes_on;) {
        wait_us(SWEEP_US);
        pthread_mutex_lock(&lock);
        for (struct watcher **place = &watchers; *place;)
            if (is_over(*place))
                unlist(place);
            else
                place = &(*place)->next;
        goes_on = is_swept = watchers != NULL;
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

static int make_room(struct request *request)
{
    struct watcher **stalest = NULL;
    uint64_t total = 0;
    unsigned own = 0;
    pthread_t thread;
    for (struct watcher **place = &watchers; *place; place = &(*place)->next, total++) {
        if (!text_equal((*place)->sandbox_id, cordon_sandbox_id(request->sandbox)))
            continue;
        own++;
        if (!stalest || (*place)->polled_ms <= (*stalest)->polled_ms)
            stalest = place;
    }
    if (own >= MAX_IN_SANDBOX)
        unlist(stalest);
    else if (total >= request->settings->max_connections)
        return refuse(request, MHD_HTTP_TOO_MANY_REQUESTS,
                      "the server has as many watchers as --max-connections allows");
    if (!is_swept && (errno = pthread_create(&thread, NULL, sweep, NULL)))
        return fail_errno(&request->error, "start a thread for watchers");
    if (!is_swept)
        pthread_detach(thread);
    is_swept = true;
    return 0;
}

int watcher_table_add(struct request *request, char id[WATCHER_ID_SIZE])
{
    AUTO_FREE struct watcher *watcher = calloc(1, sizeof(*watcher));
    int status = watcher ? text_random(id, WATCHER_ID_SIZE, &request->error) : fail_memory(&request->error);
    if (status < 0)
        return status;
    pthread_mutex_lock(&lock);
    if ((status = make_room(request)) == 0) {
        *watcher = (struct watcher){ watchers, .file = take_pointer(&request->file), clock_now_ms(), .holders = 1 };
        text_print(watcher->id, sizeof(watcher->id), "%s", id);
        text_print(watcher->sandbox_id, sizeof(watcher->sandbox_id), "%s", cordon_sandbox_id(request->sandbox));
        pthread_mutex_init(&watcher->polling, NULL);
        watchers = take_pointer(&watcher);
    }
    pthread_mutex_unlock(&lock);
    return status;
}

/* Its place in the list, or else the list's end. */
static struct watcher **find(const struct request *request, const char *id)
{
    struct watcher **place = &watchers;
    while (*place &&
           !(text_equal((*place)->id, id) && text_equal((*place)->sandbox_id, cordon_sandbox_id(request->sandbox))))
        place = &(*place)->next;
    return place;
}

static int fail_missing(struct request *request)
{
    if (envd_ending_check(request) < 0)
        return request_failed(request);
    return fail(&request->error, CORDON_ERROR_NOT_FOUND,
                "there is no such watcher: it was stopped, failed, was not polled for an hour, made way for %d others, "
                "or the server was restarted",
                MAX_IN_SANDBOX);
}

char *watcher_table_poll(struct request *request, const char *id)
{
    pthread_mutex_lock(&lock);
    struct watcher *watcher = *find(request, id);
    if (watcher) {
        watcher->holders++;
        watcher->polled_ms = clock_now_ms();
    }
    pthread_mutex_unlock(&lock);
    if (!watcher) {
        fail_missing(request);
        return NULL;
    }
    pthread_mutex_lock(&watcher->polling);
    char *events = cordon_file_events(watcher->file, &request->error);
    pthread_mutex_unlock(&watcher->polling);
    pthread_mutex_lock(&lock);
    if (!events && *find(request, id))
        unlist(find(request, id));
    release(watcher);
    pthread_mutex_unlock(&lock);
    return events;
}

int watcher_table_remove(struct request *request, const char *id)
{
    pthread_mutex_lock(&lock);
    struct watcher **place = find(request, id);
    bool found = *place;
    if (found)
        unlist(place);
    pthread_mutex_unlock(&lock);
    return found ? 0 : fail_missing(request);
}
