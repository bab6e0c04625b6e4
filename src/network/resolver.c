#include "network/resolver.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/helper.h"
#include "os/program.h"
#include "os/wait.h"

#include <fcntl.h>
#include <signal.h>

enum { REPLY_MAX_BYTES = 1024, FAILURE_SIZE = 256 };

struct resolver_entry {
    struct resolver_entry *next;
    struct resolver *resolver;
    char name[HOST_NAME_SIZE];
    struct resolver_query *queries;

    bool queued;
    pid_t pid; /* while it runs */
    int reply_fd;
    struct watch reply;

    struct addresses addresses;
    char failure[FAILURE_SIZE];
    uint64_t fresh_until_ms;
    struct timer answer_timer;
};

static void answer_queries(void *owner)
{
    struct resolver_entry *entry = owner;
    for (struct resolver_query *query; (query = entry->queries);) {
        resolver_cancel(query);
        query->answered(query->owner, &entry->addresses, entry->addresses.count ? NULL : entry->failure);
    }
}

static int start_process(struct resolver_entry *entry, cordon_error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno(error, "make a pipe");
    AUTO_CLOSE int reading = ends[0];
    AUTO_CLOSE int writing = ends[1];
    const char *const arguments[] = { entry->name, NULL };
    const struct helper lookup = { "cordon-lookup", arguments, .fds = (int[]){ -1, writing }, .fd_count = 2 };
    int status = helper_start(&lookup, &entry->pid, error);
    if (status < 0)
        return status;
    entry->reply_fd = take_fd(&reading);
    watch_set(entry->resolver->loop, &entry->reply, entry->reply_fd, POLLIN);
    entry->resolver->running++;
    return 0;
}

static void start_queued(struct resolver *resolver)
{
    for (struct resolver_entry *entry = resolver->entries; entry; entry = entry->next) {
        cordon_error error;
        if (!entry->queued || resolver->running == RESOLVER_MAX_RUNNING)
            continue;
        entry->queued = false;
        entry->addresses.count = 0;
        if (start_process(entry, &error) < 0) {
            entry->pid = 0;
            text_print(entry->failure, sizeof(entry->failure), "%s", error.message);
            timer_start(resolver->loop, &entry->answer_timer, 0);
        }
    }
}

static void reap(struct resolver_entry *entry)
{
    watch_stop(&entry->reply);
    close_fd(&entry->reply_fd);
    program_wait(entry->pid);
    entry->pid = 0;
    entry->resolver->running--;
}

static void read_reply(struct resolver_entry *entry, struct cursor reply)
{
    const char *failure = cursor_string(&reply);
    text_print(entry->failure, sizeof(entry->failure), "%s", *failure ? failure : "the resolver did not answer");
    while (reply.left && !reply.failed && entry->addresses.count < HOST_MAX_ADDRESSES) {
        entry->addresses.items[entry->addresses.count] = endpoint_get(&reply).address;
        entry->addresses.count += !reply.failed;
    }
    entry->fresh_until_ms = entry->addresses.count ? clock_now_ms() + RESOLVER_CACHE_MS : 0;
}

/* The reply is one write, shorter than PIPE_BUF, and the last thing that the process does. */
static void on_reply(void *owner, short revents)
{
    struct resolver_entry *entry = owner;
    char bytes[REPLY_MAX_BYTES];
    (void)revents;
    ssize_t got = read(entry->reply_fd, bytes, sizeof(bytes));
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    read_reply(entry, cursor_over(bytes, got < 0 ? 0 : (size_t)got));
    reap(entry);
    start_queued(entry->resolver);
    answer_queries(entry);
}

static struct resolver_entry *find_entry(struct resolver *resolver, const char *name)
{
    struct resolver_entry **link = &resolver->entries;
    for (; *link; link = &(*link)->next)
        if (text_equal((*link)->name, name))
            return *link;
    struct resolver_entry *entry = malloc(sizeof(*entry));
    if (!entry)
        return NULL;
    *entry = (struct resolver_entry){
        .resolver = resolver,
        .reply_fd = -1,
        .reply = { .ready = on_reply, .owner = entry },
        .answer_timer = { .due = answer_queries, .owner = entry },
    };
    text_print(entry->name, sizeof(entry->name), "%s", name);
    return *link = entry;
}

bool resolver_start(struct resolver *resolver, struct resolver_query *query, const char *name)
{
    struct resolver_entry *entry = find_entry(resolver, name);
    if (!entry)
        return false;
    bool under_way = entry->pid || entry->queued || entry->answer_timer.link;
    query->link = &entry->queries;
    query->next = entry->queries;
    if (query->next)
        query->next->link = &query->next;
    entry->queries = query;
    if (under_way)
        return true;
    entry->queued = clock_now_ms() >= entry->fresh_until_ms;
    if (entry->queued)
        start_queued(resolver);
    else
        timer_start(resolver->loop, &entry->answer_timer, 0);
    return true;
}

void resolver_cancel(struct resolver_query *query)
{
    if (!query->link)
        return;
    *query->link = query->next;
    if (query->next)
        query->next->link = query->link;
    query->link = NULL;
}

/* A process that has ended may have been reaped by the host program, and its pid given to another. */
static bool still_runs(const struct resolver_entry *entry)
{
    return wait_any(&(struct pollfd){ .fd = entry->reply_fd, .events = POLLIN }, 1, 0) == 0;
}

void resolver_close(struct resolver *resolver)
{
    for (struct resolver_entry *entry; (entry = resolver->entries);) {
        resolver->entries = entry->next;
        if (entry->pid && still_runs(entry))
            kill(entry->pid, SIGKILL);
        if (entry->pid)
            reap(entry);
        timer_stop(&entry->answer_timer);
        free(entry);
    }
}
