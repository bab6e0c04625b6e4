#include "os/linux/cgroup/subtree.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"

#include "os/process.h"
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>

enum { LIST_MAX_BYTES = 64 << 20, MAX_DEPTH = 64, KILL_BATCH = 64, KILL_MAX_MS = 5000 };
enum { FIRST_PAUSE_US = 50, LONGEST_PAUSE_US = 20000 };

int subtree_write_number(int dir, const char *file, uint64_t value)
{
    char text[24];
    return text_print(text, sizeof(text), "%" PRIu64, value) ? file_write_text(dir, file, text) : -1;
}

int64_t subtree_read_number(int dir, const char *file, const char *key)
{
    char text[1024];
    if (file_read_line(dir, file, text, sizeof(text)) < 0)
        return -1;
    char *rest;
    for (const char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *value = key ? text_after(line, key) : line;
        if (value && (!key || *value++ == ' '))
            return *value >= '0' && *value <= '9' ? strtoll(value, NULL, 10) : -1;
    }
    return -1;
}

void pids_free(struct pids *pids)
{
    free(pids->items);
    *pids = (struct pids){ 0 };
}

static int compare_pids(const void *a, const void *b)
{
    return *(const pid_t *)a - *(const pid_t *)b;
}

static bool pids_contain(const struct pids *pids, pid_t pid)
{
    return pids->count > 0 && bsearch(&pid, pids->items, pids->count, sizeof(pid), compare_pids);
}

int subtree_list(int dir, struct pids *pids)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    pids_free(pids);
    if (file_read(dir, "cgroup.procs", LIST_MAX_BYTES, &text) < 0)
        return -1;
    char *rest;
    for (const char *line = text.size ? strtok_r(text.data, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest)) {
        pid_t *pid = array_append(&pids->items, &pids->count, sizeof(*pid));
        if (!pid)
            return -1;
        *pid = (pid_t)strtol(line, NULL, 10);
    }
    if (pids->count > 1)
        qsort(pids->items, pids->count, sizeof(pid_t), compare_pids);
    return 0;
}

/* A listed process may end and its number go to a stranger. So each is pinned first, and killed only if the cgroup
 * still lists it after that. Where it cannot be pinned, the fresh list at least keeps that window short. */
static void kill_batch(int dir, const pid_t *batch, size_t count)
{
    int pins[KILL_BATCH];
    for (size_t i = 0; i < count; i++)
        pins[i] = process_open(batch[i]);
    AUTO(pids_free) struct pids members = { 0 };
    if (subtree_list(dir, &members) < 0 && errno == EMFILE) {
        for (size_t i = 0; i < count; i++)
            close_fd(&pins[i]);
        subtree_list(dir, &members);
    }
    for (size_t i = 0; i < count; i++) {
        if (pids_contain(&members, batch[i]) &&
            (pins[i] < 0 || (process_signal(pins[i], SIGKILL) < 0 && errno != ESRCH)))
            kill(batch[i], SIGKILL);
        close_fd(&pins[i]);
    }
}

/* Returns whether there were any that are not in `signalled`, which becomes the list of all that were seen. */
static bool kill_newcomers(int dir, struct pids *signalled)
{
    AUTO(pids_free) struct pids before = *signalled;
    *signalled = (struct pids){ 0 };
    subtree_list(dir, signalled);
    pid_t batch[KILL_BATCH];
    size_t total = 0;
    for (size_t i = 0; i < signalled->count; i++) {
        if (signalled->items[i] <= 0 || pids_contain(&before, signalled->items[i]))
            continue;
        batch[total++ % KILL_BATCH] = signalled->items[i];
        if (total % KILL_BATCH == 0)
            kill_batch(dir, batch, KILL_BATCH);
    }
    if (total % KILL_BATCH)
        kill_batch(dir, batch, total % KILL_BATCH);
    return total > 0;
}

/* The next cgroup directly beneath, or NULL. */
static const char *next_child(DIR *listing)
{
    for (const struct dirent *entry; listing && (entry = listing_next(listing));)
        if (entry->d_type == DT_DIR)
            return entry->d_name;
    return NULL;
}

/* A process with SIGKILL pending cannot finish a fork, so a pass that finds no newcomer has found them all. */
static void kill_one_by_one(int dir, unsigned depth, uint64_t deadline_ms)
{
    AUTO(pids_free) struct pids signalled = { 0 };
    while (kill_newcomers(dir, &signalled) && clock_now_ms() < deadline_ms)
        continue;
    AUTO_CLOSEDIR DIR *listing = depth < MAX_DEPTH ? listing_open(dir, ".") : NULL;
    for (const char *name; (name = next_child(listing));) {
        AUTO_CLOSE int child = openat(dir, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (child >= 0)
            kill_one_by_one(child, depth + 1, deadline_ms);
    }
}

void subtree_kill(int dir)
{
    if (file_write_text(dir, "cgroup.kill", "1") == 0) /* v2, since Linux 5.14 */
        return;
    char cap[24];
    bool forks_stopped =
        file_read_line(dir, "pids.max", cap, sizeof(cap)) == 0 && file_write_text(dir, "pids.max", "0") == 0;
    kill_one_by_one(dir, 0, clock_now_ms() + KILL_MAX_MS);
    if (forks_stopped)
        file_write_text(dir, "pids.max", cap);
}

static int remove_empty(int parent, const char *name, unsigned depth)
{
    if (unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT)
        return 0;
    if (errno != EBUSY || depth == MAX_DEPTH)
        return -1;
    AUTO_CLOSEDIR DIR *listing = listing_open(parent, name);
    for (const char *child; (child = next_child(listing));)
        remove_empty(dirfd(listing), child, depth + 1);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT ? 0 : -1;
}

static void back_off(useconds_t *pause_us)
{
    usleep(*pause_us);
    *pause_us *= *pause_us < LONGEST_PAUSE_US ? 2 : 1;
}

/* v1 has no way to wait for a cgroup to empty, so this looks again, less and less often. */
int subtree_remove(const char *path, uint64_t within_ms)
{
    uint64_t deadline_ms = clock_now_ms() + within_ms;
    for (useconds_t pause_us = FIRST_PAUSE_US; remove_empty(AT_FDCWD, path, 0) < 0;) {
        if (errno != EBUSY || clock_now_ms() > deadline_ms)
            return -1;
        AUTO_CLOSE int dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (dir >= 0)
            subtree_kill(dir);
        back_off(&pause_us);
    }
    return 0;
}

void subtree_remove_keeper_leaf(const char *path)
{
    AUTO_CLOSE int leaf = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO(pids_free) struct pids members = { 0 };
    if (leaf < 0 || subtree_list(leaf, &members) < 0)
        return;
    /* The controllers hold the limits of whatever else is still beside the leaf. */
    if (subtree_read_number(leaf, "../cgroup.stat", "nr_descendants") != 1)
        return;
    static const char *const changes[] = { "-memory", "-cpu", "-pids" };
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        file_write_text(leaf, "../cgroup.subtree_control", changes[i]);
    /* A process that is exiting cannot be moved, and keeps the leaf busy until it has gone. */
    uint64_t deadline_ms = clock_now_ms() + KILL_MAX_MS;
    for (useconds_t pause_us = FIRST_PAUSE_US;; back_off(&pause_us)) {
        for (size_t i = 0; i < members.count; i++)
            if (members.items[i] > 0)
                subtree_write_number(leaf, "../cgroup.procs", (uint64_t)members.items[i]);
        if (rmdir(path) == 0 || errno != EBUSY || clock_now_ms() > deadline_ms || subtree_list(leaf, &members) < 0)
            return;
    }
}
