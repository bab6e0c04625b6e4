#include "providers/compose/build_context.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/file_copy.h"
#include "os/locate.h"
#include "providers/compose/file/dockerfile.h"
#include "providers/compose/project.h"

#include <fcntl.h>
#include <string.h>

enum { MAX_DEPTH = 128, MAX_FILES = 200000, MAX_MEBIBYTES = 2048, MAX_IGNORED = 256 };

#define DOCKERFILE ".cordon.Dockerfile"

struct copy {
    const struct view *view;
    struct strings ignored; /* within the context */
    size_t context_length;
    char path[PATH_MAX]; /* as the sandbox sees it */
    size_t files;
    uint64_t bytes;
    cordon_error *error;
};

/* Compose applies all of .dockerignore. Its plain names, such as node_modules, need not even be copied. */
static void note_ignored(const struct plan *plan, const char *context, struct strings *ignored)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    struct workspace_path resolved;
    if (workspace_path_resolve(plan, context, ".dockerignore", &resolved, NULL) < 0 ||
        workspace_path_read(&resolved, &text, NULL) < 0 || !text.size || strchr(text.data, '!'))
        return;
    for (char *rest = text.data, *line; ignored->count < MAX_IGNORED && (line = strtok_r(rest, "\r\n", &rest));) {
        if (text_ends_with(line, "/"))
            line[strlen(line) - 1] = '\0';
        if (!strpbrk(line, "#*?[\\") && strcmp(line, ".dockerignore") != 0)
            strings_add(ignored, line + (line[0] == '/'));
    }
}

static bool is_wanted(const struct copy *copy, const struct stat *status)
{
    const char *within = copy->path + copy->context_length + 1;
    const struct entry *entry = view_find(copy->view, copy->path);
    /* Compose would follow these two if they were links. */
    if (strcmp(within, DOCKERFILE) == 0 || (strcmp(within, ".dockerignore") == 0 && !S_ISREG(status->st_mode)))
        return false;
    return entry && entry->kind == ENTRY_BIND && entry->origin != ORIGIN_MOUNT &&
           !strings_contain(&copy->ignored, within);
}

