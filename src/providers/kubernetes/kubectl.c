#include "providers/kubernetes/kubectl.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "os/program.h"
#include "providers/common/json_lookup.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

enum { OUTPUT_MAX_BYTES = 64 << 20, STDERR_TAIL_BYTES = 4096 };

/* A kuberc can add flags to any command, and one that asks before deleting would stop the clean-up. */
static void describe(const struct cluster *cluster, const char *const *arguments, struct strings *argv,
                     struct strings *env)
{
    strings_add(argv, cluster->kubectl);
    if (cluster->context[0])
        strings_add_format(argv, "--context=%s", cluster->context);
    if (cluster->namespace[0])
        strings_add_format(argv, "--namespace=%s", cluster->namespace);
    while (*arguments)
        strings_add(argv, *arguments++);
    for (char **variable = environ; *variable; variable++)
        strings_add(env, *variable);
    strings_assign(env, "KUBERC=off");
}

/* Its stderr is a file, so that it never waits for a reader. */
static int start_with(struct kubectl *kubectl, const struct cluster *cluster, const char *const *arguments, int input,
                      cordon_error *error)
{
    AUTO(strings_free) struct strings argv = { 0 };
    AUTO(strings_free) struct strings env = { 0 };
    int ends[2];
    describe(cluster, arguments, &argv, &env);
    if (argv.failed || env.failed)
        return fail_memory(error);
    AUTO_CLOSE int stderr_file = filesystem_open_memory("kubectl", NULL, 0);
    if (stderr_file < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "make a pipe for kubectl");
    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    const int fds[] = { input, writer, stderr_file };
    const struct program program = { .argv = (const char *const *)argv.items,
                                     .envp = (const char *const *)env.items,
                                     .fds = fds,
                                     .fd_count = COUNT_OF(fds),
                                     .own_session = true };
    pid_t pid;
    int status = program_start(&program, &pid, error);
    if (status < 0)
        return status;
    *kubectl = (struct kubectl){ pid, -1, take_fd(&reader), take_fd(&stderr_file) };
    return 0;
}

int kubectl_start(struct kubectl *kubectl, const struct cluster *cluster, const char *const *arguments,
                  cordon_error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "make a socket for kubectl");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    int status = start_with(kubectl, cluster, arguments, theirs, error);
    if (status == 0)
        kubectl->in = take_fd(&ours);
    return status;
}

/* The conclusion comes last, after any lines of its log. */
static void read_failure(int file, cordon_error *failure)
{
    char text[STDERR_TAIL_BYTES];
    off_t size = lseek(file, 0, SEEK_END);
    ssize_t got = pread(file, text, sizeof(text) - 1, size < STDERR_TAIL_BYTES ? 0 : size - STDERR_TAIL_BYTES + 1);
    while (got > 0 && text[got - 1] == '\n')
        got--;
    text[got > 0 ? got : 0] = '\0';
    const char *refusal = strstr(text, "Error from server");
    const char *invalid = strstr(text, " is invalid: ");
    const char *last = strrchr(text, '\n');
    AUTO_FREE char *line = text_printable(refusal ? refusal : last && !invalid ? last + 1 : text);
    error_set(failure, refusal || invalid ? CORDON_ERROR_REFUSED : CORDON_ERROR_UNAVAILABLE, "%s",
              line && line[0] ? line : "the cluster did not answer in time");
}

/* Returns the exit status. The process is not reaped until it has been signalled, so its number is still its own. */
static int stop(struct kubectl *kubectl, bool has_ended, cordon_error *failure)
{
    if (!has_ended)
        kill(-kubectl->pid, SIGKILL); /* with a credential plugin that it waits for */
    int status = program_wait(kubectl->pid);
    if (failure && status != 0)
        read_failure(kubectl->stderr_file, failure);
    close_fd(&kubectl->in);
    close_fd(&kubectl->out);
    close_fd(&kubectl->stderr_file);
    kubectl->pid = 0;
    return status;
}

void kubectl_stop(struct kubectl *kubectl, cordon_error *failure)
{
    if (kubectl->pid > 0 && stop(kubectl, false, failure) == 0)
        error_set(failure, CORDON_ERROR_UNAVAILABLE, "the connection to the cluster ended");
}

