#include "workspace/guard/folders.h"

#include "base/path.h"
#include "base/scope.h"
#include "os/clock.h"
#include "workspace/guard/discovery.h"
#include "workspace/guard/fold.h"

#include <string.h>

enum { SLOT_COUNT = 2048, SHORTEST_EPOCH_US = 2000, LONGEST_EPOCH_US = 100000, EPOCH_PER_COST = 50 };

struct known_folder {
    char *path;
    uint64_t epoch;
    unsigned facts;
};

/* NULL when out of memory. */
static struct known_folder *slot_of(struct guard *guard, uint32_t hash)
{
    if (!guard->folders)
        guard->folders = calloc(SLOT_COUNT, sizeof(*guard->folders));
    return guard->folders ? &guard->folders[hash % SLOT_COUNT] : NULL;
}

static void remember(struct guard *guard, struct known_folder *slot, const char *folder, unsigned facts)
{
    if (!slot)
        return;
    free(slot->path);
    *slot = (struct known_folder){ strdup(folder), guard->epoch, facts };
}

/* One that could not be read is tried again each time: a command can change a mode unnoticed. */
static unsigned find_facts(struct guard *guard, const char *folder, uint32_t hash)
{
    struct known_folder *slot = slot_of(guard, hash);
    if (slot && slot->path && slot->epoch == guard->epoch && strcmp(slot->path, folder) == 0)
        return slot->facts;
    uint64_t start_us = clock_now_us();
    unsigned facts = discovery_learn(guard, folder);
    guard->spent_us += clock_now_us() - start_us;
    if (!(facts & (FOLDER_UNKNOWN | FOLDER_UNREADABLE)))
        remember(guard, slot, folder, facts);
    return facts;
}

unsigned folders_facts(struct guard *guard, const char *folder)
{
    return find_facts(guard, folder, marks_hash(0, folder, strlen(folder)));
}

void folders_note_empty(struct guard *guard, const char *folder)
{
    remember(guard, slot_of(guard, marks_hash(0, folder, strlen(folder))), folder, 0);
}

/* Goes down into `around->path`, which has just grown by a name. */
static void enter(struct guard *guard, struct surroundings *around, size_t length, uint32_t hash)
{
    char name[PATH_MAX];
    if (around->facts & FOLDER_IS_GIT) {
        fold_path(path_name(around->path), name);
        unsigned part = git_names_part(name);
        /* What is in a submodule's git folder is that one's. */
        if (part && !(around->parts & ~(unsigned)PART_REPOSITORIES))
            around->part_length = around->length;
        around->parts |= part;
    }
    around->length = length;
    around->facts = find_facts(guard, around->path, hash);
    if (around->facts & FOLDER_IS_GIT) {
        around->git_length = length;
        around->parts &= ~(unsigned)PART_REPOSITORIES;
    }
    if (around->facts & (FOLDER_IS_GIT | FOLDER_HAS_GIT))
        around->repository_length = length;
    if (around->facts & (FOLDER_UNKNOWN | FOLDER_UNREADABLE))
        around->epoch = 0;
    around->is_unreadable |= (around->facts & FOLDER_UNREADABLE) != 0;
}

const struct surroundings *folders_around(struct guard *guard, const char *path)
{
    struct surroundings *around = &guard->last;
    const char *slash = strrchr(path, '/');
    size_t length = slash && slash - path < PATH_MAX ? (size_t)(slash - path) : 0;
    if (around->epoch == guard->epoch && around->length == length && memcmp(around->path, path, length) == 0)
        return around;
    memset(around, 0, offsetof(struct surroundings, path));
    around->epoch = guard->epoch;
    stpcpy(around->path, "/");
    for (uint32_t hash = 0; around->length < length;) {
        const char *name = path + around->length;
        size_t size = 1 + strcspn(name + 1, "/");
        memcpy(around->path + around->length, name, size);
        around->path[around->length + size] = '\0';
        hash = marks_hash(hash, name, size);
        enter(guard, around, around->length + size, hash);
    }
    around->is_within_dot_git = around->git_length && git_names_is_within_dot_git(guard, around->path);
    return around;
}

void folders_forget(struct guard *guard)
{
    guard->epoch++;
    guard->epoch_start_us = clock_now_us();
    guard->spent_us = 0;
}

void folders_expire(struct guard *guard, uint64_t now_us)
{
    uint64_t age_us = now_us - guard->epoch_start_us;
    if (age_us >= LONGEST_EPOCH_US || (age_us >= SHORTEST_EPOCH_US && age_us >= EPOCH_PER_COST * guard->spent_us))
        folders_forget(guard);
}

void folders_free(struct guard *guard)
{
    for (size_t i = 0; guard->folders && i < SLOT_COUNT; i++)
        free(guard->folders[i].path);
    free(guard->folders);
}
