#include "sandbox/job/failure_messages.h"

#include "base/scope.h"

#include <string.h>

static const struct {
    const char *store, *program, *message;
} stores[] = {
    { ".aws/credentials", "aws", "Unable to locate credentials" },
    { ".aws/credentials", "terraform", "Could not load credentials from any providers" },
    { ".azure", "az", "Please run 'az login'" },
    { ".config/gcloud", "gcloud", "gcloud auth login" },
    { ".config/gh", "gh", "gh auth login" },
    { ".docker/config.json", "docker", "docker login" },
    { ".git-credentials", NULL, "could not read Username for" },
    { ".gnupg", "gpg", "gpg failed to sign" },
    { ".kube/config", "kubectl", "server localhost:8080 was refused" },
    { ".kube/config", "helm", NULL },
    { ".m2/settings.xml", "mvn", NULL },
    { ".npmrc", "npm", "code E401" },
    { ".npmrc", "pnpm", "code ENEEDAUTH" },
    { ".npmrc", "yarn", NULL },
    { ".pgpass", "psql", "no password supplied" },
    { ".pypirc", "twine", NULL },
    { ".ssh", "ssh", "Permission denied (publickey" },
    { ".ssh", "scp", "Host key verification failed" },
};

static bool has_any(const char *line, const char *const *phrases, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcasestr(line, phrases[i]))
            return true;
    return false;
}

bool failure_messages_tell_of_read(const char *line)
{
    static const char *const phrases[] = { "no such file",      "not found",   "ENOENT",
                                           "not exist",         "n't exist",   "nonexistent",
                                           "permission denied", "EACCES",      "cannot open",
                                           "can't open",        "cannot find", "could not find",
                                           "could not open",    "can't cd",    "NotFound" };
    return has_any(line, phrases, COUNT_OF(phrases));
}

bool failure_messages_tell_of_write(const char *line)
{
    return strcasestr(line, "read-only file system");
}

bool failure_messages_name_call(const char *line, struct denial_report *report)
{
    static const struct {
        const char *message;
        bool needs_errno; /* the message may have other causes */
        enum denial_cause cause;
        const char *call;
    } calls[] = {
        { "bwrap: No permissions to creat", false, DENIED_NESTING, "clone" },
        { "bwrap: Creating new namespace", true, DENIED_NESTING, "clone" },
        { "Failed to move to new namespace", false, DENIED_NESTING, "clone" },
        { "No usable sandbox!", false, DENIED_NESTING, "clone" },
        { "unshare", true, DENIED_NESTING, "unshare" },
        { "setns", true, DENIED_NESTING, "setns" },
        { "chroot", true, DENIED_NESTING, "chroot" },
        { "pivot_root", true, DENIED_NESTING, "pivot_root" },
        { "mount: permission denied", false, DENIED_NESTING, "mount" },
        { "bpf", true, DENIED_ADMINISTRATION, "bpf" },
        { "perf_event_open", false, DENIED_ADMINISTRATION, "perf_event_open" },
        { "userfaultfd", true, DENIED_ADMINISTRATION, "userfaultfd" },
        { "keyctl", true, DENIED_ADMINISTRATION, "keyctl" },
        { "add_key", true, DENIED_ADMINISTRATION, "add_key" },
        { "fanotify", true, DENIED_ADMINISTRATION, "fanotify_init" },
        { "io_uring", true, DENIED_ADMINISTRATION, "io_uring_setup" },
        { "dmesg: ", true, DENIED_ADMINISTRATION, "syslog" },
        { "klogctl", true, DENIED_ADMINISTRATION, "syslog" },
    };
    static const char *const refusals[] = { "operation not permitted", "function not implemented", "EPERM", "ENOSYS" };
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (strstr(line, calls[i].message) && (!calls[i].needs_errno || has_any(line, refusals, COUNT_OF(refusals)))) {
            *report = (struct denial_report){ .cause = (uint8_t)calls[i].cause, .target = calls[i].call };
            return true;
        }
    }
    return false;
}

const char *failure_messages_name_store(const char *line)
{
    for (size_t i = 0; i < COUNT_OF(stores); i++)
        if (stores[i].message && strstr(line, stores[i].message))
            return stores[i].store;
    return NULL;
}

const char *failure_messages_store_of_program(const char *name, size_t length)
{
    const char *slash = memrchr(name, '/', length);
    const char *last = slash ? slash + 1 : name;
    length -= (size_t)(last - name);
    for (size_t i = 0; i < COUNT_OF(stores); i++)
        if (stores[i].program && strlen(stores[i].program) == length && memcmp(stores[i].program, last, length) == 0)
            return stores[i].store;
    return NULL;
}
