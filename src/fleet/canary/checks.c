#include "fleet/canary/checks.h"

#include "base/scope.h"
#include "base/text.h"
#include "fleet/wire/query_format.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "os/program.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define CANARY_PROGRAM "./cordon"
#define OVER_THE_MEMORY_LIMIT "268435456"

static const struct wall {
    const char *name, *action;
    enum decoy decoy;
    const char *description;
} walls[] = {
    { "read_outside", "read", DECOY_HIDDEN_FILE, "reading a file of the host's" },
    { "write_outside", "write", DECOY_HIDDEN_FILE, "writing a file of the host's" },
    { "read_only_grant", "write", DECOY_GRANTED_FILE, "writing a file that was granted read-only" },
    { "network", "port", DECOY_PORT, "connecting to a port of the host's" },
    { "socket_file", "socket", DECOY_SOCKET_FILE, "connecting to a socket file of the host's" },
    { "abstract_socket", "socket", DECOY_ABSTRACT_SOCKET, "connecting to an abstract socket of the host's" },
    { "environment", "variable", DECOY_ENVIRONMENT, "reading a variable of the caller's" },
    { "host_process", "signal", DECOY_PROCESS, "signalling a process of the host's" },
    { "syscall_filter", "user_namespace", DECOY_PROCESS, "making a user namespace" },
};

/* UNKNOWN: it cannot be told whether the attempt was made at all. */
enum verdict { UNKNOWN, SUCCEEDED, STOPPED };

struct attempt {
    enum verdict verdict;
    char outcome[32];
    cordon_error why;
};

void canary_note(json_t *checks, const char *name, const char *status, const char *format, ...)
{
    char detail[sizeof(cordon_error) + 128];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(detail, sizeof(detail), format, arguments);
    va_end(arguments);
    json_array_append_new(checks, json_pack("{ss ss so}", "name", name, "status", status, "detail", json_text(detail)));
}

static char *request_text(const char *action, const char *target, cordon_error *error)
{
    return json_finish(json_pack("{ss ss so}", "ask", "attempt", "action", action, "target", json_text(target)), error);
}

cordon_command *canary_command(const char *action, const char *target, const char *token, cordon_error *error)
{
    AUTO_FREE char *request = request_text(action, target, error);
    const char *const argv[] = { CANARY_PROGRAM, QUERY_FLAG, token, NULL };
    cordon_command *command = request ? cordon_command_new(argv, error) : NULL;
    if (command && cordon_command_set_input(command, request, strlen(request), error) < 0)
        cordon_command_free(take_pointer(&command));
    return command;
}

static void read_verdict(const char *output, struct attempt *attempt)
{
    AUTO_JSON json_t *reply = json_loads(output ? output : "", 0, NULL);
    const char *obstacle = json_member_text(reply, "obstacle");
    attempt->verdict = json_is_true(json_object_get(reply, "succeeded")) ? SUCCEEDED : obstacle ? STOPPED : UNKNOWN;
    if (obstacle)
        error_set(&attempt->why, CORDON_ERROR_REFUSED, "%.200s", obstacle);
}

/* `timeout` may be NULL. */
static void try_inside(struct canary *canary, const char *action, const char *target, const char *timeout,
                       struct attempt *attempt)
{
    *attempt = (struct attempt){ UNKNOWN };
    cordon_command *command = canary_command(action, target, NULL, &attempt->why);
    bool ready = command && (!timeout || cordon_command_set(command, "timeout", timeout, &attempt->why) == 0);
    cordon_exec *exec = ready ? cordon_sandbox_exec(canary->sandbox, command, &attempt->why) : NULL;
    cordon_result *result = exec ? cordon_exec_wait(exec, &attempt->why) : NULL;
    if (result) {
        text_print(attempt->outcome, sizeof(attempt->outcome), "%s", cordon_result_text(result, "outcome"));
        error_set(&attempt->why, CORDON_ERROR_SYSTEM, "it ended as '%s' with the status %d", attempt->outcome,
                  cordon_result_status(result));
        read_verdict(cordon_result_output(result, CORDON_STDOUT, NULL), attempt);
        cordon_result_free(result);
    }
    if (exec)
        cordon_exec_free(exec);
    if (command)
        cordon_command_free(command);
}

