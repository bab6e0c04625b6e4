#include "workspace/stage/folder.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/places.h"
#include "protocol/file_api.h"
#include "store/snapshot/snapshot.h"
#include "store/snapshot/sweep.h"
#include "store/store.h"
#include "workspace/journal/stored.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#define DESCRIPTION "stage"

enum {
    DESCRIPTION_MAX_BYTES = 16 << 20,
    RULES_VERSION = 1,
    IDLE_TIMEOUT_MS = 1000,
    LIST_MAX_BYTES = INT_MAX,
};

struct stage_path stage_pending_path(const char *id, const char *suffix)
{
    struct stage_path path;
    text_print(path.text, sizeof(path.text), STAGE_PENDING "/%s.%s", id, suffix);
    return path;
}

static int open_stages(struct stage *stage, cordon_error *error)
{
    char path[PATH_MAX];
    AUTO_CLOSE int state = state_folder_open(error);
    if (state < 0)
        return state;
    stage->stages = open_folder(state, STAGES_FOLDER);
    if (stage->stages < 0 && errno == ENOENT && (mkdirat(state, STAGES_FOLDER, 0700) == 0 || errno == EEXIST))
        stage->stages = open_folder(state, STAGES_FOLDER);
    if (stage->stages < 0)
        return state_folder_fail(error, "open the folder for stages");
    char real[PATH_MAX];
    if (place_state(path, NULL) < 0 || !realpath(path, real))
        return fail_errno(error, "find the state folder");
    stage->folder = text_format("%s/" STAGES_FOLDER "/%s", real, stage->id);
    return stage->folder ? 0 : fail_memory(error);
}

