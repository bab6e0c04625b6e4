#include "workspace/history/history.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "workspace/guard/guard.h"
#include "workspace/history/history_folder.h"
#include "workspace/history/lookup.h"
#include "workspace/history/ref_paths.h"
#include "workspace/history/templates.h"
#include "workspace/history/tips.h"
#include "workspace/history/work_trees.h"
#include "workspace/journal/file_state.h"

#include <string.h>

/* The sandbox waits for each look-up. They may take so long each, and beyond a reserve one part in so many of its time.
 */
enum { LOOKUP_TIMEOUT_MS = 10000, RESERVE_MS = 30000, TIME_SHARE = 4 };

/* A git folder whose refs a step may be changing. */
struct noted {
    const void *step;
    struct object_id key;
    int git_folder, lock;
};

struct history {
    const struct recording_origin *origin;
    int folder;          /* -1 until first used */
    struct noted *noted; /* the latest last */
    size_t noted_count;
    struct lookup_cache cache;
    uint64_t spent_ms, last_lookup_ms;
};

struct history *history_open(const struct recording_origin *origin)
{
    struct history *history = malloc(sizeof(*history));
    if (history)
        *history = (struct history){ origin, .folder = -1 };
    return history;
}

static bool open_state(struct history *history)
{
    if (history->folder < 0)
        history->folder = history_folder_open();
    return history->folder >= 0;
}

static bool make_path(const struct history *history, const struct root_file *file, char out[PATH_MAX])
{
    const char *root = file->root < history->origin->root_count ? history->origin->root_paths[file->root] : NULL;
    errno = EINVAL;
    if (!root || !path_join(out, root, file->path))
        return false;
    path_clean(out);
    return path_within(out, root);
}

static struct noted take_noted(struct history *history, size_t index)
{
    struct noted taken = history->noted[index];
    history->noted_count--;
    memmove(history->noted + index, history->noted + index + 1, (history->noted_count - index) * sizeof(taken));
    return taken;
}

static void end_changes(struct history *history, size_t index)
{
    struct noted noted = take_noted(history, index);
    tips_end_changes(history->folder, noted.git_folder, noted.lock);
    close(noted.git_folder);
}

/* True if the step has noted it already, and then it becomes the latest. Otherwise there is room for it afterwards. */
static bool renew(struct history *history, const void *step, const struct object_id *key)
{
    size_t count = 0;
    size_t oldest = 0;
    for (size_t i = history->noted_count; i-- > 0;) {
        if (history->noted[i].step != step)
            continue;
        if (object_id_equal(&history->noted[i].key, key)) {
            struct noted noted = take_noted(history, i);
            history->noted[history->noted_count++] = noted;
            return true;
        }
        oldest = i;
        count++;
    }
    if (count == REF_PATHS_MAX_FOLDERS)
        end_changes(history, oldest);
    return false;
}

static int note_folder(struct history *history, const void *step, const char *path, bool is_late)
{
    struct object_id key;
    AUTO_CLOSE int git_folder = work_trees_open_folder(history->origin, path);
    if (git_folder < 0 || !tips_key(git_folder, &key) || !open_state(history))
        return -1;
    if (renew(history, step, &key))
        return 0;
    AUTO_CLOSE int lock = tips_begin_changes(history->folder, git_folder, is_late);
    struct noted *noted = lock < 0 ? NULL : array_append(&history->noted, &history->noted_count, sizeof(*noted));
    if (!noted)
        return -1;
    *noted = (struct noted){ step, key, take_fd(&git_folder), take_fd(&lock) };
    return 0;
}

int history_note_repository(struct history *history, const void *step, const struct root_file *git_folder)
{
    char path[PATH_MAX];
    return make_path(history, git_folder, path) ? note_folder(history, step, path, false) : -1;
}

