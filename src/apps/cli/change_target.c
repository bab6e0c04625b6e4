#include "apps/cli/change_target.h"

#include "api/steps.h"
#include "apps/cli/change_notes.h"
#include "apps/common/report.h"
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"

#include <string.h>
#include <sys/stat.h>

enum { ID_DIGITS = 12, SAFE_PREFIX_DIGITS = 4 };

static bool could_be_id(const char *word)
{
    return word[0] != '.' && !strchr(word, '/');
}

static bool is_whole_id(const char *word)
{
    return strlen(word) == ID_DIGITS && strspn(word, "0123456789abcdef") == ID_DIGITS;
}

/* Returns what the first operand names, or 0 if it is a path. "./" before a word always makes it one. An empty word,
 * as from an unset variable, is an id that names nothing. */
static int identify(struct call *call, enum change_purpose purpose, struct change_target *target)
{
    const char *word = call->operands.items[0];
    struct stat status;
    if (!could_be_id(word))
        return 0;
    unsigned subject = steps_identify(word);
    if (is_whole_id(word) || !word[0])
        return (int)(subject ? subject : SUBJECT_SANDBOX);
    bool is_file = lstat(word, &status) == 0;
    bool is_stage = (subject & SUBJECT_STAGE) && purpose != TARGET_TO_UNDO;
    if (!subject && !is_file)
        target->guess = word;
    if (subject & SUBJECT_PREFIX)
        return is_file || (purpose == TARGET_TO_UNDO && strlen(word) < SAFE_PREFIX_DIGITS) ? 0 : (int)subject;
    if (!is_file || is_stage)
        return (int)subject;
    return subject & SUBJECT_HAS_STEPS
               ? fail(&call->error, CORDON_ERROR_INVALID,
                      "'%s' is both a sandbox and a file: write ./%s for the file, or give the sandbox's id", word,
                      word)
               : 0;
}

static json_t *inspect_sandbox(const char *id_or_name)
{
    cordon_sandbox *sandbox = cordon_sandbox_open(id_or_name, NULL);
    json_t *record = sandbox ? report_parse(cordon_sandbox_inspect(sandbox, NULL), NULL) : NULL;
    cordon_sandbox_free(sandbox);
    return record;
}

/* As for git, paths start from the current folder. Outside the workspace, they start from the workspace. */
static int list_paths(struct call *call, size_t first, struct change_target *target)
{
    char current[PATH_MAX];
    char path[PATH_MAX];
    if (first == call->operands.count)
        return 0;
    AUTO_JSON json_t *holder = target->step ? json_incref(target->step) : inspect_sandbox(target->id);
    const char *spelt = json_member_text(holder, "workspace");
    AUTO_FREE char *workspace = spelt ? json_text_decode(spelt) : NULL;
    bool inside = workspace && getcwd(current, sizeof(current)) && path_within(current, workspace);
    for (size_t i = first; i < call->operands.count; i++) {
        AUTO_FREE char *operand = json_text_decode(call->operands.items[i]); /* it may come from a report */
        if (!operand)
            return fail_memory(&call->error);
        strings_add(&target->paths, inside && operand[0] && path_join(path, current, operand) ? path : operand);
    }
    return target->paths.failed ? fail_memory(&call->error) : 0;
}

static bool means_step(unsigned subject, enum change_purpose purpose)
{
    return !subject || (subject & SUBJECT_STEP) || purpose == TARGET_TO_UNDO ||
           ((subject & SUBJECT_HAS_STEPS) && !(subject & SUBJECT_STAGE));
}

int change_target_find(struct call *call, enum change_purpose purpose, struct change_target *target)
{
    int subject = call->operands.count ? identify(call, purpose, target) : 0;
    if (subject < 0)
        return subject;
    target->id = subject ? call->operands.items[0] : NULL;
    target->was_chosen = !subject;
    if (purpose == TARGET_TO_UNDO && (subject & SUBJECT_STAGE) && !(subject & SUBJECT_HAS_STEPS))
        return fail(&call->error, CORDON_ERROR_INVALID,
                    "the changes of %s are staged, and not in the workspace: `cordon discard %s` drops them",
                    target->id, target->id);
    if (means_step((unsigned)subject, purpose)) {
        target->step = report_parse(cordon_step_find(target->id, call_flag(call, "workspace"),
                                                     purpose == TARGET_TO_COMMIT ? CORDON_FIND_HELD : 0, &call->error),
                                    &call->error);
        if (!target->step) {
            if (!subject && call->operands.count && !target->guess)
                error_prefix(&call->error, "'%.200s' is taken as a path", call->operands.items[0]);
            change_target_explain_guess(call, target);
            return -call->error.code;
        }
        target->id = json_member_text(target->step, "id");
        change_notes_say_notices(target->step);
    }
    return list_paths(call, subject ? 1 : 0, target);
}

void change_target_free(struct change_target *target)
{
    json_decref(target->step);
    strings_free(&target->paths);
}

const char *const *change_target_paths(const struct change_target *target)
{
    return (const char *const *)target->paths.items;
}

void change_target_explain_guess(struct call *call, const struct change_target *target)
{
    if (target->guess && call->error.code == CORDON_ERROR_NOT_FOUND)
        error_prefix(&call->error, "there is no sandbox '%.80s' and no such step; taken as a path", target->guess);
}

int change_target_check_guess(struct call *call, const struct change_target *target, const json_t *report)
{
    if (!target->guess || json_array_size(json_object_get(report, "changes")) ||
        json_array_size(json_object_get(report, "held")))
        return 0;
    error_set(&call->error, CORDON_ERROR_NOT_FOUND, "step %s has no change there", target->id);
    change_target_explain_guess(call, target);
    return -CORDON_ERROR_NOT_FOUND;
}
