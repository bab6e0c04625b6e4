#include "sandbox/supervisor/profile_outputs.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/places.h"
#include "policy/profile_use.h"
#include "protocol/tree.h"
#include "sandbox/core/file_task.h"
#include "sandbox/supervisor/record_updates.h"

#include <fcntl.h>
#include <string.h>

/* For each output. Its sender is not trusted, and may be slow or endless on purpose. */
enum { OUTPUT_MAX_BYTES = 1 << 30, OUTPUT_MAX_ENTRIES = 100 * 1000, OUTPUT_TIMEOUT_MS = 120 * 1000 };

struct copy {
    struct file_task task;
    int dir;
    const char *output;
    bool ended;
    int status;
    cordon_error error;
};

static void receive(void *owner)
{
    static const struct tree_options options = { .max_bytes = OUTPUT_MAX_BYTES,
                                                 .max_entries = OUTPUT_MAX_ENTRIES,
                                                 .spares_disk = true };
    struct copy *copy = owner;
    copy->status =
        tree_receive(&copy->task.link, copy->dir, path_name(copy->output), copy->output, &options, &copy->error);
}

static void on_ended(void *owner)
{
    struct copy *copy = owner;
    copy->ended = true;
}

static int copy_tree(struct supervisor *supervisor, const char *inside, int dir, const char *output,
                     cordon_error *error)
{
    const struct files_request request = { .type = FILES_TREE_OUT, .path = inside };
    struct copy copy = { .task = { .run = receive, .ended = on_ended, .owner = &copy }, .dir = dir, .output = output };
    int status = file_task_start(&copy.task, supervisor->keeper, &request, error);
    if (status < 0)
        return status;
    status = loop_until(&supervisor->loop, &copy.ended, OUTPUT_TIMEOUT_MS, error);
    file_task_stop(&copy.task);
    if (status == 0 && copy.status < 0)
        *error = copy.error;
    return status < 0 ? status : copy.status;
}

/* An earlier output may have put a link of the sandbox's choosing on the way, so none is followed. */
static int open_parent(int top, const char *output)
{
    AUTO_CLOSE int dir = fcntl(top, F_DUPFD_CLOEXEC, 0);
    for (const char *slash; dir >= 0 && (slash = strchr(output, '/')); output = slash + 1) {
        char name[NAME_MAX + 1];
        if (!text_print(name, sizeof(name), "%.*s", (int)(slash - output), output) ||
            (mkdirat(dir, name, 0700) < 0 && errno != EEXIST))
            return -1;
        AUTO_CLOSE int parent = take_fd(&dir);
        dir = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return take_fd(&dir);
}

static int collect(struct supervisor *supervisor, int top, const char *stated, cordon_error *error)
{
    char inside[PATH_MAX];
    char rooted[PATH_MAX];
    if (!path_join(inside, supervisor->keeper->plan->workspace, stated) || !path_join(rooted, "/", stated))
        return fail_errno(error, "use its path");
    path_clean(rooted);
    const char *output = rooted[1] ? rooted + 1 : ".";
    AUTO_CLOSE int dir = open_parent(top, output);
    if (dir < 0)
        return state_folder_fail(error, "make its folder");
    return copy_tree(supervisor, inside, dir, output, error);
}

void profile_outputs_collect(struct supervisor *supervisor)
{
    const struct strings *outputs = &supervisor->policy->profile->outputs;
    char state[PATH_MAX];
    char folder[PATH_MAX];
    cordon_error cause = { 0 };
    if (outputs->count == 0 || place_state(state, NULL) < 0)
        return;
    bool made = text_print(folder, sizeof(folder), "%s/" OUTPUTS_FOLDER "/%s", state, supervisor->record.id) &&
                make_folders(folder, 0700) == 0;
    AUTO_CLOSE int top = made ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (top < 0) {
        state_folder_fail(&cause, "make the folder for the outputs");
        supervisor_warn(supervisor, "%s", cause.message);
        return;
    }
    size_t collected = 0;
    for (size_t i = 0; i < outputs->count && cause.code != CORDON_ERROR_TIMEOUT; i++)
        if (collect(supervisor, top, outputs->items[i], &cause) >= 0)
            collected++;
        else
            supervisor_warn(supervisor, "output '%s' was not collected: %s", outputs->items[i], cause.message);
    record_update_detail(supervisor, "outputs", json_text(folder));
    AUTO_FREE char *notice = text_format("the outputs are in %s", folder);
    if (collected)
        supervisor_notify(supervisor, notice);
}
