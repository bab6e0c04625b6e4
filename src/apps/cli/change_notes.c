#include "apps/cli/change_notes.h"

#include "apps/common/report.h"
#include "apps/common/say.h"
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"

enum { MAX_LINES_OF_NOTES = 100 };

void change_notes_say_held_back(const json_t *report, const char *tense)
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
        const char *guarded = json_member_text(json_array_get(held, i), "guarded");
        say("%s: %s (%s)", tense, json_member_text(json_array_get(held, i), "path"), guarded ? guarded : reason);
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
void change_notes_say_unshown(const json_t *report)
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

void change_notes_say_held_conflicts(const json_t *report)
{
    const json_t *held = json_object_get(report, "held");
    for (size_t i = 0, said = 0; i < json_array_size(held) && said < MAX_LINES_OF_NOTES; i++) {
        const char *conflict = json_member_text(json_array_get(held, i), "conflict");
        if (conflict)
            say("conflict: %s was %s after it was held", json_member_text(json_array_get(held, i), "path"), conflict);
        said += conflict != NULL;
    }
}

void change_notes_say_not_undone(const json_t *report, const char *lead)
{
    const json_t *list = json_object_get(report, "not_undone");
    for (size_t i = 0; i < json_array_size(list) && i < MAX_LINES_OF_NOTES; i++)
        say("%s: %s (%s)", lead, json_member_text(json_array_get(list, i), "path"),
            report_not_undone_reason(json_array_get(list, i)));
    if (json_array_size(list) > MAX_LINES_OF_NOTES)
        say("%s: %zu more paths, which --json lists", lead, json_array_size(list) - MAX_LINES_OF_NOTES);
}

void change_notes_say_notices(const json_t *report)
{
    const json_t *notices = json_object_get(report, "notices");
    for (size_t i = 0; i < json_array_size(notices); i++)
        say("%s", json_string_value(json_array_get(notices, i)));
}