static int copy_file(int from, int to, const char *name, const struct stat *status)
{
    char text[PATH_MAX];
    if (S_ISLNK(status->st_mode))
        return read_link(from, name, text) < 0 ? -1 : symlinkat(text, to, name);
    if (!S_ISREG(status->st_mode))
        return 0;
    AUTO_CLOSE int source = open_regular(from, name);
    AUTO_CLOSE int target = source < 0 ? -1 : openat(to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (target < 0 || file_copy_contents(source, target, NULL) < 0 || fchmod(target, status->st_mode & 0777) < 0)
        return -1;
    return futimens(target, (const struct timespec[]){ status->st_atim, status->st_mtim });
}

// NOLINTBEGIN(misc-no-recursion): no deeper than MAX_DEPTH

static int copy_folder(struct copy *copy, int from, int to, unsigned depth);

static int copy_entry(struct copy *copy, int from, int to, const char *name, unsigned depth)
{
    struct stat status;
    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : fail_errno(copy->error, "copy '%s'", copy->path);
    if (!is_wanted(copy, &status))
        return 0;
    copy->bytes += (uint64_t)status.st_size;
    if (++copy->files > MAX_FILES || copy->bytes >> 20 >= MAX_MEBIBYTES || depth > MAX_DEPTH)
        return fail(copy->error, CORDON_ERROR_LIMIT,
                    "the context is over %d files, %d MiB or %d levels: name what it can do without in .dockerignore",
                    MAX_FILES, MAX_MEBIBYTES, MAX_DEPTH);
    if (!S_ISDIR(status.st_mode))
        return copy_file(from, to, name, &status) < 0 ? fail_errno(copy->error, "copy '%s'", copy->path) : 0;
    AUTO_CLOSE int source = open_folder(from, name);
    AUTO_CLOSE int target = source < 0 || mkdirat(to, name, 0700) < 0 ? -1 : open_folder(to, name);
    if (target < 0 || fchmod(target, (status.st_mode & 0777) | 0700) < 0)
        return fail_errno(copy->error, "copy '%s'", copy->path);
    return copy_folder(copy, source, target, depth + 1);
}

static int copy_folder(struct copy *copy, int from, int to, unsigned depth)
{
    size_t length = strlen(copy->path);
    AUTO_CLOSEDIR DIR *listing = listing_open(from, ".");
    int status = listing ? 0 : fail_errno(copy->error, "list '%s'", copy->path);
    for (struct dirent *entry; status == 0 && (entry = listing_next(listing));)
        status = text_print(copy->path + length, sizeof(copy->path) - length, "/%s", entry->d_name)
                     ? copy_entry(copy, from, to, entry->d_name, depth)
                     : fail_errno(copy->error, "copy '%s'", copy->path);
    copy->path[length] = '\0';
    return status;
}

// NOLINTEND(misc-no-recursion)

static int copy_dockerfile(const struct project *project, const char *context, const char *path, int to,
                           cordon_error *error)
{
    const struct plan *plan = project->plan;
    AUTO(buffer_free) struct buffer marked = { 0 };
    AUTO(buffer_free) struct buffer bytes = { 0 };
    struct workspace_path resolved;
    int status = workspace_path_resolve(plan, context, path ? path : "Dockerfile", &resolved, error);
    if (status < 0 || (status = workspace_path_read(&resolved, &bytes, error)) < 0)
        return status;
    const struct source_file source = { resolved.path, bytes.data, .size = bytes.size };
    if (plan->policy->build_net != NET_FULL && (status = dockerfile_check_offline(&source, error)) < 0)
        return status;
    /* So that the container and the layers that a failed build leaves are removed with the stack. */
    dockerfile_mark_stages(&source, project->label_instruction, &marked);
    if (marked.failed)
        return fail_memory(error);
    return file_replace(to, DOCKERFILE, marked.data, marked.size, 0644) < 0
               ? fail_errno(error, "copy '%s'", resolved.path)
               : 0;
}

static int copy_context(const struct project *project, const struct workspace_path *context, const json_t *build,
                        const char *folder, cordon_error *error)
{
    const struct plan *plan = project->plan;
    AUTO_CLOSE int from = workspace_path_open_folder(context->source);
    if (from < 0)
        return fail(error, CORDON_ERROR_INVALID, "cannot open the context '%s': %s", context->path, strerror(errno));
    AUTO_CLOSE int to = mkdir(folder, 0755) < 0 ? -1 : open_folder(AT_FDCWD, folder);
    if (to < 0)
        return fail_errno(error, "make the folder '%s'", folder);
    int status = copy_dockerfile(project, context->path, json_member_text(build, "dockerfile"), to, error);
    if (status < 0)
        return status;
    struct copy copy = { .view = &plan->view, .context_length = strlen(context->path), .error = error };
    text_print(copy.path, sizeof(copy.path), "%s", context->path);
    note_ignored(plan, context->path, &copy.ignored);
    status = copy_folder(&copy, from, to, 0);
    strings_free(&copy.ignored);
    return status;
}

int build_context_copy(const struct project *project, const char *name, json_t *build, cordon_error *error)
{
    const char *stated = json_member_text(build, "context");
    AUTO_FREE char *folder = text_format("%s/%s.context", project->folder, name);
    struct workspace_path context;
    int status = folder ? workspace_path_resolve(project->plan, project->base, stated ? stated : ".", &context, error)
                        : fail_memory(error);
    if (status < 0 || (status = copy_context(project, &context, build, folder, error)) < 0) {
        error_prefix(error, "build");
        return status;
    }
    json_t *moved = json_pack("{ss ss}", "context", folder, "dockerfile", DOCKERFILE);
    return json_object_update_new(build, moved) < 0 ? fail_memory(error) : 0;
}
