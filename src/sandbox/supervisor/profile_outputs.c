/* Copies what a profile names as its outputs from the sandbox to outputs/ID in the state folder. The copy blocks, so it
 * has a thread of its own while the loop turns. */
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/places.h"
#include "policy/profile_apply.h"
#include "protocol/tree.h"
#include "sandbox/file_api.h"
#include "sandbox/supervisor/supervisor.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>

/* For each output. Its sender is not trusted, and may be slow or endless on purpose. */
enum { OUTPUT_MAX_BYTES = 1 << 30, OUTPUT_MAX_ENTRIES = 100 * 1000, OUTPUT_TIMEOUT_MS = 120 * 1000 };

struct copy {
    struct files_link link;
    int dir;
    const char *output;
    int running; /* the thread closes it as it ends */
    bool ended;
    struct watch watch;
    int status;
    cordon_error error;
};

static void *receive(void *argument)
{
    static const struct tree_options options = { .max_bytes = OUTPUT_MAX_BYTES,
                                                 .max_entries = OUTPUT_MAX_ENTRIES,
                                                 .spares_disk = true };
    struct copy *copy = argument;
    copy->status = tree_receive(&copy->link, copy->dir, path_name(copy->output), copy->output, &options, &copy->error);
    close(copy->running);
    return NULL;
}

static void on_thread_end(void *owner, short revents)
{
    struct copy *copy = owner;
    (void)revents;
    copy->ended = true;
}

static int run_copy(struct resident *resident, struct copy *copy, cordon_error *error)
{
    pthread_t thread;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "make a pipe");
    AUTO_CLOSE int ended = ends[0];
    copy->running = ends[1];
    if ((errno = pthread_create(&thread, NULL, receive, copy))) {
        close_fd(&copy->running);
        return fail_errno(error, "start a thread");
    }
    copy->watch = (struct watch){ .ready = on_thread_end, .owner = copy };
    watch_set(&resident->loop, &copy->watch, ended, POLLIN);
    int status = loop_until(&resident->loop, &copy->ended, OUTPUT_TIMEOUT_MS, error);
    watch_stop(&copy->watch);
    shutdown(copy->link.socket, SHUT_RDWR);
    pthread_join(thread, NULL);
    if (status == 0 && copy->status < 0)
        *error = copy->error;
    return status < 0 ? status : copy->status;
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

static int collect(struct resident *resident, int top, const char *stated, cordon_error *error)
{
    AUTO(message_close_fds) struct message connect = { 0 };
    char inside[PATH_MAX];
    char rooted[PATH_MAX];
    if (!path_join(inside, resident->keeper->plan->workspace, stated) || !path_join(rooted, "/", stated))
        return fail_errno(error, "use its path");
    path_clean(rooted);
    const char *output = rooted[1] ? rooted + 1 : ".";
    AUTO_CLOSE int dir = open_parent(top, output);
    if (dir < 0)
        return state_fail(error, "make its folder");
    struct copy copy = { .link = NO_FILES_LINK, .dir = dir, .output = output };
    const struct files_request request = { .type = FILES_TREE_OUT, .path = inside };
    int status = files_begin(&request, &copy.link, &connect, error);
    if (status == 0 && (status = keeper_pass_files(resident->keeper, &connect, error)) == 0)
        status = run_copy(resident, &copy, error);
    files_link_close(&copy.link);
    return status;
}

void outputs_collect(struct resident *resident)
{
    const struct strings *outputs = &resident->policy->profile->outputs;
    char state[PATH_MAX];
    char folder[PATH_MAX];
    cordon_error cause = { 0 };
    if (outputs->count == 0 || place_state(state, NULL) < 0)
        return;
    bool made = text_print(folder, sizeof(folder), "%s/" OUTPUTS_FOLDER "/%s", state, resident->record.id) &&
                make_folders(folder, 0700) == 0;
    AUTO_CLOSE int top = made ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (top < 0) {
        state_fail(&cause, "make the folder for the outputs");
        resident_warn(resident, "%s", cause.message);
        return;
    }
    size_t collected = 0;
    for (size_t i = 0; i < outputs->count && cause.code != CORDON_ERROR_TIMEOUT; i++)
        if (collect(resident, top, outputs->items[i], &cause) >= 0)
            collected++;
        else
            resident_warn(resident, "output '%s' was not collected: %s", outputs->items[i], cause.message);
    ledger_detail(resident, "outputs", json_text(folder));
    AUTO_FREE char *notice = text_format("the outputs are in %s", folder);
    if (collected)
        resident_notify(resident, notice);
}
