#include "providers/kubernetes/pod/loader.h"

#include "base/scope.h"
#include "os/file.h"
#include "os/locate.h"
#include "protocol/tree.h"
#include "providers/kubernetes/pod/connect_check.h"
#include "providers/kubernetes/pod/pod_server.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum { PROGRAM_MAX_BYTES = 32 << 20 };

static int install(const char *program, const char *target, cordon_error *error)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    if (file_read(AT_FDCWD, program, PROGRAM_MAX_BYTES, &bytes) < 0 ||
        file_replace(AT_FDCWD, target, bytes.data, bytes.size, 0555) < 0)
        return fail_errno(error, "copy '%s' from the image named by guest_image", program);
    return 0;
}

static int make(int type, const struct location *at, mode_t mode, const char *text)
{
    switch (type) {
    case POD_FOLDER:
        return mkdirat(at->dir, at->name, 0700) < 0 && errno != EEXIST ? -1 : fchmodat(at->dir, at->name, mode, 0);
    case POD_FILE:
        return file_replace(at->dir, at->name, text, strlen(text), mode);
    case POD_LINK:
        return symlinkat(text, at->dir, at->name) < 0 && errno != EEXIST ? -1 : 0;
    case POD_PLACE:
        return S_ISDIR(mode) ? mkdirat(at->dir, at->name, 0755) : mknodat(at->dir, at->name, S_IFREG | 0644, 0);
    default:
        return fchmodat(at->dir, at->name, mode, 0);
    }
}

static int serve_path_request(struct pod_server *server, int type, cordon_error *error)
{
    AUTO_LOCATION at = NO_LOCATION;
    struct cursor *body = &server->service.message.body;
    AUTO_FREE char *path = strdup(cursor_string(body)); /* a tree's messages overwrite the request */
    mode_t mode = cursor_u32(body);
    const char *text = cursor_string(body);
    if (!path || body->failed)
        return path ? files_unexpected(&server->service.message, error) : fail_memory(error);
    int status = locate(AT_FDCWD, path, LOCATE_BENEATH | LOCATE_MAKE_PARENTS, &at);
    if (status == 0 && type == POD_TREE)
        return tree_receive(&server->service, at.dir, at.name, path, NULL, error);
    if (status == 0)
        status = make(type, &at, mode, text);
    /* The runtime makes a place that is still missing, but as root. */
    return status < 0 && type != POD_PLACE ? fail_errno(error, "make '%s' in the pod's volume", path) : 0;
}

static int serve_request(struct pod_server *server, cordon_error *error)
{
    int type = files_receive(&server->service, error);
    if (type >= POD_FOLDER && type <= POD_MODE)
        return serve_path_request(server, type, error);
    if (type != POD_LOADED)
        return type < 0 ? type : files_unexpected(&server->service.message, error);
    server->loaded = true;
    return files_send(&server->service, FILES_DONE, NULL, 0, error);
}

int loader_run(uint64_t timeout_ms, cordon_error *error)
{
    static struct pod_server server = { .guest = -1, .cgroups = -1 };
    server.timeout_ms = timeout_ms;
    umask(022);
    if (chdir(POD_VOLUME) < 0 || make_folders(POD_VOLUME "/" POD_PROGRAMS, 0755) < 0)
        return fail_errno(error, "use the pod's volume");
    int status = install(POD_PROGRAM, POD_PROGRAMS POD_PROGRAM, error);
    if (status < 0 || (status = install(POD_GUEST, POD_PROGRAMS POD_GUEST, error)) < 0 ||
        (status = connect_check_listen(error)) < 0 || (status = pod_server_run(&server, serve_request, error)) < 0)
        return status;
    return server.loaded ? 0 : fail(error, CORDON_ERROR_GONE, "the sandbox's files did not all arrive");
}
