/* The verbs for staged changes: diff, commit and discard. */
#include "api/long_lived.h"
#include "apps/cli/output.h"
#include "apps/common/report.h"
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include <signal.h>
#include <string.h>

enum { MAX_LINES_OF_NOTES = 100 };

static void say_held_back(const json_t *report, const char *tense)
{
    static const char *const reasons[][2] = {
        { "special_file", "a device, FIFO or socket" },
        { "too_deep", "too deep" },
        { "lock_file", "a lock that git left behind" },
        { "moved", "it was moved to a place that is held back, so it stays" },
        { "left_out", "the sandbox never saw it, or all that it holds, so it stays" },
        { "unsealed", "the stage was not sealed, so a crash may be what deleted or emptied it" },
    };
    const json_t *held = json_object_get(report, "held_back");
    for (size_t i = 0; i < json_array_size(held) && i < MAX_LINES_OF_NOTES; i++) {
        const char *reason = json_member_text(json_array_get(held, i), "reason");
        for (size_t j = 0; j < COUNT_OF(reasons); j++)
            reason = text_equal(reason, reasons[j][0]) ? reasons[j][1] : reason;
        say("%s: %s (%s)", tense, json_member_text(json_array_get(held, i), "path"), reason);
    }
    if (json_array_size(held) > MAX_LINES_OF_NOTES)
        say("%s: %zu more paths, which --json lists", tense, json_array_size(held) - MAX_LINES_OF_NOTES);
}

static bool is_folder_only(const json_t *change)
{
    const char *type = json_member_text(change, "type");
    const char *old_type = json_member_text(change, "old_type");
    return (!type || text_equal(type, "directory")) && (!old_type || text_equal(old_type, "directory"));
}

static void say_conflict(const char *path, const char *conflict)
{
    if (text_equal(conflict, "in_use"))
        say("conflict: a program on the host has %s open for writing, or locked", path);
    else if (text_equal(conflict, "unsealed"))
        say("conflict: %s may be damaged, since the stage was not sealed", path);
    else
        say("conflict: %s was %s on the host meanwhile", path, conflict);
}

/* A patch cannot hold all that a commit would bring, and the reviewer must hear of the rest. */
static void say_unshown(const json_t *report)
{
    const json_t *changes = json_object_get(report, "changes");
    size_t in_git = 0;
    size_t said = 0;
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i);
        const char *path = json_member_text(change, "path");
        const char *next = json_member_text(json_array_get(changes, i + 1), "path");
        const char *what = json_member_text(change, "change");
        const char *conflict = json_member_text(change, "conflict");
        bool implied = next && path_within(next, path) && !text_equal(what, "modified");
        bool same_mode = json_equal(json_object_get(change, "mode"), json_object_get(change, "old_mode"));
        if (conflict && said++ < MAX_LINES_OF_NOTES)
            say_conflict(path, conflict);
        if (json_is_true(json_object_get(change, "xattrs_changed")) && said++ < MAX_LINES_OF_NOTES)
            say("not in the diff: %s has other extended attributes or ACLs", path);
        if (json_is_true(json_object_get(change, "in_git")))
            in_git++;
        else if (is_folder_only(change) && !implied && !same_mode && said++ < MAX_LINES_OF_NOTES)
            say("not in the diff: the folder %s %s", path, text_equal(what, "modified") ? "has another mode" : what);
    }
    if (said > MAX_LINES_OF_NOTES)
        say("and %zu more such notes, which --json lists", said - MAX_LINES_OF_NOTES);
    if (in_git)
        say("not in the diff: %zu change%s to git's own files (commits, branches, the index)", in_git,
            in_git == 1 ? "" : "s");
}

static int diff_flags(struct call *call)
{
    const char *when = call_flag(call, "color");
    const char *no_color = getenv("NO_COLOR");
    bool terminal = isatty(STDOUT_FILENO);
    bool colour = terminal && !(no_color && no_color[0]) && !text_equal(getenv("TERM"), "dumb");
    if (when && (strcasecmp(when, "always") == 0 || strcasecmp(when, "never") == 0))
        colour = strcasecmp(when, "always") == 0;
    else if (when && strcasecmp(when, "auto") != 0)
        return fail(&call->error, CORDON_ERROR_INVALID, "--color: '%s' is not auto, always or never", when);
    return (call_flag(call, "stat") ? CORDON_DIFF_STAT : 0) | (terminal || colour ? CORDON_DIFF_TERMINAL : 0) |
           (colour ? CORDON_DIFF_COLOR : 0);
}