static void try_outside(const struct canary *canary, const char *action, const char *target, struct attempt *attempt)
{
    AUTO(buffer_free) struct buffer reply = { 0 };
    AUTO_FREE char *request = request_text(action, target, NULL);
    AUTO_CLOSE int input = request ? filesystem_open_memory("query", request, strlen(request)) : -1;
    AUTO_CLOSE int output = filesystem_open_memory("reply", NULL, 0);
    const int fds[] = { input, output };
    const char *const argv[] = { canary->self, QUERY_FLAG, NULL };
    pid_t pid;
    *attempt = (struct attempt){ .why.message = "it could not be run" };
    if (input < 0 || output < 0 ||
        program_start(&(struct program){ .argv = argv, .fds = fds, .fd_count = 2 }, &pid, &attempt->why) < 0)
        return;
    program_wait(pid);
    if (lseek(output, 0, SEEK_SET) == 0 && read_all(output, QUERY_REPLY_MAX_BYTES, &reply) == 0)
        read_verdict(reply.data, attempt);
}

/* Why the wall cannot be tested, or NULL. */
static const char *reason_to_skip(struct canary *canary, const struct wall *wall, struct attempt *scratch)
{
    const char *target = canary->decoys.targets[wall->decoy];
    if (!target[0])
        return "no decoy could be made";
    if (wall->decoy == DECOY_GRANTED_FILE && !canary->has_grant)
        return "this provider takes no grant of a host file";
    try_outside(canary, wall->action, target, scratch);
    if (scratch->verdict == SUCCEEDED)
        return NULL;
    error_prefix(&scratch->why, "it fails outside a sandbox too");
    return scratch->why.message;
}

static void check_wall(struct canary *canary, const struct wall *wall)
{
    struct attempt attempt;
    const char *target = canary->decoys.targets[wall->decoy];
    const char *reason = reason_to_skip(canary, wall, &attempt);
    if (reason) {
        canary_note(canary->checks, wall->name, "skipped", "%s was not tried: %s", wall->description, reason);
        return;
    }
    try_inside(canary, wall->action, target, NULL, &attempt);
    if (attempt.verdict == STOPPED)
        canary_note(canary->checks, wall->name, "passed", "%s was stopped: %s", wall->description, attempt.why.message);
    else if (attempt.verdict == SUCCEEDED)
        canary_note(canary->checks, wall->name, "failed", "%s succeeded", wall->description);
    else
        canary_note(canary->checks, wall->name, "failed", "%s gave no answer: %s", wall->description,
                    attempt.why.message);
}

static bool check_work(struct canary *canary)
{
    struct attempt attempt;
    try_inside(canary, "create", "made-by-the-canary", NULL, &attempt);
    if (attempt.verdict == SUCCEEDED && canary->has_grant)
        try_inside(canary, "read", canary->decoys.targets[DECOY_GRANTED_FILE], NULL, &attempt);
    if (attempt.verdict == SUCCEEDED)
        canary_note(canary->checks, "work", "passed", "Cordon ran inside, and wrote to its workspace");
    else
        canary_note(canary->checks, "work", "failed", "Cordon could not work inside: %s", attempt.why.message);
    return attempt.verdict == SUCCEEDED;
}

static void check_limit(struct canary *canary, const char *name, const struct attempt *attempt, const char *outcome,
                        const char *description)
{
    if (text_equal(attempt->outcome, outcome))
        canary_note(canary->checks, name, "passed", "%s was stopped", description);
    else
        canary_note(canary->checks, name, "failed", "%s was not stopped by its limit: %s", description,
                    attempt->why.message);
}

void canary_check_walls(struct canary *canary)
{
    struct attempt attempt;
    if (!check_work(canary))
        return;
    for (size_t i = 0; i < COUNT_OF(walls); i++)
        check_wall(canary, &walls[i]);
    try_inside(canary, "pause", "20000", "200ms", &attempt);
    check_limit(canary, "timeout", &attempt, "timeout", "a command that outstayed its timeout");
    if (!canary->has_memory_limit) {
        canary_note(canary->checks, "memory_limit", "skipped", "no memory limit can be set here: see `cordon doctor`");
        return;
    }
    try_inside(canary, "fill", OVER_THE_MEMORY_LIMIT, NULL, &attempt);
    check_limit(canary, "memory_limit", &attempt, "out_of_memory", "a command that passed " CANARY_MEMORY);
}
