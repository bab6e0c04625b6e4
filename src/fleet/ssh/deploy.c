#include "fleet/ssh/deploy.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "fleet/ssh/call.h"
#include "fleet/ssh/session.h"
#include "os/file.h"
#include "os/places.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum { PROGRAM_MAX_BYTES = 256 << 20, SLOWEST_BYTES_PER_MS = 100 };

/* Reads a deployment's name, a program's name, its size and its bytes. */
static const char put_line[] = SHELL_LINE(
    SHELL_GREETING "set -e; umask 022; read -r d; read -r n; read -r s; d=" SSH_DEPLOYED_FOLDER "/$d; mkdir -p \"$d\"; "
                   "cat >\"$d/$n\"; [ $(wc -c <\"$d/$n\") -eq \"$s\" ]; chmod 755 \"$d/$n\"");
static const char remove_line[] =
    SHELL_LINE(SHELL_GREETING "set -e; read -r d; rm -rf \"" SSH_DEPLOYED_FOLDER "/${d:?}\"; "
                              "rmdir -p " SSH_DEPLOYED_FOLDER " 2>/dev/null || :");

static int run_script(const struct host *host, const char *line, const struct buffer *input, const char *action,
                      cordon_error *error)
{
    AUTO(ssh_reply_free) struct ssh_reply reply = { 0 };
    if (input->failed)
        return fail_memory(error);
    int status = ssh_call_script(host, line, input, host->timeout_ms + input->size / SLOWEST_BYTES_PER_MS, &reply);
    if (status < 0 && error)
        *error = reply.error;
    if (status <= 0)
        return status;
    const char *reason = reply.errors.size ? reply.errors.data : "it was cut short";
    return fail(error, CORDON_ERROR_SYSTEM, "cannot %s host '%s': %.*s", action, host->name, (int)strcspn(reason, "\n"),
                reason);
}

static int put(struct deployment *deployment, const char *path, cordon_error *error)
{
    AUTO(buffer_free) struct buffer input = { 0 };
    struct stat status;
    if (stat(path, &status) < 0)
        return fail_errno(error, "read '%s'", path);
    buffer_add_format(&input, "%s\n%s\n%lld\n", deployment->name, path_name(path), (long long)status.st_size);
    if (file_read(AT_FDCWD, path, PROGRAM_MAX_BYTES, &input) < 0)
        return fail_errno(error, "read '%s'", path);
    deployment->bytes += (uint64_t)status.st_size;
    return run_script(&deployment->host, put_line, &input, "copy Cordon to", error);
}

static int put_all(struct deployment *deployment, cordon_error *error)
{
    static const char *const programs[] = { GUEST_PROGRAM, STATIC_HELPER_PROGRAM, DYNAMIC_HELPER_PROGRAM,
                                            TLS_HELPER_PROGRAM };
    char path[PATH_MAX];
    int status = 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(programs); i++)
        if ((status = place_program(programs[i], path, error)) == 0)
            status = put(deployment, path, error);
    return status < 0 || (status = place_command(path, error)) < 0 ? status : put(deployment, path, error);
}

int ssh_deploy(const struct host *host, struct deployment *deployment, cordon_error *error)
{
    *deployment = (struct deployment){ .host = *host };
    int status = text_random(deployment->name, sizeof(deployment->name), error);
    if (status < 0)
        return status;
    text_print(deployment->program, sizeof(deployment->program), SSH_DEPLOYED_FOLDER "/%s/cordon", deployment->name);
    deployment->host.cordon = deployment->program;
    status = put_all(deployment, error);
    if (status < 0 && status != -CORDON_ERROR_UNAVAILABLE)
        ssh_undeploy(deployment, NULL);
    return status;
}

int ssh_undeploy(const struct deployment *deployment, cordon_error *error)
{
    AUTO(buffer_free) struct buffer input = { 0 };
    buffer_add_format(&input, "%s\n", deployment->name);
    return run_script(&deployment->host, remove_line, &input, "remove Cordon from", error);
}
