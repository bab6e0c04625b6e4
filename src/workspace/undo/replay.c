#include "workspace/undo/replay.h"

#include "base/scope.h"
#include "base/text.h"
#include "workspace/undo/log_reader.h"

#include <search.h>
#include <string.h>

/* The broker logs the state of an open file that has changed once a second. */
enum { KILL_SLACK_MS = 2000 };

struct inode {
    uint64_t number;
    uint8_t root;
    struct model_file *file;
};

struct replay {
    struct model *model;
    void *inodes;             /* the file that had each number last */
    struct log_record change; /* it waits for its outcome, unless its kind is 0 */
    char path[PATH_MAX], to[PATH_MAX];
};

static void replay_free(struct replay *replay)
{
    tdestroy(replay->inodes, free);
}

static int compare_inodes(const void *left, const void *right)
{
    const struct inode *a = left;
    const struct inode *b = right;
    return a->root != b->root ? a->root - b->root : (a->number > b->number) - (a->number < b->number);
}

static struct model_file *find_inode(struct replay *replay, uint8_t root, uint64_t number)
{
    struct inode **found = tfind(&(struct inode){ number, root, NULL }, &replay->inodes, compare_inodes);
    return found ? (*found)->file : NULL;
}

static struct model_file *add_file(struct replay *replay, const struct file_state *state, bool is_made)
{
    struct model_file *file = model_add_file(replay->model, replay->change.root, state);
    AUTO_FREE struct inode *inode = file ? malloc(sizeof(*inode)) : NULL;
    if (!inode)
        return NULL;
    *inode = (struct inode){ state->inode, file->root, file };
    struct inode **found = tsearch(inode, &replay->inodes, compare_inodes);
    if (!found)
        return NULL;
    (*found)->file = file;
    if (*found == inode)
        take_pointer(&inode);
    file->is_made = is_made;
    return file;
}

static bool is_same_file(const struct file_state *a, const struct file_state *b)
{
    return a->inode == b->inode && !((a->mode ^ b->mode) & S_IFMT);
}

/* The file that is known under another name. A number alone does not tell: it is used again, also on other devices. */
static struct model_file *find_by_state(struct replay *replay, const struct file_state *state, uint32_t other_names)
{
    struct model_file *file = find_inode(replay, replay->change.root, state->inode);
    bool is_it = file && !S_ISDIR(state->mode) && is_same_file(&file->last, state) && file->last.link_count > 0 &&
                 file->name_count + other_names <= state->link_count;
    return is_it ? file : NULL;
}

/* Compares what the broker found with what the step had left. */
static void see_again(struct model_file *file, const struct file_state *state)
{
    if (S_ISDIR(state->mode) && !file->last.inode)
        file->first = *state;
    else if (!file->is_open && !S_ISFIFO(state->mode) && !file_state_alike(&file->last, state))
        file->is_disturbed = true;
    file->is_shared |= !S_ISDIR(state->mode) && state->link_count > 1;
    file->last = *state;
}

/* The entry at `path`, where the broker found `state`. */
static struct model_entry *see(struct replay *replay, const char *path, const struct file_state *state)
{
    bool is_new;
    struct model_entry *entry = model_add_path(replay->model, replay->change.root, path, &is_new);
    struct model_file *file = entry ? entry->last : NULL;
    if (!entry || (!file && !state->mode))
        return entry;
    if (file && (S_ISDIR(state->mode) ? model_is_folder(file) : is_same_file(&file->last, state))) {
        see_again(file, state);
        return entry;
    }
    errno = EINVAL;
    if (!entry->folder)
        return NULL;
    file = state->mode ? find_by_state(replay, state, 1) : NULL;
    if (state->mode && !file && !(file = add_file(replay, state, !is_new)))
        return NULL;
    if (file)
        see_again(file, state);
    if (is_new && !file->is_made) {
        model_set_first(entry, file);
        return entry;
    }
    /* A new file that someone else has removed is no loss. */
    entry->is_disturbed |= file || entry->first;
    model_set_last(entry, file);
    return entry;
}

/* Only the first save has the old version. If that one is missing, a later one must not stand in for it. */
static void note_save(struct model_file *file, const struct log_record *change)
{
    if (file->is_made || file->saved || file->is_written)
        return;
    file->saved = change->saved;
    file->saved_size_bytes = file->last.size_bytes;
    file->saved_modified = file->last.modified;
}

static void remove_name(struct model_entry *entry, const struct log_record *change)
{
    struct model_file *file = entry->last;
    note_save(file, change);
    file->last.link_count = model_is_folder(file) || !file->last.link_count ? 0 : file->last.link_count - 1;
    model_set_last(entry, NULL);
}

