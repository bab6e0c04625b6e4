#include "workspace/guard/guard.h"

#include "base/scope.h"
#include "os/clock.h"
#include "workspace/guard/acceptance.h"
#include "workspace/guard/active_hooks.h"
#include "workspace/guard/classify.h"
#include "workspace/guard/effects.h"
#include "workspace/guard/folders.h"
#include "workspace/guard/git_keys.h"
#include "workspace/guard/preview.h"
#include "workspace/guard/root_scan.h"
#include "workspace/guard/rules.h"

struct guard *guard_open(const struct guard_setup *setup)
{
    struct guard *guard = calloc(1, sizeof(*guard));
    if (guard) {
        guard->setup = setup;
        guard->epoch = 1;
    }
    return guard;
}

void guard_close(struct guard *guard)
{
    if (!guard)
        return;
    for (size_t i = 0; i < guard->hard_link_count; i++)
        free(guard->hard_links[i].path);
    free(guard->hard_links);
    strings_free(&guard->repositories);
    strings_free(&guard->relative_folders);
    marks_free(&guard->marks);
    folders_free(guard);
    free(guard);
}

static void catch_up(struct guard *guard)
{
    uint64_t now_us = clock_now_us();
    folders_expire(guard, now_us);
    root_scan_if_due(guard, now_us);
}

void guard_refresh(struct guard *guard)
{
    guard->scan_due_us = 0;
    guard->epoch++;
}

void guard_note_other_sandbox(struct guard *guard)
{
    guard->is_scanned = false;
    folders_forget(guard);
}

struct guard_match guard_match_rules(const struct guard *guard, const char *path, mode_t type)
{
    return rules_match(guard->setup, path, type);
}

struct guard_match guard_classify(struct guard *guard, const char *path, mode_t type)
{
    catch_up(guard);
    struct guard_match match = classify_path(guard, path, type).match;
    if (!match.stays && active_hooks_need(guard, path, &match)) {
        match.stays = true;
        match.reason = match.kind ? match.reason : "the repository's hooks would stop running";
    }
    return match;
}

struct guard_match guard_classify_aliases(struct guard *guard, dev_t device, ino_t inode)
{
    struct guard_match strictest = { 0 };
    struct stat status;
    catch_up(guard);
    for (size_t i = 0; i < guard->hard_link_count; i++) {
        const struct hard_link link = guard->hard_links[i];
        if (link.device != device || link.inode != inode || lstat(link.path, &status) < 0 || status.st_ino != inode)
            continue;
        struct guard_match match = classify_path(guard, link.path, S_IFREG).match;
        if (match.kind > strictest.kind)
            strictest = match;
    }
    return strictest;
}

bool guard_accepts(struct guard *guard, const char *path, enum guard_kind kind, const struct guard_contents *old,
                   const struct guard_contents *new)
{
    return acceptance_allows(guard, path, kind, old, new);
}

void guard_harmless_settings(const struct buffer *config, struct buffer *out)
{
    git_keys_harmless_part(config, out);
}

int guard_preview(struct guard *guard, const struct guard_change *change, struct guard_preview *preview)
{
    struct guard_change plain = *change;
    plain.type &= S_IFMT;
    catch_up(guard);
    return preview_fill(guard, &plain, preview);
}

void guard_preview_free(struct guard_preview *preview)
{
    strings_free(&preview->paths);
    free(preview->matches);
}

void guard_note_change(struct guard *guard, const struct guard_change *change)
{
    effects_note(guard, change);
}
