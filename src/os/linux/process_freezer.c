/* Threads fork until they have stopped, so /proc is read again and again, until nothing has changed. The tracer is a
 * thread because Yama lets only an ancestor trace, and because the kernel frees whatever it holds when it ends. */
#include "os/process_freezer.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/heap.h"
#include "os/linux/held_thread.h"
#include "os/thread.h"
#include "os/wait.h"
#include "os/wakeup.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

enum {
    STACK_BYTES = 128 * 1024,
    QUIET_PASSES = 2,
    NEWEST_TRIES = 32,
    PARENT_PATIENCE_MS = 200,
    CALL_PATIENCE_MS = 2000,
    TIMEOUT_MS = 15000,
    RECHECK_MS = 200,
    GVISOR_MAX_ID = 1 << 16,
};

struct process_freezer {
    pthread_t tracer;
    int finished, released; /* wakeups */
    cordon_error failure;   /* the tracer's until `finished` */
    struct held_thread *threads;
    size_t thread_count;
    uint64_t began_ms;
    bool has_changed; /* in this pass */
    bool is_frozen;   /* so that only a process which has escaped can have made a new one */
    bool trusted_only;
    size_t trusted_count;
    pid_t trusted[];
};

static struct held_thread *find(const struct process_freezer *freezer, pid_t id)
{
    for (size_t i = 0; i < freezer->thread_count; i++)
        if (freezer->threads[i].id == id)
            return &freezer->threads[i];
    return NULL;
}

static bool is_trusted(const struct process_freezer *freezer, pid_t pid)
{
    for (size_t i = 0; i < freezer->trusted_count; i++)
        if (freezer->trusted[i] == pid)
            return true;
    return false;
}

static pid_t next_number(DIR *listing)
{
    for (const struct dirent *entry; listing && (entry = listing_next(listing));)
        if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
            return (pid_t)strtol(entry->d_name, NULL, 10);
    return 0;
}

/* A parent that is still running would be told of SIGSTOP, and a shell would take its job for suspended. */
static void hold_thread(struct process_freezer *freezer, struct held_thread found)
{
    struct held_thread *thread = find(freezer, found.id);
    if (!thread) {
        freezer->has_changed = true;
        if (!(thread = array_append(&freezer->threads, &freezer->thread_count, sizeof(*thread))))
            return;
        *thread = found;
        if (freezer->is_frozen)
            kill(found.pid, SIGKILL);
    }
    const struct held_thread *parent = find(freezer, thread->parent);
    uint64_t waited_ms = clock_now_ms() - freezer->began_ms;
    held_thread_advance(thread, (struct hold_rules){
                                    .may_signal = !parent || parent->is_still || waited_ms > PARENT_PATIENCE_MS,
                                    .may_be_in_call = waited_ms > CALL_PATIENCE_MS,
                                });
    freezer->has_changed |= !thread->is_still;
}

/* Returns whether `id` is a further thread of that process. */
static bool hold_if_member(struct process_freezer *freezer, const struct held_thread *first, pid_t id)
{
    bool is_member = id != first->pid && (tgkill(first->pid, id, 0) == 0 || errno != ESRCH);
    if (is_member)
        hold_thread(freezer, (struct held_thread){ first->pid, id, .parent = first->parent });
    return is_member;
}

/* gVisor lists no threads of a process whose first one has ended. They are looked for by number, from the newest that
 * is known. Returns how many were found. */
static uint64_t hold_unlisted_threads(struct process_freezer *freezer, const struct held_thread *first)
{
    uint64_t count = 0;
    uint64_t expected = held_thread_count_in(first->pid);
    pid_t id = first->pid;
    for (size_t i = 0; i < freezer->thread_count; i++)
        if (freezer->threads[i].pid == first->pid)
            count += hold_if_member(freezer, first, id = freezer->threads[i].id);
    for (int tries = 0; tries < GVISOR_MAX_ID && count + 1 < expected; tries++) {
        id = id % GVISOR_MAX_ID + 1;
        if (!find(freezer, id) && hold_if_member(freezer, first, id)) {
            count++;
            expected = held_thread_count_in(first->pid);
        }
    }
    return count;
}

