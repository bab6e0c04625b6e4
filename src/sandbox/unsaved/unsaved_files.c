#include "sandbox/unsaved/unsaved_files.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "protocol/tree.h"
#include "sandbox/core/file_task.h"
#include "sandbox/unsaved/kept_folder.h"
#include "sandbox/unsaved/unsaved_places.h"
#include "store/snapshot/snapshot.h"

#include <fcntl.h>
#include <string.h>

/* The guest is not trusted, and may be silent or endless on purpose. */
enum { SILENCE_MS = 10 * 1000, FETCH_TIMEOUT_MS = 120 * 1000, MAX_NAME_BYTES = 60 };

/* The first group belongs to the task's thread while that runs. */
struct fetch {
    struct kept_folder folder;
    struct strings notices;

    struct file_task task;
    struct timer deadline;
    void (*done)(void *owner);
    void *owner;
};

struct unsaved_files {
    struct plan *plan;
    struct unsaved_places places;
    bool found, asked;
    struct fetch *fetch; /* while it is under way */
};

int unsaved_files_open(struct keeper *keeper, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    AUTO(unsaved_places_free) struct unsaved_places places = { 0 };
    unsaved_places_find(&keeper->instance, &places);
    for (size_t i = 0; i < places.count; i++) {
        buffer_put_u8(&body, (uint8_t)places.items[i].kind);
        buffer_put_string(&body, places.items[i].path);
    }
    if (places.failed || body.failed || (places.count && !(keeper->unsaved = malloc(sizeof(*keeper->unsaved)))))
        return fail_memory(error);
    if (places.count) {
        *keeper->unsaved = (struct unsaved_files){ .plan = keeper->plan, .places = places };
        places = (struct unsaved_places){ 0 };
    }
    const struct snapshot *restored = keeper->plan->restored;
    if (keeper->unsaved && !(restored && restored->has_processes)) /* whose guest watches them already */
        channel_post(keeper->channel, GUEST_WATCH_UNSAVED, 0, &body);
    return 0;
}

void unsaved_files_note_found(struct keeper *keeper)
{
    if (keeper->unsaved)
        keeper->unsaved->found = true;
}

/* Reads the guest's names as one harmless line; NULL if there are none. */
static char *read_names(struct cursor *body)
{
    AUTO(buffer_free) struct buffer line = { 0 };
    uint32_t total = cursor_u32(body);
    uint32_t listed = cursor_u32(body);
    uint32_t shown = 0;
    for (; shown < listed && shown < UNSAVED_MAX_NAMES; shown++) {
        const char *name = cursor_string(body);
        buffer_add_format(&line, "%s'%.*s%s'", shown ? ", " : "", MAX_NAME_BYTES, name,
                          strlen(name) > MAX_NAME_BYTES ? "..." : "");
    }
    if (total > shown)
        buffer_add_format(&line, " and %u more", total - shown);
    return line.size && !line.failed ? text_printable(line.data) : NULL;
}

static void report_loss(struct fetch *fetch, const struct unsaved_place *place, const char *names)
{
    if (place->kind == UNSAVED_GRANTED_FILE)
        strings_add_format(&fetch->notices, "the host replaced '%s', and what the sandbox wrote went to the old file",
                           place->name);
    else
        strings_add_format(&fetch->notices, "left in the sandbox's private %s, and not saved to the host: %s",
                           place->kind == UNSAVED_HOME ? "home" : "workspace", names ? names : "files");
}

/* A user who has come by ssh reads this on another machine, and so is told the host's name. */
static void report_copy(struct fetch *fetch, const char *path)
{
    char host[HOST_NAME_MAX + 1];
    bool is_remote = getenv("SSH_CONNECTION") && gethostname(host, sizeof(host)) == 0;
    strings_add_format(&fetch->notices, "a copy is kept%s%s for %d days: %s", is_remote ? " on " : "",
                       is_remote ? host : "", KEPT_DAYS, path);
}

static bool copy_path(const struct unsaved_files *unsaved, size_t index, char out[PATH_MAX])
{
    const struct unsaved_place *place = &unsaved->places.items[index];
    const char *folder = unsaved->fetch->folder.path;
    if (place->kind == UNSAVED_GRANTED_FILE)
        return text_print(out, PATH_MAX, "%s/%zu-%.200s", folder, index, path_name(place->name));
    return path_join(out, folder, place->kind == UNSAVED_HOME ? "home" : "workspace");
}

