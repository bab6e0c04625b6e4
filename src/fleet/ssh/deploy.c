#include "base/file.h"
#include "base/path.h"
#include "base/places.h"
#include "base/scope.h"
#include "base/text.h"
#include "remote/session.h"
#include "remote/ssh.h"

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
    int status = ssh_script(host, line, input, host->timeout_ms + input->size / SLOWEST_BYTES_PER_MS, &reply);
    if (status < 0 && error)
        *error = reply.error;
    if (status <= 0)
        return status;
    const char *reason = reply.errors.size ? reply.errors.data : "it was cut short";
    return fail(error, CORDON_ERROR_SYSTEM, "cannot %s host '%s': %.*s", action, host->name, (int)strcspn(reason, "\n"),
                reason);
}

static int put(struct deployment *deployment, const char *folder, const char *name, cordon_error *error)
{
    AUTO(buffer_free) struct buffer input = { 0 };
    char path[PATH_MAX];
    struct stat status;
    if (!path_join(path, folder, name) || stat(path, &status) < 0)
        return fail_errno(error, "read '%s'", path);
    if (!S_ISREG(status.st_mode) || !(status.st_mode & S_IXUSR))
        return 0;
    buffer_add_format(&input, "%s\n%s\n%lld\n", deployment->name, name, (long long)status.st_size);
    if (file_read(AT_FDCWD, path, PROGRAM_MAX_BYTES, &input) < 0)
        return fail_errno(error, "read '%s'", path);
    deployment->bytes += (uint64_t)status.st_size;
    return run_script(&deployment->host, put_line, &input, "copy Cordon to", error);
}

/* The command is beside the companions in a build, and in an installation in "bin", two folders above theirs. */
static int put_command(struct deployment *deployment, const char *companions, cordon_error *error)
{
    char self[PATH_MAX];
    char path[PATH_MAX];
    if (place_self(self, NULL) == 0 && text_equal(path_name(self), "cordon") && path_to_parent(self))
        return put(deployment, self, "cordon", error);
    bool beside = path_join(path, companions, "cordon") && access(path, X_OK) == 0;
    if (!path_join(path, companions, beside ? "." : "../../bin"))
        return fail_errno(error, "find the command");
    return put(deployment, path, "cordon", error);
}

static int put_all(struct deployment *deployment, cordon_error *error)
{
    char folder[PATH_MAX];
    int status = place_program("cordon-keeper", folder, error);
    if (status < 0)
        return status;
    path_to_parent(folder);
    AUTO_CLOSEDIR DIR *listing = opendir(folder);
    if (!listing)
        return fail_errno(error, "list '%s'", folder);
    for (const struct dirent *entry; status == 0 && (entry = listing_next(listing));)
        if (text_after(entry->d_name, "cordon-") &&
            !entry->d_name[strspn(entry->d_name, "abcdefghijklmnopqrstuvwxyz-")])
            status = put(deployment, folder, entry->d_name, error);
    return status < 0 ? status : put_command(deployment, folder, error);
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
