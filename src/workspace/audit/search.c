#include "workspace/audit/search.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "workspace/audit/set_aside.h"
#include "workspace/guard/table.h"

#include <fcntl.h>
#include <string.h>

enum { MAX_LIKELY_FOLDERS = 8192, MAX_OTHER_FOLDERS = 512, MAX_NAMES = 200000, MAX_MS = 2000 };
enum { MAX_UNCHECKED_FOLDERS = 16 };

/* In the order in which they are served. */
enum queue_kind {
    QUEUE_KNOWN, /* reached from the top of a root through folders that lead to guarded names */
    QUEUE_NEW,   /* moved or made during the run, so that an old time on a file in it proves nothing */
    QUEUE_LIKELY,
    QUEUE_OTHER,
    QUEUE_DEPENDENCIES,
    QUEUE_COUNT,
};

struct search {
    const struct audit *audit;
    struct guard *guard;
    struct strings *files;
    struct strings *unchecked_folders; /* NULL while only the known places are looked at */
    struct strings queues[QUEUE_COUNT];
    size_t served[QUEUE_COUNT];
    size_t likely_count, other_count, name_count;
    bool is_cut_short;
};

/* A guard that cannot tell what git would run calls everything protected, which is no reason to move a file. */
static bool is_judged(enum guard_kind kind)
{
    return kind != GUARD_NONE && kind < GUARD_PROTECTED;
}

bool search_is_guarded(struct guard *guard, const char *path, mode_t mode)
{
    return is_judged(guard_classify(guard, path, S_ISDIR(mode) ? S_IFLNK : mode & S_IFMT).kind);
}

/* Some file systems keep whole seconds. */
static bool changed_during_run(const struct search *search, const struct file_state *state)
{
    struct timespec since = search->audit->since;
    return file_time_compare(state->changed, since) >= 0 ||
           (!state->changed.tv_nsec && state->changed.tv_sec + 1 >= since.tv_sec);
}

static void enqueue(struct search *search, enum queue_kind kind, const char *path)
{
    /* Each kind of folder fills the queue only as far as it could be served. */
    size_t most = kind >= QUEUE_OTHER ? MAX_OTHER_FOLDERS : MAX_LIKELY_FOLDERS;
    if (search->queues[kind].count < most)
        strings_add(&search->queues[kind], path);
    else
        search->is_cut_short = true;
}

/* These are large, and git takes no setting or program from them. */
static bool holds_gits_data(int dir, const char *name)
{
    static const char *const names[] = { "objects", "refs", "logs", "lfs", "rr-cache", "annex" };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equal(name, names[i]))
            return faccessat(dir, "HEAD", F_OK, 0) == 0;
    return false;
}

static enum queue_kind queue_for(const struct search *search, enum queue_kind from, int dir, const char *path,
                                 const char *relative)
{
    struct file_state state;
    bool leads_on = search_is_guarded(search->guard, path, S_IFDIR);
    bool changed = file_state_at(dir, path_name(path), &state) < 0 || changed_during_run(search, &state);
    if (!leads_on)
        return changed ? QUEUE_LIKELY : table_is_exempt(relative) ? QUEUE_DEPENDENCIES : QUEUE_OTHER;
    if (from == QUEUE_KNOWN && search->audit->has_all_copies) {
        const struct audit_copy *copy = audit_state_find_copy(search->audit, path);
        return !changed || (copy && audit_state_is_same(&copy->state, &state)) ? QUEUE_KNOWN : QUEUE_NEW;
    }
    /* A rename moves a folder's change time alone, where work in it moves both times. */
    return from == QUEUE_NEW || (changed && file_time_compare(state.changed, state.modified) != 0) ? QUEUE_NEW
                                                                                                   : QUEUE_LIKELY;
}

static void visit_folder(struct search *search, enum queue_kind from, int dir, const char *path)
{
    const struct guard_area *root = guard_setup_find_area(&search->audit->setup, path);
    if (!root || text_equal(root->path, path) || audit_state_is_mounted(search->audit, path) ||
        holds_gits_data(dir, path_name(path)))
        return;
    if (search->unchecked_folders) {
        enqueue(search, queue_for(search, from, dir, path, path_relative(path, root->path)), path);
    } else if (search_is_guarded(search->guard, path, S_IFDIR)) {
        enqueue(search, QUEUE_KNOWN, path);
        strings_add(search->files, path);
    }
}

