#include "workspace/step/quota.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/locate.h"
#include "workspace/step/held.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>

#define USAGE_FILE "usage"
#define REMOVED_SUFFIX ".removed"

enum {
    USAGE_BYTES = 4 + 8 + 8 + 8,
    LOCK_TIMEOUT_MS = 2000, /* its holder may have been stopped */
    MAKING_MS = 60 * 1000,  /* a folder this young may be about to get its description */
};

struct usage {
    int steps;
    int fd; /* locked; or -1, and then nothing is stored */
    bool is_known;
    uint64_t bytes, count;
    int64_t oldest_ms;
    struct strings removed; /* folders that are no steps any more, to be emptied once the lock is dropped */
};

#define AUTO_USAGE __attribute__((cleanup(usage_close))) struct usage

static struct usage usage_open(int steps)
{
    struct usage usage = { steps, .fd = openat(steps, USAGE_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600) };
    char stored[USAGE_BYTES];
    if (usage.fd >= 0 && step_lock_within(usage.fd, LOCK_EX, LOCK_TIMEOUT_MS) < 0)
        close_fd(&usage.fd);
    if (usage.fd < 0 || pread(usage.fd, stored, sizeof(stored), 0) != sizeof(stored))
        return usage;
    struct cursor bytes = cursor_over(stored, sizeof(stored));
    usage.is_known = cursor_u32(&bytes) == STEP_FORMAT_VERSION;
    usage.bytes = cursor_u64(&bytes);
    usage.count = cursor_u64(&bytes);
    usage.oldest_ms = (int64_t)cursor_u64(&bytes);
    return usage;
}

static void usage_close(struct usage *usage)
{
    int cause = errno;
    AUTO(buffer_free) struct buffer text = { 0 };
    buffer_put_u32(&text, STEP_FORMAT_VERSION);
    buffer_put_u64(&text, usage->bytes);
    buffer_put_u64(&text, usage->count);
    buffer_put_u64(&text, (uint64_t)usage->oldest_ms);
    if (usage->fd >= 0 && usage->is_known && !text.failed)
        (void)!pwrite(usage->fd, text.data, text.size, 0);
    flock(usage->fd, LOCK_UN);
    close_fd(&usage->fd);
    for (size_t i = 0; i < usage->removed.count; i++)
        remove_tree(usage->steps, usage->removed.items[i]);
    strings_free(&usage->removed);
    errno = cause;
}

static uint64_t less(uint64_t amount, uint64_t part)
{
    return amount > part ? amount - part : 0;
}

/* The rename ends the step at once, however long its files take to go, and whoever is killed meanwhile. */
static int retire(struct usage *usage, const char *id, uint64_t bytes)
{
    char name[STEP_ID_SIZE + sizeof(REMOVED_SUFFIX)];
    text_print(name, sizeof(name), "%s" REMOVED_SUFFIX, id);
    if (renameat(usage->steps, id, usage->steps, name) < 0)
        return -1;
    strings_add(&usage->removed, name);
    usage->bytes = less(usage->bytes, bytes);
    usage->count = less(usage->count, 1);
    return 0;
}

struct candidate {
    char id[STEP_ID_SIZE];
    int64_t began_ms;
    uint64_t bytes;
    bool holds_files, is_gone;
};

struct survey {
    struct candidate *candidates;
    size_t count;
    uint64_t fixed_bytes; /* of the steps that are in use */
};

static int64_t age_ms(int dir, const char *name)
{
    struct stat status;
    return fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0
               ? 0
               : clock_wall_ms() - (int64_t)status.st_mtim.tv_sec * 1000;
}

