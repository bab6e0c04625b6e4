/* Uses long-lived sandboxes through the public header, one scenario at a time. "time ID ROUNDS" is for the benchmark:
 * it prints, for each round, the microseconds of an exec and of posix_spawn. */
#include "base/json.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"

#include <cordon.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

enum { THREADS = 6, LARGE_BYTES = 6 << 20 };

static _Thread_local cordon_error error;

static void check(bool holds, const char *text, int line)
{
    if (holds)
        return;
    (void)fprintf(stderr, "line %d: %s (last error: %s)\n", line, text, error.message);
    _exit(1);
}

static cordon_sandbox *create(const char *owner, const char *metadata)
{
    cordon_sandbox *sandbox = cordon_sandbox_create_for(NULL, owner, metadata, &error);
    CHECK(sandbox);
    return sandbox;
}

static void destroy(cordon_sandbox *sandbox)
{
    CHECK(cordon_sandbox_destroy(sandbox, &error) == 0);
    cordon_sandbox_free(sandbox);
}

/* Takes the report. */
static json_t *parse(char *report)
{
    CHECK(report);
    json_t *parsed = json_loads(report, 0, NULL);
    free(report);
    return parsed;
}

static void run(cordon_sandbox *sandbox, const char *const *argv, const char *expected)
{
    cordon_command *command = cordon_command_new(argv, &error);
    cordon_exec *exec = cordon_sandbox_exec(sandbox, command, &error);
    CHECK(exec);
    cordon_result *result = cordon_exec_wait(exec, &error);
    CHECK(result && cordon_result_status(result) == 0);
    CHECK(text_equal(cordon_result_output(result, CORDON_STDOUT, NULL), expected));
    cordon_result_free(result);
    cordon_exec_free(exec);
    cordon_command_free(command);
}

static char *detach(cordon_sandbox *sandbox, const char *script, const char *setting)
{
    cordon_command *command = cordon_command_new(WORDS("sh", "-c", script), &error);
    CHECK(cordon_command_set(command, "detach", "true", &error) == 0);
    CHECK((setting ? cordon_command_set(command, setting, "true", &error)
                   : cordon_command_set_terminal(command, 24, 80, &error)) == 0);
    cordon_exec *exec = cordon_sandbox_exec(sandbox, command, &error);
    CHECK(exec && cordon_exec_text(exec, "id"));
    char *id = strdup(cordon_exec_text(exec, "id"));
    cordon_exec_free(exec);
    cordon_command_free(command);
    return id;
}

static void read_until(cordon_logs *logs, const char *wanted)
{
    char seen[4096] = "";
    while (!strstr(seen, wanted)) {
        enum cordon_stream stream;
        const void *bytes = NULL;
        int size = cordon_logs_read(logs, &stream, &bytes, &error);
        size_t used = strlen(seen);
        CHECK(size > 0 && text_print(seen + used, sizeof(seen) - used, "%.*s", size, (const char *)bytes));
    }
}

/* Frees the logs. Counts what is left of each stream, and returns the command's status. */
static int read_to_end(cordon_logs *logs, size_t counts[3])
{
    enum cordon_stream stream;
    const void *bytes;
    int size;
    while ((size = cordon_logs_read(logs, &stream, &bytes, &error)) > 0)
        counts[stream] += (size_t)size;
    CHECK(size == 0 && cordon_logs_result(logs) && cordon_logs_missed(logs) == 0);
    int status = cordon_result_status(cordon_logs_result(logs));
    cordon_logs_free(logs);
    return status;
}

static void life(void)
{
    cordon_sandbox *made = create(NULL, NULL);
    CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
    run(made, WORDS("sh", "-c", "echo kept >/tmp/mark"), "");
    cordon_sandbox *opened = cordon_sandbox_open(cordon_sandbox_id(made), &error);
    CHECK(opened);
    run(opened, WORDS("cat", "/tmp/mark"), "kept\n");
    CHECK(cordon_sandbox_extend(opened, "2h", &error) == 0);
    CHECK(cordon_sandbox_extend(opened, "0", &error) == -CORDON_ERROR_INVALID);
    CHECK(cordon_sandbox_set_actor(opened, "nobody", &error) == -CORDON_ERROR_INVALID);
    destroy(made);
    CHECK(cordon_sandbox_extend(opened, "2h", NULL) == -CORDON_ERROR_GONE);
    destroy(opened);
    CHECK(!cordon_sandbox_open("unknown", &error) && error.code == CORDON_ERROR_NOT_FOUND);
}

static void records(void)
{
    AUTO_CLOSE int watch = cordon_events_watch(&error);
    cordon_sandbox *sandboxes[] = { create("a", "{\"k\":1}"), create("b", NULL), create("a", NULL) };
    AUTO_FREE char *after = text_format("after=%s", cordon_sandbox_id(sandboxes[0]));
    CHECK(poll(&(struct pollfd){ .fd = watch, .events = POLLIN }, 1, 0) == 1);
    AUTO_JSON json_t *first = parse(cordon_list(WORDS("owner=a", "limit=1"), &error));
    AUTO_JSON json_t *second = parse(cordon_list(WORDS("owner=a", after), &error));
    AUTO_JSON json_t *events = parse(cordon_events(WORDS("owner=b"), &error));
    CHECK(json_array_size(first) == 1 && json_object_size(json_object_get(json_array_get(first, 0), "metadata")) == 1);
    CHECK(json_array_size(second) == 1 &&
          text_equal(json_member_text(json_array_get(second, 0), "id"), cordon_sandbox_id(sandboxes[2])));
    CHECK(json_array_size(events) == 3);
    CHECK(!cordon_list(WORDS("colour=red"), &error) && error.code == CORDON_ERROR_INVALID);
    CHECK(!cordon_sandbox_create_for(NULL, NULL, "[1]", &error) && error.code == CORDON_ERROR_INVALID);
    for (size_t i = 0; i < COUNT_OF(sandboxes); i++)
        destroy(sandboxes[i]);
}

