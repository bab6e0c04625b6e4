#include "workspace/history/objects.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/program.h"
#include "os/wait.h"
#include "workspace/history/history_folder.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>

enum { MAX_OBJECT_BYTES = 16 << 20, MAX_HEADER_BYTES = 128, READ_BYTES = 64 * 1024 };
enum { REPOSITORY_FD = 3, FIRST_FOLDER_FD };

static void make_environment(const struct objects *objects, struct strings *environment)
{
    static const char *const fixed[] = {
        "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ALLOC_LIMIT=256m", "HOME=/dev/null", "LC_ALL=C",
    };
    char path[DESCRIPTOR_PATH_SIZE];
    AUTO(buffer_free) struct buffer others = { 0 };
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        strings_add(environment, fixed[i]);
    strings_add_format(environment, "GIT_DIR=%s", descriptor_path(REPOSITORY_FD, path));
    strings_add_format(environment, "GIT_OBJECT_DIRECTORY=%s", descriptor_path(FIRST_FOLDER_FD, path));
    buffer_add_text(&others, "GIT_ALTERNATE_OBJECT_DIRECTORIES=");
    for (int i = 1; i < (int)objects->folder_count; i++)
        buffer_add_format(&others, "%s%s", i > 1 ? ":" : "", descriptor_path(FIRST_FOLDER_FD + i, path));
    strings_adopt(environment, buffer_take(&others));
}

static bool start(struct objects *objects, size_t id_size)
{
    const char *const argv[] = {
        objects->git, "-C",      "/",  "-c", "core.commitGraph=false", "-c", "core.multiPackIndex=false",
        "cat-file",   "--batch", NULL,
    };
    AUTO(strings_free) struct strings environment = { 0 };
    AUTO_CLOSE int repository = history_folder_open_repository(objects->history_folder, id_size);
    int ends[2];
    make_environment(objects, &environment);
    /* Unlike a pipe, a socket can be written without the risk of SIGPIPE. */
    if (repository < 0 || environment.failed || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    int fds[FIRST_FOLDER_FD + OBJECTS_MAX_FOLDERS] = { theirs, theirs, -1, repository };
    memcpy(fds + FIRST_FOLDER_FD, objects->folders, objects->folder_count * sizeof(int));
    const struct program git = { .argv = argv,
                                 .envp = (const char *const *)environment.items,
                                 .fds = fds,
                                 .fd_count = FIRST_FOLDER_FD + objects->folder_count,
                                 .own_session = true };
    pid_t pid;
    if (program_start(&git, &pid, NULL) < 0)
        return false;
    objects->pid = pid;
    objects->socket = take_fd(&ours);
    objects->id_size = id_size;
    return true;
}

void objects_close(struct objects *objects)
{
    buffer_free(&objects->input);
    if (!objects->pid)
        return;
    /* Once it has ended, a host program that reaps all its children may have let its id go to another. */
    if (!wait_ready(objects->socket, 0, 0))
        kill(objects->pid, SIGKILL);
    close(objects->socket);
    program_wait(objects->pid);
    objects->pid = 0;
}

static bool receive_more(struct objects *objects)
{
    uint64_t now_ms = clock_now_ms();
    char *room = buffer_reserve(&objects->input, READ_BYTES);
    if (!room || now_ms >= objects->deadline_ms ||
        !wait_ready(objects->socket, POLLIN, (int)(objects->deadline_ms - now_ms)))
        return false;
    ssize_t got = recv(objects->socket, room, READ_BYTES, MSG_DONTWAIT);
    buffer_commit(&objects->input, got > 0 ? (size_t)got : 0);
    return got > 0;
}

static const char *const type_names[] = {
    [OBJECT_BLOB] = "blob",
    [OBJECT_TREE] = "tree",
    [OBJECT_COMMIT] = "commit",
    [OBJECT_TAG] = "tag",
};

/* The answer is "ID missing\n", or "ID TYPE SIZE\nCONTENTS\n". False if no further one can be told from it. */
static bool receive(struct objects *objects, enum object_type *type, struct buffer *contents)
{
    struct buffer *input = &objects->input;
    while (!input->size || !strchr(input->data, '\n'))
        if (input->size > MAX_HEADER_BYTES || !receive_more(objects))
            return false;
    size_t header_size = strcspn(input->data, "\n") + 1;
    const char *word = input->data + strcspn(input->data, " \n") + 1;
    if (text_after(word, "missing\n"))
        return input->size == header_size;
    for (*type = OBJECT_TAG; *type && !text_after(word, type_names[*type]);)
        --*type;
    unsigned long long size = *type ? strtoull(word + strlen(type_names[*type]), NULL, 10) : 0;
    if (!*type || size > MAX_OBJECT_BYTES)
        return false;
    while (input->size <= header_size + size)
        if (!receive_more(objects))
            return false;
    buffer_add(contents, input->data + header_size, size);
    return input->size == header_size + size + 1 && !contents->failed;
}

enum object_type objects_read(struct objects *objects, const struct object_id *id, struct buffer *contents)
{
    if (objects->pid && objects->id_size != id->size)
        objects_close(objects);
    objects->has_failed = objects->has_failed || !objects->folder_count || clock_now_ms() >= objects->deadline_ms ||
                          (!objects->pid && !start(objects, id->size));
    if (objects->has_failed)
        return OBJECT_UNAVAILABLE;
    char line[OBJECT_ID_TEXT_SIZE];
    size_t length = 2 * (size_t)id->size + 1;
    text_hex(id->bytes, id->size, line);
    line[length - 1] = '\n';
    enum object_type type = OBJECT_UNAVAILABLE;
    buffer_truncate(&objects->input, 0);
    buffer_truncate(contents, 0);
    /* Git ends at a damaged object, and is started again for the next. */
    if (send(objects->socket, line, length, MSG_NOSIGNAL | MSG_DONTWAIT) != (ssize_t)length ||
        !receive(objects, &type, contents)) {
        objects_close(objects);
        return OBJECT_UNAVAILABLE;
    }
    if (!type)
        return type;
    struct object_id real = object_id_compute(id->size, type_names[type], contents->data, contents->size);
    return object_id_equal(&real, id) ? type : OBJECT_UNAVAILABLE;
}