/* A sweep takes a description with no lock for abandoned, so it may remove this one just before it has its lock. */
static int begin_description(struct stage *stage)
{
    struct stat status = { 0 };
    while (status.st_nlink == 0) {
        close_fd(&stage->description);
        stage->description = openat(stage->stages, stage_pending_path(stage->id, STAGE_UNFINISHED).text,
                                    O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (stage->description < 0 || TEMP_FAILURE_RETRY(flock(stage->description, LOCK_EX)) < 0 ||
            fstat(stage->description, &status) < 0)
            return -1;
    }
    return 0;
}

/* The description is written among the pending files and moved into the folder when the stage is established. */
int stage_make_folder(struct stage *stage, cordon_error *error)
{
    int status = open_stages(stage, error);
    if (status < 0)
        return status;
    AUTO(buffer_free) struct buffer header = { 0 };
    stored_put_header(&header, "cordon stage");
    stage->written_here = true;
    (void)mkdirat(stage->stages, STAGE_PENDING, 0700);
    if (begin_description(stage) < 0 || write_all(stage->description, header.data, header.size) < 0 ||
        mkdirat(stage->stages, stage->id, 0700) < 0 || (stage->dir = open_folder(stage->stages, stage->id)) < 0)
        return state_folder_fail(error, "make the stage");
    stage_attach_trees(stage);
    return 0;
}

/* As letters, since the kinds' numbers are only good within one build. */
static const char rule_letters[] = {
    [RULE_DENY] = 'd',       [RULE_PROTECT] = 'p',    [RULE_UNPROTECT] = 'u', [RULE_HOLD] = 'h',
    [RULE_GIT_CONFIG] = 'c', [RULE_HOOKS_PATH] = 'k', [RULE_GRANT] = 'g',
};

static void put_rules(struct buffer *body, const struct guard_setup *rules)
{
    buffer_put_u8(body, RULES_VERSION);
    buffer_put_u8(body, rules->area_count && rules->areas[0].kind == AREA_WORKSPACE);
    buffer_put_string(body, rules->home);
    buffer_put_u32(body, (uint32_t)rules->rule_count);
    for (const struct guard_rule *rule = rules->rules; rule < rules->rules + rules->rule_count; rule++) {
        body->failed |= rule->kind >= sizeof(rule_letters);
        buffer_put_u8(body, body->failed ? 0 : (uint8_t)rule_letters[rule->kind]);
        buffer_put_string(body, rule->base);
        buffer_put_string(body, rule->pattern);
    }
}

/* The stages of Cordon 0.1 end before their rules. Those list git's files as protected, and a grant as unprotected. */
static void get_rules(struct cursor *bytes, struct stage *stage)
{
    bool is_stored = bytes->left > 0;
    bytes->failed |= is_stored && cursor_u8(bytes) != RULES_VERSION;
    stage_add_areas(stage, !is_stored || cursor_u8(bytes));
    stage->rules.home = strdup(is_stored ? cursor_string(bytes) : "");
    for (uint32_t count = is_stored ? cursor_u32(bytes) : 0; count > 0 && !bytes->failed; count--) {
        const char *letter = memchr(rule_letters, cursor_u8(bytes), sizeof(rule_letters));
        const char *base = cursor_string(bytes);
        const char *pattern = cursor_string(bytes);
        bytes->failed |= !letter;
        if (letter)
            guard_setup_add_rule(&stage->rules, (enum guard_rule_kind)(letter - rule_letters), base, pattern);
    }
    bytes->failed |= stage->rules.failed || !stage->rules.home;
}

int stage_write_description(struct stage *stage, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_u8(&body, stage->kind);
    stored_put_time(&body, stage->created);
    buffer_put_u8(&body, (uint8_t)stage->root_count);
    for (size_t i = 0; i < stage->root_count; i++) {
        buffer_put_string(&body, stage->roots[i].path);
        buffer_put_u64(&body, stage->root_ids[i].inode);
        stored_put_time(&body, stage->root_ids[i].born);
    }
    buffer_put_strings(&body, &stage->protected);
    buffer_put_strings(&body, &stage->unprotected);
    put_rules(&body, &stage->rules);
    if (body.failed)
        return fail_memory(error);
    if (write_all(stage->description, body.data, body.size) < 0 ||
        renameat(stage->stages, stage_pending_path(stage->id, STAGE_UNFINISHED).text, stage->dir, DESCRIPTION) < 0)
        return state_folder_fail(error, "describe the stage");
    stage->established = true;
    return 0;
}

static int read_description(struct stage *stage, cordon_error *error)
{
    AUTO(buffer_free) struct buffer stored = { 0 };
    if (read_all(stage->description, DESCRIPTION_MAX_BYTES, &stored) < 0)
        return fail_errno(error, "read stage %s", stage->id);
    struct cursor bytes = cursor_over(stored.data, stored.size);
    int status = stored_check_header(&bytes, "cordon stage", error);
    if (status < 0)
        return status;
    stage->kind = cursor_u8(&bytes);
    stage->created = stored_get_time(&bytes);
    size_t root_count = cursor_u8(&bytes);
    while (stage->root_count < root_count && stage->root_count < STAGE_MAX_ROOTS) {
        struct stage_root_id *id = &stage->root_ids[stage->root_count];
        struct change_root *root = &stage->roots[stage->root_count++];
        *root = (struct change_root){ .path = strdup(cursor_string(&bytes)), .host = -1 };
        id->inode = cursor_u64(&bytes);
        id->born = stored_get_time(&bytes);
        bytes.failed |= !root->path;
    }
    stage_attach_trees(stage);
    cursor_strings(&bytes, &stage->protected);
    cursor_strings(&bytes, &stage->unprotected);
    if (!bytes.failed)
        get_rules(&bytes, stage);
    if (bytes.failed || bytes.left || root_count == 0 || root_count > STAGE_MAX_ROOTS ||
        stage->kind > STAGE_KIND_TRANSFERRED)
        return fail(error, CORDON_ERROR_PROTOCOL, "the stage's own files are damaged");
    return 0;
}

static int no_stage(const struct stage *stage, cordon_error *error)
{
    if (errno != ENOENT)
        return fail_errno(error, "open stage %s", stage->id);
    return fail(error, CORDON_ERROR_NOT_FOUND,
                "%s has no stage: it was started without --stage, or has been committed or discarded", stage->id);
}

static int open_existing(struct stage *stage, unsigned flags, cordon_error *error)
{
    int status = open_stages(stage, error);
    if (status < 0)
        return status;
    if ((stage->dir = open_folder(stage->stages, stage->id)) < 0)
        return no_stage(stage, error);
    if ((status = stage_lock(stage, flags & OPEN_AT_ONCE ? 0 : STAGE_LOCK_TIMEOUT_MS, error)) < 0)
        return status;
    if ((stage->description = openat(stage->dir, DESCRIPTION, O_RDONLY | O_CLOEXEC)) < 0)
        return no_stage(stage, error);
    stage->established = true;
    status = read_description(stage, error);
    return flags & OPEN_EVEN_DAMAGED ? 0 : status;
}

struct stage *stage_open(const char *id, unsigned flags, cordon_error *error)
{
    AUTO_STAGE *stage = stage_new(error);
    if (!stage)
        return NULL;
    text_print(stage->id, sizeof(stage->id), "%s", id);
    return open_existing(stage, flags, error) < 0 ? NULL : take_pointer(&stage);
}

bool stage_in_use(const struct stage *stage)
{
    AUTO_CLOSE int fd = openat(stage->dir, DESCRIPTION, O_RDONLY | O_CLOEXEC);
    bool held = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0;
    flock(fd, LOCK_UN);
    return held || faccessat(stage->dir, STAGE_REMOTE_MARKER, F_OK, 0) == 0;
}

int stage_require_idle(const struct stage *stage, cordon_error *error)
{
    for (uint64_t deadline_ms = clock_now_ms() + IDLE_TIMEOUT_MS; stage_in_use(stage);) {
        if (clock_now_ms() >= deadline_ms)
            return fail(error, CORDON_ERROR_CONFLICT,
                        "stage %s is still in use: let its command end, or destroy its sandbox first", stage->id);
        stage_unlock(stage); /* the keeper needs it in order to finish */
        usleep(STAGE_LOCK_RETRY_US);
        int status = stage_lock(stage, STAGE_LOCK_TIMEOUT_MS, error);
        if (status < 0)
            return status;
    }
    return faccessat(stage->dir, DESCRIPTION, F_OK, 0) < 0 ? no_stage(stage, error) : 0;
}

/* The folder decides. If its record cannot be written now, the next use of the id corrects it. */
void stage_update_record(const char *id, bool staged, const char *event)
{
    AUTO_STORE struct store *store = store_open(NULL);
    if (store)
        store_set_staged(store, id, staged, event, "adm", NULL);
}

/* Without its description it is no stage any more, and a sweep finishes the removal should this be killed. */
int stage_remove(struct stage *stage, const char *event, cordon_error *error)
{
    struct stage_path unfinished = stage_pending_path(stage->id, STAGE_UNFINISHED);
    if (stage->established) {
        flock(stage->description, LOCK_EX | LOCK_NB);
        if (renameat(stage->dir, DESCRIPTION, stage->stages, unfinished.text) < 0 &&
            unlinkat(stage->dir, DESCRIPTION, 0) < 0)
            return fail_errno(error, "remove stage %s", stage->id);
    }
    bool used_layers = stage->established && faccessat(stage->dir, SNAPSHOT_USES, F_OK, 0) == 0;
    if (stage->dir >= 0 && remove_tree(stage->stages, stage->id) < 0)
        return fail_errno(error, "remove '%s'", stage->folder);
    if (used_layers)
        snapshots_sweep();
    if (stage->dir < 0 && stage->description >= 0)
        unlinkat(stage->stages, stage->id, AT_REMOVEDIR); /* it may have been made and then not opened */
    if (stage->established)
        stage_update_record(stage->id, false, event);
    if (stage->description >= 0)
        unlinkat(stage->stages, unfinished.text, 0);
    return 0;
}

void stage_reclaim(int stages, const char *id)
{
    struct stage_path unfinished = stage_pending_path(id, STAGE_UNFINISHED);
    struct stat locked;
    struct stat named;
    AUTO_CLOSE int fd = openat(stages, unfinished.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &locked) < 0)
        return;
    /* Its maker may have established it and gone since it was opened here. */
    if (fstatat(stages, unfinished.text, &named, 0) < 0 || named.st_ino != locked.st_ino || remove_tree(stages, id) < 0)
        return;
    if (locked.st_size > 0) /* otherwise its maker may be alive, and about to begin again */
        stage_update_record(id, false, NULL);
    unlinkat(stages, unfinished.text, 0);
}

int stage_save_list(const struct stage *stage, const char *name, const struct changes *changes, bool durable,
                    cordon_error *error)
{
    AUTO(buffer_free) struct buffer out = { 0 };
    stored_put_header(&out, "cordon changes");
    changes_put(&out, changes);
    if (out.failed)
        return fail_memory(error);
    AUTO_CLOSE int fd = openat(stage->dir, "draft", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || write_all(fd, out.data, out.size) < 0 || (durable && fsync(fd) < 0) ||
        renameat(stage->dir, "draft", stage->dir, name) < 0 || (durable && fsync(stage->dir) < 0))
        return state_folder_fail(error, "list the stage's files");
    return 0;
}

int stage_load_list(const struct stage *stage, const char *name, struct changes *changes, cordon_error *error)
{
    AUTO(buffer_free) struct buffer stored = { 0 };
    if (file_read(stage->dir, name, LIST_MAX_BYTES, &stored) < 0)
        return files_fail(error, "read the stage's", name);
    struct cursor bytes = cursor_over(stored.data, stored.size);
    int status = stored_check_header(&bytes, "cordon changes", error);
    return status < 0 ? status : changes_get(&bytes, stage->root_count, changes, error);
}
