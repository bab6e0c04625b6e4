/* The verbs for the changes of a stage or a step: diff, commit, undo and discard. */
#include "api/long_lived.h"
#include "api/steps.h"
#include "apps/cli/change_notes.h"
#include "apps/cli/change_target.h"
#include "apps/cli/output.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include <signal.h>
#include <string.h>

/* Some was undone and some was not, so this is no refusal. */
enum { EXIT_PARTLY_UNDONE = 1 };

enum { MAX_PLANNED_ON_TERMINAL = 100 };

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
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
           (colour ? CORDON_DIFF_COLOR : 0) | (call_flag(call, "held") ? CORDON_DIFF_HELD : 0);
}

static char *diff_target(const struct change_target *target, unsigned flags, int fd, cordon_error *error)
{
    if (target->step)
        return cordon_step_diff(target->id, change_target_paths(target), flags, fd, error);
    return fd < 0 && !target->paths.count && !(flags & CORDON_DIFF_HELD)
               ? cordon_stage_changes(target->id, error)
               : cordon_stage_diff_paths(target->id, change_target_paths(target), flags, fd, error);
}

static int run_diff(struct call *call)
{
    AUTO_CHANGE_TARGET target = { 0 };
    bool as_json = call_flag(call, "json");
    int flags = diff_flags(call);
    if (flags < 0 || change_target_find(call, TARGET_TO_SHOW, &target) < 0)
        return -1;
    if (target.was_chosen && !as_json)
        say("step %s: %s", target.id, json_member_text(target.step, "command"));
    AUTO_FREE char *text = diff_target(&target, (unsigned)flags, as_json ? -1 : STDOUT_FILENO, &call->error);
    AUTO_JSON json_t *report = text ? json_loads(text, 0, NULL) : NULL;
    if (!text)
        change_target_explain_guess(call, &target);
    if (!text || change_target_check_guess(call, &target, report) < 0)
        return -1;
    if (as_json)
        return print_report(call, report);
    change_notes_say_notices(report);
    change_notes_say_unshown(report);
    change_notes_say_held_back(report, "will be held back");
    change_notes_say_held_conflicts(report);
    change_notes_say_not_undone(report, "cannot be undone");
    return 0;
}

static volatile sig_atomic_t interrupted_by;
static const char *last_words;

