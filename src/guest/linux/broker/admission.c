#include "guest/linux/broker/admission.h"

#include "base/scope.h"
#include "base/text.h"
#include "guest/linux/broker/keeper_link.h"
#include "guest/linux/broker/nested_rules.h"
#include "guest/linux/broker/record.h"

#include <fcntl.h>

int admission_check(uint32_t slot, const struct target *target, mode_t type, struct guard_match *match)
{
    *match = context_classify(target->path, type & S_IFMT);
    if (match->kind >= GUARD_PROTECTED)
        return keeper_link_refuse(slot, target->path, match);
    return match->kind ? nested_rules_check(target) : 0;
}

int admission_check_file(uint32_t slot, const struct target *target, struct guard_match *match)
{
    *match = (struct guard_match){ 0 };
    /* Its path no longer leads to it, but it has a name, which may be a guarded one or that of its saved version. */
    if (target->dir < 0)
        return target->state.link_count && context_root_of(target->path) ? EPERM : 0;
    int cause = admission_check(slot, target, target->state.mode, match);
    if (cause || match->kind || target->state.link_count < 2 || !S_ISREG(target->state.mode) ||
        !context_root_of(target->path))
        return cause;
    struct guard_match alias = guard_classify_aliases(broker.guard, target->identity.device, target->identity.inode);
    return alias.kind ? keeper_link_refuse(slot, target->path, &alias) : 0;
}

static int hold_and_remove(uint32_t slot, struct target *file, const char *future_path, const struct guard_match *match,
                           const struct guard_contents *contents)
{
    struct record removal = { slot, LOG_REMOVE, .target = file };
    int cause = guarded_files_hold(slot, future_path, match, contents);
    if (cause || (cause = record_begin(&removal)) ||
        (cause = record_end_call(&removal, unlinkat(file->dir, file->name, 0))))
        return cause;
    if (match->kind == GUARD_GIT_CONFIG && S_ISREG(contents->mode)) {
        AUTO_CONTENTS harmless = { .mode = contents->mode };
        guard_harmless_settings(&contents->bytes, &harmless.bytes);
        close_fd(&file->file);
        return harmless.bytes.failed ? ENOMEM : guarded_files_install(slot, file, &harmless, NULL);
    }
    return 0;
}

enum holding { HOLD_NOTHING, HOLD_OWN_FILES, HOLD_ANY };

static int judge_candidate(uint32_t slot, const char *path, const char *future_path, const struct guard_match *match,
                           enum holding holding)
{
    AUTO_TARGET(file);
    AUTO_CONTENTS contents = { 0 };
    const struct guard_contents nothing = { 0 };
    int cause = target_at(path, &file);
    if (cause || !file.state.mode || (cause = nested_rules_check(&file)))
        return cause;
    bool is_private = guarded_files_is_private(&file);
    if (match->kind >= GUARD_PROTECTED || guarded_files_read(&file, &contents))
        return keeper_link_refuse(slot, future_path, match);
    if (guarded_files_accepts(slot, future_path, match, &nothing, &contents))
        return is_private ? 0 : guarded_files_install(slot, &file, &contents, &file.state.modified);
    const struct step *step = steps_find(slot);
    bool is_own = step && steps_know_file(step, &file.identity) == FILE_MADE;
    if (holding == HOLD_NOTHING || (holding == HOLD_OWN_FILES && !is_own))
        return keeper_link_refuse(slot, future_path, match);
    return hold_and_remove(slot, &file, future_path, match, &contents);
}

int admission_prepare(uint32_t slot, const struct guard_change *change, bool may_hold)
{
    AUTO(guard_preview_free) struct guard_preview preview = { 0 };
    if (!context_root_of(change->to))
        return 0;
    if (guard_preview(broker.guard, change, &preview) < 0)
        return errno;
    if (preview.refusal.kind || preview.refusal.stays)
        return keeper_link_refuse(slot, change->from ? change->from : change->to, &preview.refusal);
    int cause = 0;
    for (size_t i = 0; !cause && i < preview.count; i++) {
        char *const *paths = preview.paths.items + 2 * i;
        bool moves = change->from && !text_equal(paths[0], paths[1]);
        enum holding holding = !may_hold ? HOLD_NOTHING : moves ? HOLD_ANY : HOLD_OWN_FILES;
        cause = judge_candidate(slot, paths[0], paths[1], &preview.matches[i], holding);
    }
    return cause;
}

bool admission_allows(uint32_t slot, struct target *target, const struct guard_match *match,
                      const struct guard_contents *contents)
{
    AUTO_CONTENTS old = { 0 };
    const struct guard_change change = { .to = target->path, .type = contents->mode & S_IFMT, .contents = contents };
    if (guarded_files_read(target, &old) || !guarded_files_accepts(slot, target->path, match, &old, contents) ||
        admission_prepare(slot, &change, true))
        return false;
    /* Settings that were held stay so while git goes on changing others. */
    if (match->kind != GUARD_GIT_CONFIG) {
        guarded_files_remember(slot, target);
        guarded_files_drop_held(slot, target->path);
    }
    return true;
}

int admission_hold(uint32_t slot, struct target *target, const struct guard_match *match,
                   const struct guard_contents *contents)
{
    guarded_files_fill_gap(slot, target, match, contents); /* first, since the keeper notes what the host has */
    return guarded_files_hold(slot, target->path, match, contents);
}

int admission_put(uint32_t slot, struct target *target, const struct guard_match *match,
                  const struct guard_contents *contents, const struct timespec *modified)
{
    return admission_allows(slot, target, match, contents) ? guarded_files_install(slot, target, contents, modified)
                                                           : admission_hold(slot, target, match, contents);
}