static void input(void)
{
    cordon_sandbox *sandbox = create(NULL, NULL);
    AUTO_FREE char *id = detach(sandbox, "echo early; wc -c", "keep_stdin");
    AUTO_FREE char *bytes = calloc(1, LARGE_BYTES);
    size_t counts[3] = { 0 };
    cordon_logs *logs = cordon_logs_open(sandbox, id, CORDON_LOGS_FOLLOW, &error);
    read_until(logs, "early\n");
    cordon_logs *late = cordon_logs_open(sandbox, id, CORDON_LOGS_FOLLOW | CORDON_LOGS_FROM_NOW, &error);
    CHECK(cordon_sandbox_resize(sandbox, id, 1, 1, &error) == -CORDON_ERROR_INVALID);
    CHECK(cordon_sandbox_send_input(sandbox, id, bytes, LARGE_BYTES, &error) == 0);
    CHECK(cordon_sandbox_close_input(sandbox, id, &error) == 0);
    read_until(logs, "6291456\n");
    CHECK(read_to_end(logs, counts) == 0 && read_to_end(late, counts) == 0);
    CHECK(counts[CORDON_STDOUT] == strlen("6291456\n"));
    CHECK(cordon_sandbox_send_input(sandbox, id, "x", 1, &error) == -CORDON_ERROR_NOT_FOUND);
    destroy(sandbox);
}

static void terminal(void)
{
    cordon_sandbox *sandbox = create(NULL, NULL);
    AUTO_FREE char *id = detach(sandbox, "stty size; while read line; do stty size; done; exit 5", NULL);
    size_t counts[3] = { 0 };
    cordon_logs *logs = cordon_logs_open(sandbox, id, CORDON_LOGS_FOLLOW, &error);
    read_until(logs, "24 80");
    CHECK(cordon_sandbox_resize(sandbox, id, 30, 100, &error) == 0);
    run(sandbox, WORDS("true"), ""); /* the guest has then seen the new size, which travels apart from the keys */
    CHECK(cordon_sandbox_send_input(sandbox, id, "\n", 1, &error) == 0);
    read_until(logs, "30 100");
    CHECK(cordon_sandbox_close_input(sandbox, id, &error) == 0);
    CHECK(read_to_end(logs, counts) == 5);
    destroy(sandbox);
}

static void lossless(void)
{
    const char *script = "head -c 6291456 /dev/zero & head -c 5000001 /dev/zero >&2; wait";
    cordon_sandbox *sandbox = create(NULL, NULL);
    AUTO_FREE char *id = detach(sandbox, script, "await_reader");
    size_t counts[3] = { 0 };
    run(sandbox, WORDS("sleep", "0.2"), "");
    cordon_logs *logs = cordon_logs_open(sandbox, id, CORDON_LOGS_FOLLOW | CORDON_LOGS_LOSSLESS, &error);
    run(sandbox, WORDS("sleep", "0.2"), "");
    CHECK(read_to_end(logs, counts) == 0 && counts[CORDON_STDOUT] == LARGE_BYTES && counts[CORDON_STDERR] == 5000001);

    AUTO_FREE char *endless = detach(sandbox, "yes", "await_reader");
    logs = cordon_logs_open(sandbox, endless, CORDON_LOGS_FOLLOW | CORDON_LOGS_LOSSLESS, &error);
    run(sandbox, WORDS("sleep", "0.2"), "");
    CHECK(cordon_sandbox_kill(sandbox, endless, &error) == 0);
    CHECK(read_to_end(logs, counts) == 128 + SIGKILL);
    destroy(sandbox);
}

static void *live_briefly(void *unused)
{
    for (int i = 0; i < 4; i++) {
        cordon_sandbox *sandbox = create(NULL, NULL);
        run(sandbox, WORDS("echo", "hello"), "hello\n");
        json_decref(parse(cordon_list(NULL, &error)));
        destroy(sandbox);
    }
    return unused;
}

static void threads(void)
{
    pthread_t workers[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&workers[i], NULL, live_briefly, NULL) == 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(workers[i], NULL);
    AUTO_JSON json_t *destroyed = parse(cordon_list(WORDS("state=destroyed"), &error));
    CHECK(json_array_size(destroyed) == (size_t)4 * THREADS);
}

static void time_execs(const char *id, long rounds)
{
    char *const argv[] = { "/bin/true", NULL };
    cordon_sandbox *sandbox = cordon_sandbox_open(id, &error);
    CHECK(sandbox);
    for (long i = 0; i < rounds; i++) {
        pid_t pid;
        uint64_t start_us = clock_now_us();
        run(sandbox, (const char *const *)argv, "");
        uint64_t middle_us = clock_now_us();
        CHECK(posix_spawn(&pid, argv[0], NULL, NULL, argv, environ) == 0 && waitpid(pid, NULL, 0) == pid);
        printf("%" PRIu64 " %" PRIu64 "\n", middle_us - start_us, clock_now_us() - middle_us);
    }
    cordon_sandbox_free(sandbox);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenarios[] = {
        { "life", life },         { "records", records },   { "input", input },
        { "terminal", terminal }, { "lossless", lossless }, { "threads", threads },
    };
    if (argc == 4 && text_equal(argv[1], "time")) {
        time_execs(argv[2], strtol(argv[3], NULL, 10));
        return 0;
    }
    for (size_t i = 0; argc == 2 && i < COUNT_OF(scenarios); i++)
        if (text_equal(argv[1], scenarios[i].name)) {
            scenarios[i].play();
            return 0;
        }
    return 2;
}
