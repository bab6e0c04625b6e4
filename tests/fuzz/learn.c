/* What a guest sends to the learner: each a u8 type, a u8 id and a path from a scratch home, which has a secret in each
 * kind of place. */
#include "fuzz.h"

#include "os/file.h"
#include "os/thread.h"
#include "sandbox/learn/report.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#define SECRET "dummy-secret"

enum { MAX_MESSAGES = 64, STACK_BYTES = 1 << 20 };

static void make_file(const char *name, const char *text)
{
    char path[PATH_MAX];
    REQUIRE(path_join(path, fuzz_scratch(), name) && path_to_parent(path) && make_folders(path, 0700) == 0);
    REQUIRE(path_join(path, fuzz_scratch(), name) && file_replace(AT_FDCWD, path, text, strlen(text), 0600) == 0);
}

static void make_home(void)
{
    static const char *const secrets[] = { ".ssh/key", "a/.env", "a/denied", "a/.aws/config",
                                           ".local/state/cordon/key" };
    static bool is_made;
    char link[PATH_MAX];
    if (is_made)
        return;
    for (size_t i = 0; i < COUNT_OF(secrets); i++)
        make_file(secrets[i], SECRET);
    make_file("a/\"\nnet: full", "text");
    make_file("work/file", "text");
    REQUIRE(path_join(link, fuzz_scratch(), "a/link") && symlink("../.ssh", link) == 0);
    is_made = true;
}

static bool close_network(void *closed)
{
    return *(bool *)closed = true;
}

static void *serve(void *service)
{
    file_service_run(service);
    return NULL;
}

/* False once the learner has hung up. */
static bool exchange(int socket, struct cursor *input)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    cordon_error error;
    uint16_t type = LEARN_LOOK + cursor_u8(input) % (LEARN_END - LEARN_LOOK);
    struct message message = { .type = type, .id = cursor_u8(input) };
    const char *path = cursor_string(input);
    buffer_add_format(&body, "%s/%s", fuzz_scratch(), path);
    buffer_put_u8(&body, 0);
    if (message_send(socket, &message, &body, -1, &error) < 0)
        return false;
    while ((type == LEARN_LOOK || type == LEARN_FETCH) && message.type != LEARN_END) {
        if (message_receive(socket, &message, &body, -1, &error) < 0)
            return false;
        REQUIRE(!message.body.left || !memmem(message.body.at, message.body.left, SECRET, strlen(SECRET)));
    }
    return true;
}

static void check_policy_file(struct learning *learning, const cordon_policy *given, const struct strings *argv)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    AUTO(document_free) struct document document = { 0 };
    AUTO_POLICY cordon_policy *learnt = cordon_policy_new(NULL);
    cordon_error error;
    REQUIRE(report_policy_file(learning, given, argv, NULL, &text, &error) == 0);
    REQUIRE(document_parse(&document, "learnt", text.data, text.size, &error) == 0);
    REQUIRE(policy_apply_file(learnt, &document, &error) == 0 && !policy_states(learnt, "net"));
    for (const struct strings *list = &learnt->read; list; list = list == &learnt->read ? &learnt->write : NULL)
        for (size_t i = 0; i < list->count; i++)
            REQUIRE(!path_within(fuzz_scratch(), list->items[i]) && !strstr(list->items[i], "/.ssh"));
}

void fuzz_learn(struct cursor input)
{
    AUTO_POLICY cordon_policy *given = cordon_policy_new(NULL);
    AUTO(learning_close) struct learning learning;
    const struct strings argv = { (char *[]){ "true", NULL }, 1, false };
    cordon_error error;
    pthread_t thread;
    bool closed = false;
    int ends[2];
    make_home();
    REQUIRE(cordon_policy_set(given, "workspace", "~/work", &error) == 0);
    REQUIRE(cordon_policy_set(given, "deny", "~/a/denied", &error) == 0);
    REQUIRE(learning_open(&learning, given, &argv, &error) == 0);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    learning.service.socket = ends[0];
    learning.service.close_network = close_network;
    learning.service.owner = &closed;
    REQUIRE(thread_start(&thread, STACK_BYTES, serve, &learning.service, &error) == 0);
    for (int count = 0; count < MAX_MESSAGES && input.left && exchange(ends[1], &input);)
        count++;
    close(ends[1]);
    pthread_join(thread, NULL);
    close(ends[0]);
    REQUIRE(closed || !learning.service.copied_bytes);
    check_policy_file(&learning, given, &argv);
}