static int run_diff(struct call *call)
{
    const char *id = call->operands.items[0];
    int flags = diff_flags(call);
    if (flags < 0)
        return flags;
    bool as_json = call_flag(call, "json");
    AUTO_FREE char *text = as_json ? cordon_stage_changes(id, &call->error)
                                   : cordon_stage_diff(id, (unsigned)flags, STDOUT_FILENO, &call->error);
    if (as_json || !text)
        return print_json(call, text);
    AUTO_JSON json_t *report = json_loads(text, 0, NULL);
    say_unshown(report);
    say_held_back(report, "will be held back");
    return 0;
}

/* As for git, paths start from the current folder. Outside the workspace, they start from the workspace. */
static int list_paths(struct call *call, struct strings *paths)
{
    char current[PATH_MAX];
    char path[PATH_MAX];
    if (call->operands.count == 1)
        return 0;
    cordon_sandbox *sandbox = cordon_sandbox_open(call->operands.items[0], NULL);
    AUTO_JSON json_t *record = sandbox ? report_parse(cordon_sandbox_inspect(sandbox, NULL), NULL) : NULL;
    cordon_sandbox_free(sandbox);
    const char *workspace = json_member_text(record, "workspace");
    bool inside = workspace && getcwd(current, sizeof(current)) && path_within(current, workspace);
    for (size_t i = 1; i < call->operands.count; i++) {
        AUTO_FREE char *operand = json_text_decode(call->operands.items[i]); /* it may come from a report */
        if (!operand)
            return fail_memory(&call->error);
        strings_add(paths, inside && operand[0] && path_join(path, current, operand) ? path : operand);
    }
    return paths->failed ? fail_memory(&call->error) : 0;
}

static volatile sig_atomic_t interrupted_by;

static void die_of(int number)
{
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

static void on_interrupt(int number)
{
    static const char words[] = "cordon: nothing was committed: interrupted\n";
    interrupted_by = number;
    if (long_lived_interrupt_commit())
        return;
    (void)write_all(STDERR_FILENO, words, sizeof(words) - 1);
    die_of(number);
}

/* However a commit ends, the user must hear whether it happened. */
static void catch_interrupts(void)
{
    static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
    const struct sigaction action = { .sa_handler = on_interrupt, .sa_flags = SA_RESTART };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

static int run_commit(struct call *call)
{
    catch_interrupts();
    AUTO(strings_free) struct strings paths = { 0 };
    int status = list_paths(call, &paths);
    if (status < 0)
        return status;
    AUTO_FREE char *text = cordon_stage_commit(call->operands.items[0], (const char *const *)paths.items,
                                               call_flag(call, "force") ? CORDON_COMMIT_FORCE : 0, &call->error);
    if (!text && interrupted_by) {
        say("%s", call->error.message);
        die_of(interrupted_by);
    }
    if (call_flag(call, "json") || !text)
        return print_json(call, text);
    AUTO_JSON json_t *report = json_loads(text, 0, NULL);
    size_t count = json_array_size(json_object_get(report, "changes"));
    say_held_back(report, "held back");
    say("committed %zu change%s to %s%s", count, count == 1 ? "" : "s", json_member_text(report, "workspace"),
        json_is_true(json_object_get(report, "staged")) ? "; the stage keeps the rest" : "");
    if (json_member_text(report, "notice"))
        say("%s", json_member_text(report, "notice"));
    return 0;
}

static int run_discard(struct call *call)
{
    return cordon_stage_discard(call->operands.items[0], &call->error);
}

const struct verb verb_diff = {
    .name = "diff",
    .usage = "ID",
    .summary = "show a stage's changes, as a patch that git apply accepts",
    .flags = (const struct flag[]){ { "stat", NULL, "show only which files change, and by how much" },
                                    { "color", "WHEN", "auto, always or never" },
                                    FLAG_JSON,
                                    { 0 } },
    .min_operands = 1,
    .max_operands = 1,
    .run = run_diff,
};

const struct verb verb_commit = {
    .name = "commit",
    .usage = "ID [PATH...]",
    .summary = "bring a stage's changes into the workspace, all or nothing",
    .flags = (const struct flag[]){ { "force", NULL, "overwrite what the host changed meanwhile" }, FLAG_JSON, { 0 } },
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run_commit,
};

const struct verb verb_discard = {
    .name = "discard",
    .usage = "ID",
    .summary = "delete a stage and its changes",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_discard,
};