static bool may_have_changed(const struct search *search, enum queue_kind from, int dir, const char *path)
{
    const struct audit_copy *copy = audit_state_find_copy(search->audit, path);
    struct file_state state;
    if (file_state_at(dir, path_name(path), &state) < 0)
        return true;
    return copy ? !audit_state_is_same(&copy->state, &state) : from == QUEUE_NEW || changed_during_run(search, &state);
}

static void note_unchecked(struct search *search, const char *folder)
{
    struct strings *folders = search->unchecked_folders;
    search->is_cut_short = true;
    if (folders && folders->count < MAX_UNCHECKED_FOLDERS && !strings_contain(folders, folder))
        strings_add(folders, folder);
}

static mode_t type_of(int dir, const struct dirent *entry)
{
    struct file_state state = { 0 };
    if (entry->d_type != DT_UNKNOWN)
        return DTTOIF(entry->d_type);
    return file_state_at(dir, entry->d_name, &state) < 0 ? S_IFREG : state.mode & S_IFMT;
}

static void visit_file(struct search *search, enum queue_kind from, int dir, const char *folder, const char *path,
                       mode_t type)
{
    enum guard_kind kind = guard_classify(search->guard, path, type).kind;
    if (kind == GUARD_NONE || set_aside_is_name(path_name(path)) ||
        (search->unchecked_folders && !may_have_changed(search, from, dir, path)))
        return;
    if (is_judged(kind))
        strings_add(search->files, path);
    else
        note_unchecked(search, folder);
}

/* Git needs only the right to pass through a folder, which a command may leave while it takes the right to list it. */
static void note_unlisted(struct search *search, const char *folder)
{
    struct file_state state;
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)
        return;
    search->is_cut_short = true;
    if (errno == EACCES && audit_state_read_path(folder, &state) && changed_during_run(search, &state))
        note_unchecked(search, folder);
}

static void list_folder(struct search *search, enum queue_kind from, const char *folder)
{
    AUTO_CLOSE int dir = open_without_links(AT_FDCWD, folder);
    AUTO_CLOSEDIR DIR *listing = dir < 0 ? NULL : listing_open(dir, ".");
    if (!listing) {
        note_unlisted(search, folder);
        return;
    }
    for (const struct dirent *entry; (entry = listing_next(listing)) && ++search->name_count <= MAX_NAMES;) {
        char path[PATH_MAX];
        mode_t type = type_of(dir, entry);
        if (!path_join(path, folder, entry->d_name))
            search->is_cut_short = true;
        else if (S_ISDIR(type))
            visit_folder(search, from, dir, path);
        else
            visit_file(search, from, dir, folder, path, type);
    }
}

/* Returns false once there is no folder left that may be listed. */
static bool list_next_folder(struct search *search)
{
    for (enum queue_kind kind = 0; kind < QUEUE_COUNT; kind++) {
        bool is_likely = kind < QUEUE_OTHER;
        size_t *count = is_likely ? &search->likely_count : &search->other_count;
        if (search->served[kind] == search->queues[kind].count)
            continue;
        if (*count == (is_likely ? MAX_LIKELY_FOLDERS : MAX_OTHER_FOLDERS))
            continue;
        ++*count;
        list_folder(search, kind, search->queues[kind].items[search->served[kind]++]);
        return true;
    }
    return false;
}

static bool run(struct search *search)
{
    const struct guard_setup *setup = &search->audit->setup;
    uint64_t deadline_ms = clock_now_ms() + MAX_MS;
    for (size_t i = 0; i < setup->area_count; i++)
        enqueue(search, QUEUE_KNOWN, setup->areas[i].path);
    while (list_next_folder(search) && search->name_count <= MAX_NAMES && clock_now_ms() < deadline_ms)
        continue;
    bool is_whole = !search->is_cut_short && search->name_count <= MAX_NAMES && !search->files->failed;
    for (enum queue_kind kind = 0; kind < QUEUE_COUNT; kind++) {
        is_whole &= search->served[kind] == search->queues[kind].count && !search->queues[kind].failed;
        strings_free(&search->queues[kind]);
    }
    return is_whole;
}

bool search_known_places(const struct audit *audit, struct guard *guard, struct strings *files)
{
    return run(&(struct search){ .audit = audit, .guard = guard, .files = files });
}

bool search_changes(const struct audit *audit, struct guard *guard, const struct strings *new_folders,
                    struct strings *files, struct strings *unchecked_folders)
{
    struct search search = { .audit = audit, .guard = guard, .files = files, .unchecked_folders = unchecked_folders };
    strings_add_all(&search.queues[QUEUE_NEW], new_folders);
    return run(&search);
}