static void die_of(int number)
{
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

static void on_interrupt(int number)
{
    interrupted_by = number;
    if (long_lived_interrupt_commit())
        return;
    (void)write_all(STDERR_FILENO, last_words, strlen(last_words));
    die_of(number);
}

/* However a commit or an undo ends, the user must hear whether it happened. */
static void catch_interrupts(const char *words)
{
    static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
    const struct sigaction action = { .sa_handler = on_interrupt, .sa_flags = SA_RESTART };
    last_words = words;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

/* Takes `text`, the report of a commit or an undo. */
static json_t *read_outcome(struct call *call, const struct change_target *target, char *text)
{
    json_t *report = text ? json_loads(text, 0, NULL) : NULL;
    if (!text && interrupted_by) {
        say("%s", call->error.message);
        die_of(interrupted_by);
    }
    if (!text)
        change_target_explain_guess(call, target);
    else if (!report)
        error_set(&call->error, CORDON_ERROR_SYSTEM, "out of memory");
    free(text);
    return report;
}

static void say_stage_committed(const json_t *report)
{
    size_t count = json_array_size(json_object_get(report, "changes"));
    change_notes_say_held_back(report, "held back");
    say("committed %zu change%s to %s%s", count, plural(count), json_member_text(report, "workspace"),
        json_is_true(json_object_get(report, "staged")) ? "; the stage keeps the rest" : "");
    if (json_member_text(report, "notice"))
        say("%s", json_member_text(report, "notice"));
}

static void say_held_committed(const json_t *report)
{
    const json_t *changes = json_object_get(report, "changes");
    size_t count = json_array_size(changes);
    change_notes_say_notices(report);
    for (size_t i = 0; i < count; i++)
        say("committed: %s", json_member_text(json_array_get(changes, i), "path"));
    say("committed %zu held file%s to %s%s; `cordon undo %s` takes that back", count, plural(count),
        json_member_text(report, "workspace"),
        json_integer_value(json_object_get(report, "still_held")) ? ", and the rest stay held" : "",
        json_member_text(report, "step"));
}

static int run_commit(struct call *call)
{
    AUTO_CHANGE_TARGET target = { 0 };
    catch_interrupts("cordon: nothing was committed: interrupted\n");
    if (change_target_find(call, TARGET_TO_COMMIT, &target) < 0)
        return -1;
    unsigned flags =
        (call_flag(call, "force") ? CORDON_COMMIT_FORCE : 0) | (call_flag(call, "held") ? CORDON_COMMIT_HELD : 0);
    AUTO_JSON json_t *report = read_outcome(call, &target,
                                            (target.step ? cordon_step_commit : cordon_stage_commit)(
                                                target.id, change_target_paths(&target), flags, &call->error));
    if (call_flag(call, "json") || !report)
        return print_report(call, report);
    (target.step ? say_held_committed : say_stage_committed)(report);
    return 0;
}

static const char *undo_action(const json_t *change)
{
    if (json_member_text(change, "moved_from"))
        return "move back";
    return text_equal(json_member_text(change, "change"), "added") ? "remove" : "restore";
}

static void print_planned_undo(const json_t *changes)
{
    struct table table = { .columns = 2 };
    size_t count = json_array_size(changes);
    size_t shown = count > MAX_PLANNED_ON_TERMINAL && isatty(STDOUT_FILENO) ? MAX_PLANNED_ON_TERMINAL : count;
    for (size_t i = 0; i < shown; i++)
        table_add(&table, undo_action(json_array_get(changes, i)),
                  json_member_text(json_array_get(changes, i), "path"));
    table_print(&table);
    (void)fflush(stdout);
    if (shown < count)
        say("and %zu more, which a pipe or --json gets too", count - shown);
}

static void say_undone(const json_t *report, bool is_dry_run)
{
    const char *id = json_member_text(report, "id");
    const char *command = json_member_text(report, "command");
    const char *own_id = json_member_text(report, "step");
    const char *previous = json_member_text(report, "previous");
    size_t count = json_array_size(json_object_get(report, "changes"));
    change_notes_say_notices(report);
    if (is_dry_run)
        print_planned_undo(json_object_get(report, "changes"));
    change_notes_say_not_undone(report, is_dry_run ? "cannot be undone" : "not undone");
    if (is_dry_run || own_id)
        say("%s %zu change%s of step %s (%s)", is_dry_run ? "would undo" : "undid", count, plural(count), id, command);
    else
        say("there was nothing to undo of step %s (%s)", id, command);
    if (own_id)
        say("`cordon undo %s` takes this undo back", own_id);
    if (previous && !is_dry_run)
        say("`cordon undo %s` goes one step further back", previous);
}

static int run_undo(struct call *call)
{
    AUTO_CHANGE_TARGET target = { 0 };
    bool is_dry_run = call_flag(call, "dry-run");
    catch_interrupts("cordon: nothing was undone: interrupted\n");
    if (change_target_find(call, TARGET_TO_UNDO, &target) < 0)
        return -1;
    unsigned flags = (call_flag(call, "force") ? CORDON_UNDO_FORCE : 0) | (is_dry_run ? CORDON_UNDO_DRY_RUN : 0);
    AUTO_JSON json_t *report =
        read_outcome(call, &target, cordon_step_undo(target.id, change_target_paths(&target), flags, &call->error));
    if (!report || (call_flag(call, "json") && print_report(call, report) < 0))
        return -1;
    if (!call_flag(call, "json"))
        say_undone(report, is_dry_run);
    return json_array_size(json_object_get(report, "not_undone")) ? EXIT_PARTLY_UNDONE : 0;
}

static int run_discard(struct call *call)
{
    const char *id = call->operands.items[0];
    return (steps_identify(id) & SUBJECT_STEP ? cordon_step_discard : cordon_stage_discard)(id, &call->error);
}

const struct verb verb_diff = {
    .name = "diff",
    .usage = "[ID] [PATH...]",
    .summary = "show what the last run or a stage changed, as a patch",
    .examples = (const struct example[]){ { "diff", "the last run here, and what was held" },
                                          { "diff --stat work", "the last exec in that sandbox, or its stage" },
                                          { 0 } },
    .flags = (const struct flag[]){ { "stat", NULL, "show only which files change, and by how much" },
                                    { "color", "WHEN", "auto, always or never" },
                                    { "held", NULL, "of a stage, also show the guarded files that are held back" },
                                    FLAG_WORKSPACE,
                                    FLAG_JSON,
                                    { 0 } },
    .max_operands = SIZE_MAX,
    .run = run_diff,
};

const struct verb verb_undo = {
    .name = "undo",
    .usage = "[ID] [PATH...]",
    .summary = "take back what the last run changed, all or nothing",
    .examples = (const struct example[]){ { "undo", "the last run here; once more takes the undo back" },
                                          { "undo --dry-run src", "what that would do in src" },
                                          { 0 } },
    .flags = (const struct flag[]){ { "dry-run", NULL, "list what would be undone, and change nothing" },
                                    { "force", NULL, "overwrite later changes, and pass over what was not kept" },
                                    FLAG_WORKSPACE,
                                    FLAG_JSON,
                                    { 0 } },
    .max_operands = SIZE_MAX,
    .run = run_undo,
};

const struct verb verb_commit = {
    .name = "commit",
    .usage = "[ID] [PATH...]",
    .summary = "apply a run's held files or a stage's changes, all or nothing",
    .flags = (const struct flag[]){ { "force", NULL, "overwrite what the host changed meanwhile" },
                                    { "held", NULL, "of a stage, also apply the guarded files that are held back" },
                                    FLAG_WORKSPACE,
                                    FLAG_JSON,
                                    { 0 } },
    .max_operands = SIZE_MAX,
    .run = run_commit,
};

const struct verb verb_discard = {
    .name = "discard",
    .usage = "ID",
    .summary = "delete a stage and its changes, or a step's old versions and held files",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_discard,
};
