/* What each system call means to the learner. Every call is then passed on, unless a copy cannot be had. */
#include "guest/learning.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "guest/linux/broker/reads.h"
#include "guest/linux/learn/copies.h"
#include "guest/linux/learn/known_paths.h"
#include "guest/linux/learn/learner_link.h"
#include "guest/linux/learn/mentions.h"
#include "guest/linux/learn/programs.h"
#include "guest/linux/learn/walk.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { NO_ARGUMENT = -1, MAX_INTERPRETERS = 5 };

/* The calls that only look. With a descriptor, the path is the second argument. */
static const struct look {
    enum notified_call call;
    bool has_dir;
    int flags_argument;
    enum lookup lookup;
} looks[] = {
    { CALL_STAT, false, NO_ARGUMENT, LOOKUP_FOLLOW },
    { CALL_LSTAT, false, NO_ARGUMENT, LOOKUP_NO_FOLLOW },
    { CALL_NEWFSTATAT, true, 3, LOOKUP_FOLLOW },
    { CALL_STATX, true, 2, LOOKUP_FOLLOW },
    { CALL_ACCESS, false, NO_ARGUMENT, LOOKUP_FOLLOW },
    { CALL_FACCESSAT, true, NO_ARGUMENT, LOOKUP_FOLLOW },
    { CALL_FACCESSAT2, true, 3, LOOKUP_FOLLOW },
    { CALL_READLINK, false, NO_ARGUMENT, LOOKUP_NO_FOLLOW },
    { CALL_READLINKAT, true, NO_ARGUMENT, LOOKUP_NO_FOLLOW },
    { CALL_CHDIR, false, NO_ARGUMENT, LOOKUP_FOLLOW },
};

static struct strings writable_folders, read_only_folders;

static bool is_within_any(const char *path, const struct strings *folders)
{
    for (size_t i = 0; i < folders->count; i++)
        if (path_within(path, folders->items[i]))
            return true;
    return false;
}

static void note_look(const struct walked *walked)
{
    if (walked->is_private && walked->status.st_mode)
        known_path_tell(walked->path, USE_LOOK);
}

static void note_change(const struct walked *walked, enum learn_use use)
{
    if (walked->is_private || !is_within_any(walked->path, &writable_folders))
        known_path_tell(walked->path, use);
}

/* These return 0 or an errno. */
static int note_read(const struct walked *walked)
{
    int cause = walked->status.st_mode ? copies_fill(walked->path, &walked->status) : 0;
    /* The system's programs name many variables, and need none of them. */
    if (!cause && S_ISREG(walked->status.st_mode) &&
        (walked->is_private || is_within_any(walked->path, &writable_folders) ||
         is_within_any(walked->path, &read_only_folders)))
        mentions_scan(walked->path);
    return cause;
}

static int note_open(const struct walked *walked, uint64_t flags)
{
    mode_t mode = walked->status.st_mode;
    uint64_t access = flags & O_ACCMODE;
    if (!mode) {
        if (flags & O_CREAT)
            note_change(walked, USE_CHANGE_NAME);
        return 0;
    }
    if (!S_ISREG(mode) && (!S_ISDIR(mode) || (flags & O_PATH) || access != O_RDONLY)) {
        note_look(walked);
        return 0;
    }
    if ((flags & O_CREAT) && (flags & O_EXCL))
        return 0;
    if (access != O_RDONLY || (flags & O_TRUNC))
        note_change(walked, USE_WRITE);
    if (flags & O_TRUNC)
        copies_skip_contents(walked->path);
    return (flags & O_TRUNC) || (access == O_WRONLY && (flags & O_APPEND)) ? 0 : note_read(walked);
}

/* Copies are known by their paths, so one that gets another must be whole. For a folder, `mv` then copies. */
static int note_new_name(const struct request *request, const struct walked *source)
{
    struct walked target;
    if (request->operation != OPERATION_SYMLINK && !source->status.st_mode)
        return 0;
    if (walk_to(request->call, &request->paths[1], &target))
        note_change(&target, USE_CHANGE_NAME);
    if (request->operation == OPERATION_SYMLINK)
        return 0;
    if (request->operation == OPERATION_RENAME)
        note_change(source, USE_CHANGE_NAME);
    if (!copies_include(source->path, &source->status))
        return 0;
    return S_ISDIR(source->status.st_mode) ? EXDEV : copies_fill(source->path, &source->status);
}

static int note_request(const struct request *request)
{
    struct walked walked;
    if (request->operation == OPERATION_SYMLINK)
        return note_new_name(request, NULL);
    if (!walk_to(request->call, request->paths, &walked))
        return 0;
    bool exists = walked.status.st_mode != 0;
    switch (request->operation) {
    case OPERATION_OPEN:
        return note_open(&walked, request->values[0]);
    case OPERATION_LINK:
    case OPERATION_RENAME:
        return note_new_name(request, &walked);
    case OPERATION_MAKE_FOLDER:
        note_change(&walked, USE_MAKE_FOLDER);
        return 0;
    case OPERATION_MAKE_NODE:
    case OPERATION_REMOVE:
        if (exists == (request->operation == OPERATION_REMOVE))
            note_change(&walked, USE_CHANGE_NAME);
        return 0;
    default:
        if (exists)
            note_change(&walked, USE_WRITE);
        return exists && request->operation == OPERATION_TRUNCATE ? note_read(&walked) : 0;
    }
}

static void finish(const struct notification *call, int cause)
{
    if (cause)
        notify_return(call, cause);
    else
        notify_pass(call);
}