int kubectl_run(const struct cluster *cluster, const char *const *arguments, const char *input, struct buffer *output,
                cordon_error *error)
{
    struct kubectl kubectl;
    cordon_error failure;
    AUTO_CLOSE int file = input ? filesystem_open_memory("manifest", input, strlen(input)) : -1;
    if (input && file < 0)
        return fail_errno(error, "pass a manifest to kubectl");
    int status = start_with(&kubectl, cluster, arguments, file, error);
    if (status < 0)
        return status;
    const struct read_bounds bounds = { .timeout_ms = KUBECTL_TIMEOUT_MS, .max_bytes = OUTPUT_MAX_BYTES };
    if (stop(&kubectl, read_until_end(kubectl.out, &bounds, output) == 0, &failure) == 0)
        return 0;
    return fail(error, failure.code, "%s", failure.message);
}

json_t *kubectl_json(const struct cluster *cluster, const char *const *arguments, const json_t *input,
                     cordon_error *error)
{
    AUTO(buffer_free) struct buffer output = { 0 };
    AUTO_FREE char *text = input ? json_finish(json_deep_copy(input), error) : NULL;
    if ((input && !text) || kubectl_run(cluster, arguments, text, &output, error) < 0)
        return NULL;
    json_t *value = output.size ? json_loadb(output.data, output.size, 0, NULL) : json_null();
    if (!value)
        error_set(error, CORDON_ERROR_UNAVAILABLE, "kubectl's answer is not JSON");
    return value;
}

int kubectl_delete_pod(const struct cluster *cluster, const char *name, cordon_error *error)
{
    AUTO(buffer_free) struct buffer output = { 0 };
    return kubectl_run(cluster, ARGUMENTS("delete", "pod", "--ignore-not-found", "--wait", "--", name), NULL, &output,
                       error);
}

int cluster_find(struct cluster *cluster, const struct cluster_settings *settings, const char *workspace,
                 cordon_error *error)
{
    cordon_error cause;
    *cluster = (struct cluster){ 0 };
    int status = program_find_chosen("kubectl", workspace, cluster->kubectl, error);
    if (status < 0)
        return status;
    text_print(cluster->context, sizeof(cluster->context), "%s", settings->context ? settings->context : "");
    AUTO_JSON json_t *view =
        kubectl_json(cluster, ARGUMENTS("config", "view", "--minify", "--output=json"), NULL, &cause);
    const json_t *context = json_array_get(json_at(view, "contexts"), 0);
    const char *name = json_text_at(context, "name");
    const char *namespace = settings->namespace ? settings->namespace : json_text_at(context, "context.namespace");
    /* With no server, kubectl would try one on localhost. */
    const char *server = json_text_at(json_array_get(json_at(view, "clusters"), 0), "cluster.server");
    if (!name || !server || !server[0])
        return fail(error, CORDON_ERROR_UNAVAILABLE, "no kubeconfig names a cluster%s%s", view ? "" : ": ",
                    view ? "" : cause.message);
    namespace = namespace && namespace[0] ? namespace : "default";
    if (!text_print(cluster->context, sizeof(cluster->context), "%s", name) || !cluster_name_is_valid(namespace, false))
        return fail(error, CORDON_ERROR_UNAVAILABLE, "the kubeconfig's context has a name or namespace of no use");
    text_print(cluster->namespace, sizeof(cluster->namespace), "%s", namespace);
    return 0;
}

json_t *cluster_json(const struct cluster *cluster)
{
    return json_pack("{ss ss ss}", "kubectl", cluster->kubectl, "context", cluster->context, "namespace",
                     cluster->namespace);
}

static bool copy_member(const json_t *object, const char *name, char *out, size_t capacity)
{
    const char *text = json_member_text(object, name);
    return text && text_print(out, capacity, "%s", text);
}

bool cluster_from_json(struct cluster *cluster, const json_t *object)
{
    return copy_member(object, "kubectl", cluster->kubectl, sizeof(cluster->kubectl)) &&
           copy_member(object, "context", cluster->context, sizeof(cluster->context)) &&
           copy_member(object, "namespace", cluster->namespace, sizeof(cluster->namespace));
}