/* A folder that is removed and made again counts as the same one, so that only what differs in it is a change. */
static struct model_file *create(struct replay *replay, struct model_entry *entry, const struct file_state *state)
{
    struct model_file *first = entry->first;
    if (!S_ISDIR(state->mode) || !model_is_folder(first) || first->last_entry || !first->last.inode)
        return add_file(replay, state, true);
    first->is_written = true;
    return first;
}

static struct model_file *link_file(struct replay *replay, const struct file_state *state)
{
    struct model_file *file = find_by_state(replay, state, 0);
    if (!file && !(file = add_file(replay, state, state->link_count == 0)))
        return NULL;
    see_again(file, state);
    file->is_shared |= state->link_count > 0;
    return file;
}

static bool lies_in(const struct model_entry *entry, const struct model_entry *top)
{
    for (size_t depth = 0; entry && depth < MODEL_MAX_DEPTH; depth++, entry = model_parent(entry, VIEW_LAST))
        if (entry == top)
            return true;
    return false;
}

static struct model_file *move(struct replay *replay, struct model_entry *from)
{
    const struct log_record *change = &replay->change;
    struct model_entry *to = see(replay, change->to, &change->replaced);
    struct model_file *file = from->last;
    if (!to)
        return NULL;
    errno = EINVAL;
    if (!file || lies_in(from, to) || lies_in(to, from))
        return NULL;
    if (to->last && change->kind == LOG_RENAME)
        remove_name(to, change);
    struct model_file *other = to->last;
    model_set_last(to, file);
    model_set_last(from, other);
    if (other)
        other->last.changed = (struct timespec){ 0 }; /* the outcome has only one side */
    return file;
}

static bool is_well_formed(const struct log_record *change, const struct file_state *after)
{
    bool adds = change->kind == LOG_CREATE || change->kind == LOG_LINK;
    bool keeps_name = change->kind == LOG_WRITE || change->kind == LOG_ATTRIBUTES;
    return (change->state.mode & S_IFMT) && (keeps_name || change->path[0]) &&
           (change->kind != LOG_LINK || !S_ISDIR(change->state.mode)) && (!adds || after->mode);
}

/* `after` is the outcome's state. Returns the file that was changed. */
static struct model_file *apply(struct replay *replay, const struct file_state *after)
{
    const struct log_record *change = &replay->change;
    bool adds = change->kind == LOG_CREATE || change->kind == LOG_LINK;
    errno = EINVAL;
    struct model_entry *entry = is_well_formed(change, after)
                                    ? see(replay, change->path, adds ? &(struct file_state){ 0 } : &change->state)
                                    : NULL;
    if (!entry)
        return NULL;
    struct model_file *file = entry->last;
    if (adds) {
        file = change->kind == LOG_CREATE ? create(replay, entry, after) : link_file(replay, &change->state);
        model_set_last(entry, file);
    } else if (change->kind == LOG_REMOVE) {
        remove_name(entry, change);
        return file;
    } else if (change->kind == LOG_WRITE) {
        note_save(file, change);
        file->is_written = true;
    } else if (change->kind == LOG_ATTRIBUTES) {
        file->has_times_set |= file_time_compare(file->last.modified, after->modified) != 0;
    } else {
        file = move(replay, entry);
    }
    /* The host may have been quicker than the broker's second look. */
    if (file && (change->kind == LOG_CREATE || is_same_file(after, &file->last)))
        file->last = *after;
    if (file)
        file->is_open |= change->opened;
    return file;
}

/* Saving a file moves its change time on, even if the change then fails. */
static void note_failure(struct replay *replay)
{
    const struct log_record *change = &replay->change;
    uint64_t inode = change->kind == LOG_RENAME ? change->replaced.inode : change->state.inode;
    struct model_file *file = change->saved ? find_inode(replay, change->root, inode) : NULL;
    if (file)
        file->last.changed = (struct timespec){ 0 };
}

static int take_outcome(struct replay *replay, const struct log_record *outcome)
{
    const struct log_record *change = &replay->change;
    /* Someone else removed the new file at once. */
    bool has_vanished = (change->kind == LOG_CREATE || change->kind == LOG_LINK) && !outcome->state.mode;
    int status = 0;
    errno = EINVAL;
    if (!change->kind)
        return -1;
    if (outcome->failed)
        note_failure(replay);
    else if (!has_vanished && !apply(replay, &outcome->state))
        status = -1;
    replay->change.kind = 0;
    return status;
}