/* Another version's steps, and notes such as those of unrecorded runs, go by their age alone. */
static void survey_entry(struct usage *usage, const char *name, const struct undo_limits *limits, struct survey *survey)
{
    AUTO_STEP step = NO_STEP;
    struct stat log;
    int status = step_open_at(&step, usage->steps, name, STEP_UNLOCKED, NULL);
    if (status < 0) {
        int64_t kept_ms = status == -CORDON_ERROR_PROTOCOL ? MAKING_MS : (int64_t)limits->max_age_ms + MAKING_MS;
        bool expires = sandbox_id_valid(name) || text_after(name, STEP_UNRECORDED_PREFIX);
        if (text_ends_with(name, REMOVED_SUFFIX) || (expires && age_ms(usage->steps, name) > kept_ms))
            strings_add(&usage->removed, name);
        return;
    }
    uint64_t bytes = step.summary.bytes;
    if (!step.summary.ended_us && fstatat(step.dir, STEP_LOG, &log, AT_SYMLINK_NOFOLLOW) == 0)
        bytes += (uint64_t)log.st_size;
    usage->bytes += bytes;
    usage->count++;
    bool is_fixed = step_is_live(&step) || (step.kind != STEP_COMMAND && step_has_journal(&step));
    struct candidate *candidate =
        is_fixed ? NULL : array_append(&survey->candidates, &survey->count, sizeof(*candidate));
    if (!candidate) {
        survey->fixed_bytes += bytes;
        return;
    }
    *candidate = (struct candidate){ .began_ms = step.began_us / 1000, bytes, .holds_files = held_count(&step) > 0 };
    memcpy(candidate->id, step.id, STEP_ID_SIZE);
}

/* Held files exist nowhere else, so their steps go last. */
static int compare_candidates(const void *first, const void *second)
{
    const struct candidate *a = first;
    const struct candidate *b = second;
    return a->holds_files != b->holds_files ? a->holds_files - b->holds_files
                                            : (a->began_ms > b->began_ms) - (a->began_ms < b->began_ms);
}

static void evict(struct usage *usage, struct candidate *candidate)
{
    AUTO_CLOSE int dir = open_folder(usage->steps, candidate->id);
    candidate->is_gone =
        dir >= 0 && flock(dir, LOCK_EX | LOCK_NB) == 0 && retire(usage, candidate->id, candidate->bytes) == 0;
}

/* Makes room for `wanted_bytes` more within `max_bytes`, but removes nothing for their sake if that cannot succeed. */
static void prune(struct usage *usage, const struct undo_limits *limits, uint64_t max_bytes, uint64_t wanted_bytes)
{
    struct survey survey = { 0 };
    AUTO_CLOSEDIR DIR *listing = listing_open(usage->steps, ".");
    int64_t now_ms = clock_wall_ms();
    usage->is_known = listing != NULL;
    usage->bytes = usage->count = 0;
    for (const struct dirent *entry; listing && (entry = listing_next(listing));)
        survey_entry(usage, entry->d_name, limits, &survey);
    if (survey.count)
        qsort(survey.candidates, survey.count, sizeof(*survey.candidates), compare_candidates);
    for (size_t i = 0; i < survey.count; i++)
        if (now_ms - survey.candidates[i].began_ms > (int64_t)limits->max_age_ms)
            evict(usage, &survey.candidates[i]);

    if (survey.fixed_bytes + wanted_bytes > max_bytes)
        wanted_bytes = 0;
    uint64_t aim_bytes = usage->bytes + wanted_bytes > max_bytes ? max_bytes - max_bytes / 10 : max_bytes;
    uint64_t aim_count = usage->count > QUOTA_MAX_STEPS ? QUOTA_MAX_STEPS - QUOTA_MAX_STEPS / 10 : QUOTA_MAX_STEPS;
    usage->oldest_ms = now_ms;
    for (size_t i = 0; i < survey.count; i++) {
        struct candidate *candidate = &survey.candidates[i];
        if (!candidate->is_gone && (usage->bytes + wanted_bytes > aim_bytes || usage->count > aim_count))
            evict(usage, candidate);
        if (!candidate->is_gone && candidate->began_ms < usage->oldest_ms)
            usage->oldest_ms = candidate->began_ms;
    }
    free(survey.candidates);
}