static void on_request(void *owner, const struct notification *call)
{
    struct request request;
    (void)owner;
    finish(call, request_read(call, &request) ? 0 : note_request(&request));
}

static void on_look(void *owner, const struct notification *call)
{
    const struct look *look = owner;
    struct path_argument argument;
    struct walked walked;
    bool keeps_link = look->flags_argument != NO_ARGUMENT && (call->args[look->flags_argument] & AT_SYMLINK_NOFOLLOW);
    argument.dir = look->has_dir ? (int)call->args[0] : AT_FDCWD;
    argument.lookup = keeps_link ? LOOKUP_NO_FOLLOW : look->lookup;
    if (notify_read_path(call, call->args[look->has_dir], argument.text) == 0 && walk_to(call, &argument, &walked))
        note_look(&walked);
    notify_pass(call);
}

/* `path` becomes that of each interpreter in turn. ENOENT if there is no such program. */
static int note_program(const struct notification *call, char path[PATH_MAX])
{
    for (int depth = 0; depth <= MAX_INTERPRETERS; depth++) {
        struct walked walked;
        if (!walk_to_text(call, path, &walked) || !S_ISREG(walked.status.st_mode))
            return ENOENT;
        int cause = note_read(&walked);
        if (cause || !programs_find_interpreter(walked.path, path))
            return cause;
    }
    return 0;
}

static void on_execute(void *owner, const struct notification *call)
{
    char path[PATH_MAX];
    int cause = notify_read_path(call, call->args[0], path) < 0 ? 0 : note_program(call, path);
    (void)owner;
    finish(call, cause == ENOENT ? 0 : cause);
}

/* No socket of the host's is ever shown, but the user is told which one was wanted. */
static void on_connect(void *owner, const struct notification *call)
{
    struct {
        struct sockaddr_un local;
        char nul;
    } address = { 0 };
    struct walked walked;
    size_t size = (socklen_t)call->args[2];
    (void)owner;
    if (size <= sizeof(address.local) && notify_read(call, call->args[1], &address, size) == 0 &&
        address.local.sun_family == AF_UNIX)
        (void)walk_to_text(call, (const char *)&address + offsetof(struct sockaddr_un, sun_path), &walked);
    notify_pass(call);
}

static bool changes_a_path(enum notified_call call)
{
    enum operation operation = request_operation(call);
    return operation && operation <= OPERATION_SET_TIMES && operation != OPERATION_CHOWN && call != CALL_FCHMOD;
}

static int register_calls(struct loop *loop, cordon_error *error)
{
    int status = notify_register(loop, CALL_OPENAT2, NOTIFY_REQUIRED, NULL, NULL, error);
    if (status == 0)
        status = notify_register(loop, CALL_EXECVE, NOTIFY_ALWAYS, on_execute, NULL, error);
    if (status == 0)
        status = notify_register(loop, CALL_CONNECT, NOTIFY_ALWAYS, on_connect, NULL, error);
    for (size_t i = 0; status == 0 && i < COUNT_OF(looks); i++)
        status = notify_register(loop, looks[i].call, NOTIFY_ALWAYS, on_look, (void *)&looks[i], error);
    for (enum notified_call call = 0; status == 0 && call < NOTIFIED_CALL_COUNT; call++)
        if (changes_a_path(call))
            status = notify_register(loop, call, NOTIFY_ALWAYS, on_request, NULL, error);
    return status;
}

int learning_start(struct loop *loop, struct message *message, cordon_error *error)
{
    AUTO(strings_free) struct strings private_folders = { 0 };
    AUTO(strings_free) struct strings variables = { 0 };
    cursor_strings(&message->body, &private_folders);
    cursor_strings(&message->body, &writable_folders);
    cursor_strings(&message->body, &read_only_folders);
    cursor_strings(&message->body, &variables);
    if (message->body.failed || message->fd_count != 1)
        return fail(error, CORDON_ERROR_PROTOCOL, "the request to learn is malformed");
    learner_link_open(loop, message_take_fd(message, 0));
    copies_set_folders(&private_folders);
    mentions_watch(&variables);
    return register_calls(loop, error);
}

bool learning_is_on(void)
{
    return learner_link_is_open();
}

static int try_program(const char *path, bool is_searched)
{
    char interpreter[PATH_MAX];
    struct walked walked;
    if (!walk_to_text(NULL, path, &walked) || !walked.status.st_mode)
        return ENOENT;
    if (!S_ISREG(walked.status.st_mode))
        return is_searched ? ENOENT : EACCES;
    if (access(path, X_OK) < 0 || (broker.judges_reads && reads_is_denied_program(path)))
        return EACCES;
    memcpy(interpreter, path, strlen(path) + 1);
    return note_program(NULL, interpreter);
}

int learning_find_program(const struct command *command, char out[PATH_MAX])
{
    const char *name = command->argv.items[0];
    const char *at = strchr(name, '/') ? "" : strings_value(&command->env, "PATH");
    int first_cause = ENOENT;
    if (command->cwd && chdir(command->cwd) < 0)
        return errno;
    for (; at && name[0]; at = strchr(at, ':'), at += at != NULL) {
        int length = (int)strcspn(at, ":");
        int cause = text_print(out, PATH_MAX, "%.*s%s%s", length, at, length ? "/" : "", name)
                        ? try_program(out, !strchr(name, '/'))
                        : ENOENT;
        if (!cause)
            return 0;
        first_cause = first_cause == ENOENT ? cause : first_cause;
    }
    return first_cause;
}