/* Where one file was granted, a command's log must name no other, since their folder was not. */
static const char *path_in_root(const struct step *step, const struct log_record *record)
{
    const char *only_name = step->root_ids[record->root].only_name;
    if (!only_name[0] || step->kind != STEP_COMMAND)
        return record->path;
    bool is_in_place = record->kind == LOG_CREATE || record->kind == LOG_WRITE || record->kind == LOG_ATTRIBUTES;
    return is_in_place && !record->path[0] && S_ISREG(record->state.mode) ? only_name : NULL;
}

static int take_record(struct replay *replay, const struct log_record *record)
{
    if (record->kind == LOG_OUTCOME)
        return take_outcome(replay, record);
    if (record->kind == LOG_SETTLED) {
        struct model_file *file = find_inode(replay, record->root, record->state.inode);
        if (file && file->is_open && S_ISREG(file->last.mode) && S_ISREG(record->state.mode)) {
            file->last = record->state;
            file->is_open = record->opened;
        }
        return 0;
    }
    const char *path = path_in_root(replay->model->step, record);
    errno = EINVAL;
    if (!path || replay->change.kind || !text_print(replay->path, PATH_MAX, "%s", path) ||
        !text_print(replay->to, PATH_MAX, "%s", record->to))
        return -1;
    replay->change = *record;
    replay->change.path = replay->path;
    replay->change.to = replay->to;
    return 0;
}

/* The files tell whether the last change happened. The review then treats its file as one that was left open. */
static int take_unfinished_change(struct replay *replay)
{
    struct model *model = replay->model;
    struct log_record *change = &replay->change;
    bool moves = change->kind == LOG_RENAME || change->kind == LOG_EXCHANGE;
    struct file_state now = { 0 };
    const char *path = moves ? change->to : change->path;
    file_state_beneath(model->step->roots[change->root].host, path[0] ? path : ".", &now);
    bool is_there = now.mode && !((now.mode ^ change->state.mode) & S_IFMT) &&
                    (change->kind == LOG_CREATE || now.inode == change->state.inode);
    bool changes_in_place = change->kind == LOG_WRITE || change->kind == LOG_ATTRIBUTES;
    bool is_late = (int64_t)now.modified.tv_sec > model->last_sign_ms / 1000 && model->step->kind == STEP_COMMAND;
    model->lacks_outcome = true;
    model->has_failed = !changes_in_place && (change->kind == LOG_REMOVE ? is_there : !is_there);
    if (model->has_failed || (change->kind == LOG_CREATE && is_late)) {
        model->has_failed = true;
        note_failure(replay);
        return 0;
    }
    struct model_file *file = apply(replay, change->kind == LOG_CREATE ? &now : &change->state);
    if (!file)
        return -1;
    file->last.changed = (struct timespec){ 0 };
    file->last.link_count += change->kind == LOG_LINK;
    file->is_open |= changes_in_place;
    model->unfinished = change->kind == LOG_REMOVE ? NULL : file;
    return 0;
}

static int fail_to_replay(const struct step *step, cordon_error *error)
{
    if (errno == E2BIG)
        return fail(error, CORDON_ERROR_LIMIT, "step %s touched over %d paths, which is too many to show or undo",
                    step->id, CHANGES_MAX_COUNT);
    if (errno == EINVAL || errno == EBADMSG || errno == ENAMETOOLONG)
        return fail(error, CORDON_ERROR_PROTOCOL, "the files of step %s are damaged", step->id);
    return fail_errno(error, "read step %s", step->id);
}

static int64_t find_last_sign_ms(const struct step *step, int64_t last_record_ms)
{
    if (step->summary.ended_us)
        return (int64_t)step->summary.ended_us / 1000;
    return last_record_ms > INT64_MAX - KILL_SLACK_MS ? INT64_MAX : last_record_ms + KILL_SLACK_MS;
}

int replay_log(struct model *model, cordon_error *error)
{
    struct step *step = model->step;
    AUTO(replay_free) struct replay replay = { .model = model };
    AUTO_LOG_READER reader = log_reader_open(step);
    struct log_record record;
    int64_t last_record_ms = 0;
    while (!model->is_cut && log_reader_next(&reader, &record)) {
        int status = record.kind < LOG_OUTCOME ? step_find_root(step, record.root, error) : 0;
        if (status < 0)
            return status;
        model->began_ms = model->began_ms ? model->began_ms : record.time_ms;
        last_record_ms = record.time_ms;
        if (!(model->is_cut = record.kind == LOG_CUT) && take_record(&replay, &record) < 0)
            return fail_to_replay(step, error);
    }
    model->log_bytes = reader.whole_bytes;
    model->is_cut |= step->summary.cut_cause != 0;
    model->last_sign_ms = find_last_sign_ms(step, last_record_ms);
    if ((errno = reader.cause) || (replay.change.kind && take_unfinished_change(&replay) < 0))
        return fail_to_replay(step, error);
    return 0;
}
