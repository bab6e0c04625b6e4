#include "workspace/audit/record.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/draft.h"
#include "os/file.h"
#include "os/locate.h"
#include "os/sweep.h"
#include "workspace/audit/audit.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#define AUDITS_FOLDER "audits"
#define WORKSPACE_FILE "workspace"
#define PENDING_FILE "pending"
#define FINDINGS_FILE "findings"

enum { NAME_DIGITS = 16, MAX_RECORD_BYTES = 64 << 20, MAX_FINDINGS = 100, MAX_AGE_S = 30 * 24 * 60 * 60 };

/* Without waiting for the disk, which would cost more than a launch. A kill loses nothing that was written. */
static int put_file(int folder, const char *name, const void *bytes, size_t size)
{
    AUTO(draft_drop) struct draft draft = NO_DRAFT;
    if (draft_open(&draft, folder, 0600) < 0 || write_all(draft.fd, bytes, size) < 0)
        return -1;
    return draft_publish(&draft, name);
}

int audit_record_name(const char *state, char path[PATH_MAX])
{
    char digits[NAME_DIGITS + 1];
    if (text_random(digits, sizeof(digits), NULL) < 0)
        return -1;
    return text_print(path, PATH_MAX, "%s/" AUDITS_FOLDER "/%s", state, digits) ? 0 : -1;
}

int audit_record_make(const char *path, const char *workspace)
{
    AUTO_CLOSE int folder = make_folders(path, 0700) < 0 ? -1 : open_folder(AT_FDCWD, path);
    if (folder < 0 || flock(folder, LOCK_EX | LOCK_NB) < 0 ||
        put_file(folder, WORKSPACE_FILE, workspace, strlen(workspace)) < 0)
        return -1;
    return take_fd(&folder);
}

int audit_record_store(int folder, const struct audit *audit)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    audit_state_put(&bytes, audit);
    errno = ENOMEM;
    return bytes.failed ? -1 : put_file(folder, PENDING_FILE, bytes.data, bytes.size);
}

void audit_record_clear(int folder)
{
    unlinkat(folder, PENDING_FILE, 0);
}

struct findings {
    int file; /* each is written as it is made, in case this process is killed too */
    size_t count;
};

static void add_finding(const struct findings *findings, char *text)
{
    if (text)
        (void)write_all(findings->file, text, strlen(text) + 1);
    free(text);
}

static void on_found(void *owner, const char *path, const char *what, const char *remedy)
{
    struct findings *findings = owner;
    if (findings->count++ < MAX_FINDINGS)
        add_finding(findings, text_format("after an earlier run was killed: %s: %s; %s", path, what, remedy));
}

static void run_pending(int folder)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    AUTO(audit_state_free) struct audit audit = { 0 };
    if (file_read(folder, PENDING_FILE, MAX_RECORD_BYTES, &bytes) < 0 && errno == ENOENT)
        return;
    AUTO_CLOSE int file = openat(folder, FINDINGS_FILE, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    struct findings findings = { .file = file };
    struct cursor cursor = cursor_over(bytes.data, bytes.size);
    if (audit_state_get(&cursor, &audit))
        audit_run(&audit, &(struct audit_listener){ .found = on_found, .owner = &findings });
    else
        add_finding(&findings, strdup("an earlier run here was killed, and what it left cannot be checked: look at "
                                      "git's config and hooks, and at the editors' settings"));
    if (findings.count > MAX_FINDINGS)
        add_finding(&findings, text_format("and %zu more: look for '*.set-aside-*'", findings.count - MAX_FINDINGS));
    audit_record_clear(folder);
}

void audit_record_finish(int parent, const char *name, int folder)
{
    struct stat status;
    run_pending(folder);
    if (fstatat(folder, FINDINGS_FILE, &status, 0) < 0 || !status.st_size ||
        clock_wall_ms() / 1000 - status.st_mtime > MAX_AGE_S)
        remove_tree(parent, name);
}

static bool is_record(void *context, const char *name)
{
    (void)context;
    return strlen(name) == NAME_DIGITS;
}

static void sweep(const char *state, void (*abandoned)(void *, int, const char *, int), void *context)
{
    char path[PATH_MAX];
    if (path_join(path, state, AUDITS_FOLDER))
        sweep_folders(AT_FDCWD, path,
                      &(struct sweep){ is_record, abandoned, context, .own_only = true, .marker = WORKSPACE_FILE });
}

/* A sweep's lock is a shared one. */
static void finish_alone(void *context, int parent, const char *name, int folder)
{
    (void)context;
    if (flock(folder, LOCK_EX | LOCK_NB) == 0)
        audit_record_finish(parent, name, folder);
}

void audit_record_finish_abandoned(const char *state)
{
    sweep(state, finish_alone, NULL);
}

struct taking {
    const char *workspace;
    struct strings *notices;
};

static void take_findings(void *context, int parent, const char *name, int folder)
{
    const struct taking *taking = context;
    AUTO(buffer_free) struct buffer workspace = { 0 };
    AUTO(buffer_free) struct buffer bytes = { 0 };
    if (file_read(folder, WORKSPACE_FILE, PATH_MAX, &workspace) < 0 || !text_equal(workspace.data, taking->workspace) ||
        faccessat(folder, PENDING_FILE, F_OK, 0) == 0 || file_read(folder, FINDINGS_FILE, MAX_RECORD_BYTES, &bytes) < 0)
        return;
    for (struct cursor cursor = cursor_over(bytes.data, bytes.size); cursor.left && !cursor.failed;) {
        const char *finding = cursor_string(&cursor);
        if (finding[0])
            strings_add(taking->notices, finding);
    }
    remove_tree(parent, name);
}

void audit_record_take_findings(const char *state, const char *workspace, struct strings *notices)
{
    sweep(state, take_findings, &(struct taking){ workspace, notices });
}