static void hold_threads(struct process_freezer *freezer, const struct held_thread *first)
{
    char path[32];
    uint64_t count = 1;
    hold_thread(freezer, *first);
    text_print(path, sizeof(path), "/proc/%d/task", first->pid);
    AUTO_CLOSEDIR DIR *listing = listing_open(AT_FDCWD, path);
    pid_t id = next_number(listing);
    if (!id)
        count += hold_unlisted_threads(freezer, first);
    for (; id; id = next_number(listing))
        count += hold_if_member(freezer, first, id);
    freezer->has_changed |= held_thread_count_in(first->pid) > count;
}

static void hold_process(struct process_freezer *freezer, pid_t pid)
{
    pid_t self = getpid();
    if (pid == self || (self != 1 && kill(pid, 0) < 0 && errno == ESRCH))
        return;
    const struct held_thread *known = find(freezer, pid);
    if (known && known->is_over && !freezer->is_frozen)
        return;
    pid_t parent = known ? known->parent : held_thread_find_parent(pid);
    /* All else in a PID namespace descends from its first process. */
    if (!known && self != 1 && parent != self && !find(freezer, parent))
        return;
    hold_threads(freezer, &(struct held_thread){ pid, pid, .parent = parent });
}

/* The last number that this PID namespace gave out. gVisor does not say, but gives them out in order, and no process is
 * reaped while its parent is held. */
static pid_t newest_id(const struct process_freezer *freezer)
{
    char text[128];
    const char *last = file_read_line(AT_FDCWD, "/proc/loadavg", text, sizeof(text)) < 0 ? NULL : strrchr(text, ' ');
    pid_t id = last ? (pid_t)strtol(last, NULL, 10) : 0;
    if (id || getpid() != 1 || !freezer->thread_count)
        return id;
    for (id = freezer->threads[freezer->thread_count - 1].id; kill(id + 1, 0) == 0;)
        id++;
    return id;
}

/* A process that forks and exits without end is gone before a listing has got to it. */
static void hold_newest(struct process_freezer *freezer, pid_t seen)
{
    pid_t id;
    for (int tries = 0; tries < NEWEST_TRIES && (id = newest_id(freezer)) != seen; tries++) {
        seen = id;
        freezer->has_changed |= getpid() == 1;
        /* That call tells a process from a further thread of one. */
        if (!find(freezer, id) && (tgkill(id, id, 0) == 0 || errno != ESRCH))
            hold_process(freezer, id);
    }
}

static int hold_once(struct process_freezer *freezer, cordon_error *error)
{
    freezer->has_changed = false;
    for (size_t i = 0; i < freezer->trusted_count; i++)
        hold_process(freezer, freezer->trusted[i]);
    if (freezer->trusted_only)
        return 0;
    pid_t newest = newest_id(freezer);
    AUTO_CLOSEDIR DIR *listing = listing_open(AT_FDCWD, "/proc");
    if (!listing)
        return fail_errno(error, "list the sandbox's processes");
    for (pid_t pid; (pid = next_number(listing));)
        hold_process(freezer, pid);
    hold_newest(freezer, newest);
    return 0;
}

static int hold_all(struct process_freezer *freezer, cordon_error *error)
{
    freezer->began_ms = clock_now_ms();
    for (int quiet = 0; quiet < QUIET_PASSES;) {
        int status = hold_once(freezer, error);
        if (status < 0)
            return status;
        quiet = freezer->has_changed ? 0 : quiet + 1;
        if (clock_now_ms() - freezer->began_ms > TIMEOUT_MS && !quiet)
            return fail(error, CORDON_ERROR_TIMEOUT, "its processes did not all stop within %d s", TIMEOUT_MS / 1000);
        if (wait_ready(freezer->released, POLLIN, quiet ? 0 : 1))
            return fail(error, CORDON_ERROR_CONFLICT, "that was called off");
    }
    return 0;
}