static uint64_t free_bytes(int dir)
{
    struct statvfs disk;
    return fstatvfs(dir, &disk) < 0 || !disk.f_blocks ? UINT64_MAX : (uint64_t)disk.f_bavail * disk.f_frsize;
}

/* Half of what would be free if there were no steps, and `linked_bytes` more had been deleted. */
static uint64_t allowed_bytes(const struct usage *usage, const struct undo_limits *limits, uint64_t linked_bytes)
{
    uint64_t share_bytes = free_bytes(usage->steps) / 2 + usage->bytes / 2 + linked_bytes / 2;
    return share_bytes < limits->max_bytes ? share_bytes : limits->max_bytes;
}

/* The age is enforced a little late, so that steps expire in batches. */
static void prune_if_due(struct usage *usage, const struct undo_limits *limits)
{
    if (!usage->is_known || usage->count > QUOTA_MAX_STEPS ||
        clock_wall_ms() - usage->oldest_ms > (int64_t)(limits->max_age_ms + limits->max_age_ms / 100))
        prune(usage, limits, limits->max_bytes, 0);
    uint64_t max_bytes = allowed_bytes(usage, limits, 0);
    if (usage->bytes > max_bytes)
        prune(usage, limits, max_bytes, 0);
}

void quota_expire(int steps, const struct undo_limits *limits)
{
    AUTO_USAGE usage = usage_open(steps);
    if (!usage.is_known || clock_wall_ms() - usage.oldest_ms > (int64_t)limits->max_age_ms)
        prune(&usage, limits, UINT64_MAX, 0);
}

void quota_add_step(const struct step *step, const struct undo_limits *limits)
{
    AUTO_USAGE usage = usage_open(step->steps);
    usage.bytes += step->summary.bytes;
    usage.count++;
    if (step->kind == STEP_COMMAND)
        prune_if_due(&usage, limits);
}

bool quota_disk_has_room(const struct step *step, uint64_t bytes)
{
    errno = ENOSPC;
    return bytes <= free_bytes(step->steps) / 2;
}

int quota_reserve(struct step *step, const struct undo_limits *limits, const struct quota_request *request)
{
    AUTO_USAGE usage = usage_open(step->steps);
    if (!usage.is_known)
        prune(&usage, limits, limits->max_bytes, 0);
    uint64_t max_bytes = allowed_bytes(&usage, limits, request->takes_disk ? 0 : request->least_bytes);
    int cause = max_bytes < limits->max_bytes ? ENOSPC : EDQUOT;
    errno = cause;
    if (step->summary.bytes + request->least_bytes > (request->is_large ? max_bytes - max_bytes / 4 : max_bytes))
        return -1;
    if (usage.bytes + request->least_bytes > max_bytes)
        prune(&usage, limits, max_bytes, request->least_bytes);
    uint64_t room_bytes = less(max_bytes, usage.bytes);
    errno = cause;
    if (room_bytes < request->least_bytes)
        return -1;
    /* Half at most of what is spare, since another step may want some. */
    uint64_t granted = request->least_bytes + (room_bytes - request->least_bytes) / 2;
    granted = granted < request->most_bytes ? granted : request->most_bytes;
    usage.bytes += granted;
    step->summary.bytes += granted;
    step_write_summary(step);
    return 0;
}

void quota_settle(struct step *step, uint64_t bytes)
{
    if (bytes == step->summary.bytes)
        return;
    AUTO_USAGE usage = usage_open(step->steps);
    usage.bytes = less(usage.bytes + bytes, step->summary.bytes);
    step->summary.bytes = bytes;
}

int quota_remove_step(const struct step *step)
{
    AUTO_USAGE usage = usage_open(step->steps);
    return retire(&usage, step->id, step->summary.bytes);
}