static int receive_tree(struct fetch *fetch, const char *path, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    uint64_t room_bytes = kept_folder_room_bytes(&fetch->folder);
    /* The top of the tree is not counted, and a limit of 0 would be none. */
    const struct tree_options options = { .max_bytes = room_bytes + 1,
                                          .max_entries = room_bytes / UNSAVED_BLOCK_BYTES + 1,
                                          .spares_disk = true };
    AUTO_CLOSE int dir = open(fetch->folder.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0)
        return fail_errno(error, "open '%s'", fetch->folder.path);
    buffer_put_u64(&body, room_bytes);
    int status = files_send_body(&fetch->task.link, FILES_DATA, &body, error);
    if (status == 0)
        status = tree_receive(&fetch->task.link, dir, path_name(path), path, &options, error);
    if (faccessat(dir, path_name(path), F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        report_copy(fetch, path);
    return status < 0 ? status : files_expect(&fetch->task.link, FILES_DATA, error);
}

static int keep_place(const struct unsaved_files *unsaved, size_t index, cordon_error *error)
{
    struct fetch *fetch = unsaved->fetch;
    char path[PATH_MAX];
    AUTO_FREE char *found = read_names(&fetch->task.link.message.body);
    report_loss(fetch, &unsaved->places.items[index], found);
    const char *prefix = unsaved->plan->one_shot ? "run" : unsaved->plan->id;
    int status = fetch->folder.path[0] ? 0 : kept_folder_make(&fetch->folder, prefix, error);
    if (status < 0)
        return status;
    if (!copy_path(unsaved, index, path))
        return fail_errno(error, "use '%s'", fetch->folder.path);
    if ((status = receive_tree(fetch, path, error)) < 0)
        return status;
    AUTO_FREE char *left_out = read_names(&fetch->task.link.message.body);
    if (left_out)
        strings_add_format(&fetch->notices, "not kept, being too deep or over %d GiB (%d GiB for all sandboxes): %s",
                           KEPT_MAX_GIB, KEPT_TOTAL_MAX_GIB, left_out);
    return 0;
}

static int keep_all(const struct unsaved_files *unsaved, cordon_error *error)
{
    struct files_link *link = &unsaved->fetch->task.link;
    for (size_t next = 0;;) {
        int type = files_receive(link, error);
        if (type < 0 || type == FILES_DONE)
            return type;
        size_t index = cursor_u32(&link->message.body);
        if (type != FILES_DATA || index < next || index >= unsaved->places.count ||
            unsaved->places.items[index].kind > UNSAVED_GRANTED_FILE)
            return files_unexpected(&link->message, error);
        int status = keep_place(unsaved, index, error);
        if (status < 0)
            return status;
        next = index + 1;
    }
}

static void report_failure(struct strings *notices, const cordon_error *cause)
{
    AUTO_FREE char *text = text_printable(cause->message);
    strings_add_format(notices, "files left in the sandbox's private home may be lost: %s", text ? text : "");
}

static void run_fetch(void *argument)
{
    const struct unsaved_files *unsaved = argument;
    struct fetch *fetch = unsaved->fetch;
    cordon_error cause;
    if (keep_all(unsaved, &cause) < 0)
        report_failure(&fetch->notices, &cause);
    if (fetch->folder.path[0])
        rmdir(fetch->folder.path); /* if nothing has arrived */
}

static void on_deadline(void *owner)
{
    struct unsaved_files *unsaved = owner;
    strings_add_format(&unsaved->plan->notices, "copying the sandbox's unsaved files was given up after %d seconds",
                       FETCH_TIMEOUT_MS / 1000);
    file_task_interrupt(&unsaved->fetch->task);
}

static void end_fetch(struct unsaved_files *unsaved)
{
    AUTO_FREE struct fetch *fetch = unsaved->fetch;
    file_task_stop(&fetch->task);
    timer_stop(&fetch->deadline);
    strings_add_all(&unsaved->plan->notices, &fetch->notices);
    strings_free(&fetch->notices);
    unsaved->fetch = NULL;
}

static void on_fetch_ended(void *owner)
{
    struct unsaved_files *unsaved = owner;
    void (*done)(void *) = unsaved->fetch->done;
    void *done_owner = unsaved->fetch->owner;
    end_fetch(unsaved);
    done(done_owner);
}

static int start_fetch(struct keeper *keeper, void (*done)(void *owner), void *owner, cordon_error *error)
{
    const struct files_request request = { .type = FILES_UNSAVED_OUT, .path = "/" };
    struct unsaved_files *unsaved = keeper->unsaved;
    struct fetch *fetch = unsaved->fetch = malloc(sizeof(*fetch));
    if (!fetch)
        return fail_memory(error);
    *fetch = (struct fetch){
        .task = { .run = run_fetch, .ended = on_fetch_ended, .owner = unsaved, .silence_ms = SILENCE_MS },
        .deadline = { .due = on_deadline, .owner = unsaved },
        .done = done,
        .owner = owner,
    };
    int status = file_task_start(&fetch->task, keeper, &request, error);
    if (status < 0)
        free(take_pointer(&unsaved->fetch));
    else
        timer_start(keeper->loop, &fetch->deadline, FETCH_TIMEOUT_MS);
    return status;
}

bool unsaved_files_fetch(struct keeper *keeper, void (*done)(void *owner), void *owner)
{
    struct unsaved_files *unsaved = keeper->unsaved;
    cordon_error cause;
    if (!unsaved || !unsaved->found || unsaved->asked)
        return unsaved && unsaved->fetch;
    unsaved->asked = true;
    if (start_fetch(keeper, done, owner, &cause) == 0)
        return true;
    report_failure(&keeper->plan->notices, &cause);
    return false;
}

static void do_nothing(void *owner)
{
    (void)owner;
}

void unsaved_files_fetch_now(struct keeper *keeper)
{
    unsaved_files_note_found(keeper);
    while (unsaved_files_fetch(keeper, do_nothing, NULL) && loop_turn(keeper->loop, NULL) == 0)
        continue;
}

void unsaved_files_close(struct keeper *keeper)
{
    AUTO_FREE struct unsaved_files *unsaved = take_pointer(&keeper->unsaved);
    if (!unsaved)
        return;
    if (unsaved->fetch)
        end_fetch(unsaved);
    unsaved_places_free(&unsaved->places);
}