static bool needs_watching(const struct process_freezer *freezer, const struct held_thread *thread)
{
    return (thread->hold == HOLD_STOPPED || thread->hold == HOLD_WAS_STOPPED) && !is_trusted(freezer, thread->pid);
}

/* SIGCONT, from a timer that was set beforehand, ends a stop by signal. Returns whether any is left to watch. */
static bool kill_escaped(struct process_freezer *freezer)
{
    bool any_watched = false;
    bool any_escaped = false;
    for (struct held_thread *thread = freezer->threads; thread < freezer->threads + freezer->thread_count; thread++) {
        if (needs_watching(freezer, thread) && held_thread_has_run(thread)) {
            kill(thread->pid, SIGKILL);
            any_escaped = true;
        }
        any_watched |= needs_watching(freezer, thread);
    }
    if (any_escaped)
        hold_all(freezer, NULL);
    return any_watched;
}

static void *trace(void *argument)
{
    struct process_freezer *freezer = argument;
    freezer->is_frozen = hold_all(freezer, &freezer->failure) == 0;
    wakeup_send(freezer->finished);
    for (bool watches = freezer->is_frozen; !wait_ready(freezer->released, POLLIN, watches ? RECHECK_MS : -1);)
        watches = watches && kill_escaped(freezer);
    /* Children first, so that no parent finds one stopped. */
    while (freezer->thread_count > 0)
        held_thread_release(&freezer->threads[--freezer->thread_count]);
    return NULL;
}

static void freezer_free(struct process_freezer **freezer)
{
    if (!*freezer)
        return;
    close_fd(&(*freezer)->finished);
    close_fd(&(*freezer)->released);
    free((*freezer)->threads);
    free(*freezer);
}

static int check_process_folder(cordon_error *error)
{
    char self[16] = "";
    if (readlink("/proc/self", self, sizeof(self) - 1) > 0 && strtol(self, NULL, 10) == getpid())
        return 0;
    return fail(error, CORDON_ERROR_UNAVAILABLE,
                "that takes a cgroup v2, or a process folder that shows the sandbox's processes: mount procfs");
}

struct process_freezer *process_freezer_start(const pid_t *trusted, size_t count, bool trusted_only,
                                              cordon_error *error)
{
    if (check_process_folder(error) < 0)
        return NULL;
    AUTO(freezer_free) struct process_freezer *freezer = calloc(1, sizeof(*freezer) + count * sizeof(pid_t));
    if (!freezer) {
        (void)fail_memory(error);
        return NULL;
    }
    freezer->finished = wakeup_open();
    freezer->released = wakeup_open();
    freezer->trusted_only = trusted_only;
    for (; freezer->trusted_count < count; freezer->trusted_count++)
        freezer->trusted[freezer->trusted_count] = trusted[freezer->trusted_count];
    if (freezer->finished < 0 || freezer->released < 0) {
        error_set_errno(error, "prepare to stop the sandbox's processes");
        return NULL;
    }
    heap_share_between_threads();
    return thread_start(&freezer->tracer, STACK_BYTES, trace, freezer, error) < 0 ? NULL : take_pointer(&freezer);
}

int process_freezer_fd(const struct process_freezer *freezer)
{
    return freezer->finished;
}

int process_freezer_result(const struct process_freezer *freezer, cordon_error *error)
{
    if (freezer->is_frozen)
        return 0;
    *error = freezer->failure;
    return -(int)error->code;
}

void process_freezer_stop(struct process_freezer *freezer)
{
    if (!freezer)
        return;
    wakeup_send(freezer->released);
    pthread_join(freezer->tracer, NULL);
    freezer_free(&freezer);
}
