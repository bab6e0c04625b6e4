#include "workspace/step/listing.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/places.h"
#include "store/state_folder.h"
#include "workspace/step/held.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

enum { NOTE_NAME_SIZE = sizeof(STEP_UNRECORDED_PREFIX) + 16 };

static bool find_folder(char out[PATH_MAX])
{
    char state[PATH_MAX];
    return place_state(state, NULL) == 0 && path_join(out, state, STEPS_FOLDER);
}

static int64_t modified_us(int dir, const char *name)
{
    struct stat status;
    return fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0
               ? 0
               : (int64_t)status.st_mtim.tv_sec * 1000000 + status.st_mtim.tv_nsec / 1000;
}

static bool may_hold_files(int steps, const char *id)
{
    char path[STEP_ID_SIZE + sizeof(HELD_FOLDER)];
    return text_print(path, sizeof(path), "%s/" HELD_FOLDER, id) && faccessat(steps, path, F_OK, 0) == 0;
}

/* A step that is being made or removed cannot be read, and is none yet or any more. */
static int add_entry(struct step_listing *listing, const char *id, cordon_error *error)
{
    AUTO_STEP step = NO_STEP;
    int status = step_open_at(&step, listing->steps, id, STEP_UNLOCKED, error);
    if (status == -CORDON_ERROR_UNAVAILABLE && modified_us(step.dir, STEP_DESCRIPTION) > listing->foreign_us) {
        listing->foreign_us = modified_us(step.dir, STEP_DESCRIPTION);
        memcpy(listing->foreign_id, step.id, STEP_ID_SIZE);
    }
    if (status < 0)
        return status == -CORDON_ERROR_SYSTEM ? status : 0;
    struct listing_entry *entry = array_append(&listing->entries, &listing->count, sizeof(*entry));
    if (!entry)
        return fail_memory(error);
    *entry = (struct listing_entry){ .kind = step.kind, step.began_us, step.summary, take_pointer(&step.workspace) };
    memcpy(entry->id, step.id, STEP_ID_SIZE);
    memcpy(entry->sandbox, step.sandbox, SANDBOX_ID_SIZE);
    memcpy(entry->target, step.target, STEP_ID_SIZE);
    return 0;
}

static int compare_entries(const void *first, const void *second)
{
    const struct listing_entry *a = first;
    const struct listing_entry *b = second;
    return (a->began_us < b->began_us) - (a->began_us > b->began_us);
}

static void mark_undone(struct step_listing *listing)
{
    struct listing_entry *end = listing->entries + listing->count;
    for (const struct listing_entry *undo = listing->entries; undo < end; undo++) {
        if (!undo->summary.is_whole_undo || undo->is_undone)
            continue;
        for (struct listing_entry *entry = listing->entries; entry < end; entry++)
            entry->is_undone |= strcmp(entry->id, undo->target) == 0;
    }
}

int step_listing_load(struct step_listing *listing, bool only_holding, cordon_error *error)
{
    char path[PATH_MAX];
    if (!find_folder(path) || (access(path, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR)))
        return 0;
    int steps = step_open_folder(error);
    if (steps < 0)
        return steps;
    AUTO_CLOSEDIR DIR *folder = listing_open(listing->steps = steps, ".");
    int status = folder ? 0 : fail_errno(error, "list '%s'", path);
    for (const struct dirent *entry; status == 0 && (entry = listing_next(folder));)
        if (sandbox_id_valid(entry->d_name) && (!only_holding || may_hold_files(steps, entry->d_name)))
            status = add_entry(listing, entry->d_name, error);
    if (status == 0 && listing->count) {
        qsort(listing->entries, listing->count, sizeof(*listing->entries), compare_entries);
        mark_undone(listing);
    }
    return status;
}

void step_listing_free(struct step_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->entries[i].workspace);
    free(listing->entries);
    close_fd(&listing->steps);
    *listing = NO_STEP_LISTING;
}

const char *step_listing_find_workspace(const struct step_listing *listing, const char *path)
{
    const char *innermost = NULL;
    for (size_t i = 0; i < listing->count; i++) {
        const char *workspace = listing->entries[i].workspace;
        if (path_within(path, workspace) && (!innermost || strlen(workspace) > strlen(innermost)))
            innermost = workspace;
    }
    return innermost;
}

/* FNV-1a. Two workspaces with one hash would only make a user name a step by its id. */
static const char *note_name(const char *workspace, char out[NOTE_NAME_SIZE])
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (const char *at = workspace; *at; at++)
        hash = (hash ^ (unsigned char)*at) * UINT64_C(0x100000001b3);
    text_print(out, NOTE_NAME_SIZE, STEP_UNRECORDED_PREFIX "%016" PRIx64, hash);
    return out;
}

/* The time is set, since the file system's own clock lags behind the one that steps are ordered by. */
void step_listing_note_unrecorded(const char *workspace)
{
    char folder[PATH_MAX];
    char path[PATH_MAX];
    char name[NOTE_NAME_SIZE];
    struct timespec now;
    if (!find_folder(folder) || !path_join(path, folder, note_name(workspace, name)))
        return;
    AUTO_CLOSE int note = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (note >= 0 && clock_gettime(CLOCK_REALTIME, &now) == 0)
        futimens(note, (const struct timespec[]){ now, now });
}

int64_t step_listing_unrecorded_us(const struct step_listing *listing, const char *workspace)
{
    char name[NOTE_NAME_SIZE];
    return modified_us(listing->steps, note_name(workspace, name));
}