static void note_folders_of(struct history *history, const struct root_file *file, bool is_late)
{
    char path[PATH_MAX];
    char folder[PATH_MAX];
    if (!make_path(history, file, path))
        return;
    for (size_t length = 0; (length = ref_paths_next_folder(path, length + 1));) {
        text_print(folder, sizeof(folder), "%.*s", (int)length, path);
        note_folder(history, NULL, folder, is_late);
    }
}

void history_note_change(struct history *history, const struct root_file *file)
{
    note_folders_of(history, file, false);
}

void history_note_change_made(struct history *history, const struct root_file *file)
{
    note_folders_of(history, file, true);
}

void history_end_step(struct history *history, const void *step)
{
    for (size_t i = history->noted_count; i-- > 0;)
        if (history->noted[i].step == step)
            end_changes(history, i);
    lookup_clear_cache(&history->cache);
}

static bool read_contents(int fd, struct buffer *contents)
{
    return lseek(fd, 0, SEEK_SET) == 0 && read_all(fd, GUARD_MAX_FILE_BYTES, contents) == 0;
}

static struct object_id hash_version(const char *path, mode_t mode, const struct buffer *contents)
{
    const char *type = S_ISLNK(mode) ? "link" : mode & ANY_EXECUTE ? "program" : "file";
    struct object_id parts[] = {
        object_id_compute(OBJECT_ID_SHA256_BYTES, "path", path, strlen(path)),
        object_id_compute(OBJECT_ID_SHA256_BYTES, type, contents->data, contents->size),
    };
    return object_id_compute(OBJECT_ID_SHA256_BYTES, "version", parts, sizeof(parts));
}

void history_note_version(struct history *history, const struct root_file *file, mode_t mode, int contents)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    char path[PATH_MAX];
    if (!make_path(history, file, path) || !read_contents(contents, &bytes) || !open_state(history))
        return;
    struct object_id version = hash_version(path, mode, &bytes);
    history_folder_add_version(history->folder, &version);
}

static bool was_in_place(const struct lookup *lookup)
{
    struct object_id version = hash_version(lookup->path, lookup->mode, lookup->contents);
    struct object_id executable = hash_version(lookup->path, lookup->mode | S_IXUSR, lookup->contents);
    return history_folder_has_version(lookup->history_folder, &version) ||
           history_folder_has_version(lookup->history_folder, &executable);
}

static bool look_up_in_time(struct history *history, struct lookup *lookup)
{
    uint64_t start_ms = clock_now_ms();
    uint64_t earned_ms = (start_ms - history->last_lookup_ms) / TIME_SHARE;
    history->spent_ms -= earned_ms < history->spent_ms ? earned_ms : history->spent_ms;
    uint64_t left_ms = history->spent_ms < RESERVE_MS ? RESERVE_MS - history->spent_ms : 0;
    lookup->deadline_ms = start_ms + (left_ms < LOOKUP_TIMEOUT_MS ? left_ms : LOOKUP_TIMEOUT_MS);
    bool found = lookup_in_repositories(lookup, &history->cache);
    history->last_lookup_ms = start_ms;
    history->spent_ms += clock_now_ms() - start_ms;
    return found;
}

bool history_has(struct history *history, const struct root_file *file, mode_t mode, int contents)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    char path[PATH_MAX];
    if (!(S_ISREG(mode) || S_ISLNK(mode)) || !make_path(history, file, path) || !read_contents(contents, &bytes) ||
        !open_state(history))
        return false;
    struct lookup lookup = { history->origin, history->folder, path, mode, .contents = &bytes };
    return was_in_place(&lookup) || templates_have_hook(history->origin, path, mode, &bytes) ||
           look_up_in_time(history, &lookup);
}

void history_close(struct history *history)
{
    if (!history)
        return;
    while (history->noted_count)
        end_changes(history, history->noted_count - 1);
    lookup_clear_cache(&history->cache);
    close_fd(&history->folder);
    free(history->noted);
    free(history);
}
