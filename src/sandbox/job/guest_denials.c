#include "sandbox/job/guest_denials.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/system_layout.h"
#include "plan/remedies.h"
#include "sandbox/job/job_denials.h"
#include "sandbox/job/job_state.h"

#include <string.h>

#define FILTERED "refused by the system call filter"

enum { MAX_LISTED = 100, MAX_WITH_ONE_REMEDY = 3, MAX_WITHOUT_FOLDER = 8 };

static bool has_part(const char *path, const char *const *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(path, parts[i]))
            return true;
    return false;
}

/* Programs try these in passing, and do just as well without. */
static bool is_cache(const char *path)
{
    static const char *const parts[] = { "/__pycache__", "/fontconfig", "/.uuid" };
    return has_part(path, parts, COUNT_OF(parts)) || system_layout_is_process_path(path);
}

/* Programs usually do without these, so they are worth a line only if the command fails. */
static bool is_optional(const struct plan *plan, const char *path, enum write_kind kind)
{
    static const char *const folders[] = { "/dev", "/run", "/var/cache", "/var/lock", "/var/log", "/var/run" };
    static const char *const parts[] = { "/.cache/", "_cache/", ".lock" };
    const struct entry *entry = remedy_find_entry(plan, path);
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (path_within(path, folders[i]))
            return true;
    return kind == WRITE_UPDATE || has_part(path, parts, COUNT_OF(parts)) || text_ends_with(path, "_cache") ||
           (entry && entry->origin == ORIGIN_TOOLCHAIN);
}

static size_t count_with_remedy(const json_t *list, const char *remedy)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(list); i++)
        count += text_equal(json_member_text(json_array_get(list, i), "remedy"), remedy);
    return count;
}

static void add_write(struct job *job, const char *path, enum write_kind kind)
{
    struct remedy remedy;
    if (is_cache(path))
        return;
    remedy_for_write(job->keeper->plan, path, kind, &remedy);
    const struct denial denial = { "path", path, remedy.rule, remedy.text };
    if (is_optional(job->keeper->plan, path, kind))
        job_denials_add_if_failing(job, &denial);
    else if (count_with_remedy(job->denials.list, remedy.text) < MAX_WITH_ONE_REMEDY)
        job_denials_add(job, &denial);
    else
        job->denials.dropped++;
}

static struct denial describe(const struct plan *plan, const struct denial_report *report, const char *path,
                              struct remedy *remedy)
{
    if (report->cause == DENIED_NESTING)
        return (struct denial){ "call", report->target, FILTERED,
                                "--nested lets a command make namespaces and mounts of its own" };
    if (report->cause >= DENIED_ADMINISTRATION)
        return (struct denial){ "call", report->target, FILTERED, "no option or tier with isolation allows it" };
    if (report->cause == DENIED_TURN)
        return (struct denial){ "path", path, "another sandbox in this folder was suspended in the middle of a change",
                                "resume or end it" };
    remedy_for_guarded(plan, path, remedy);
    return (struct denial){ "path", path, report->reason, remedy->text };
}

static void clean_path(const struct denial_report *report, char out[PATH_MAX])
{
    text_print(out, PATH_MAX, "%s", report->cause < DENIED_NESTING ? report->target : "/");
    path_clean(out);
}

void guest_denials_add(struct job *job, const struct denial_report *report)
{
    char path[PATH_MAX];
    struct remedy remedy;
    clean_path(report, path);
    if (report->cause == DENIED_WRITE && report->detail == WRITE_NO_FOLDER) {
        if (job->denials.without_folder.count < MAX_WITHOUT_FOLDER && !is_cache(path))
            strings_add(&job->denials.without_folder, path);
    } else if (json_array_size(job->denials.list) >= MAX_LISTED) {
        job->denials.dropped++;
    } else if (report->cause == DENIED_WRITE) {
        add_write(job, path, report->detail);
    } else {
        const struct denial denial = describe(job->keeper->plan, report, path, &remedy);
        job_denials_add(job, &denial);
    }
}

int guest_denials_handle(struct keeper *keeper, struct message *message, cordon_error *error)
{
    struct denial_report report;
    if (!denial_report_get(&message->body, &report))
        return fail(error, CORDON_ERROR_PROTOCOL, "Cordon inside the sandbox sent a malformed denial");
    /* A file operation has no job, and its caller gets the error itself. */
    const struct slot_entry *slot = slot_table_find(keeper, message->id);
    if (slot && slot->job)
        guest_denials_add(slot->job, &report);
    return 0;
}
