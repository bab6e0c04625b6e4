#include "guest/linux/broker/rename.h"

#include "base/path.h"
#include "base/scope.h"
#include "guest/linux/broker/admission.h"
#include "guest/linux/broker/keeper_link.h"
#include "guest/linux/broker/names.h"
#include "guest/linux/broker/nested_rules.h"
#include "guest/linux/broker/ownership.h"
#include "guest/linux/broker/pending_files.h"
#include "guest/linux/broker/reads.h"
#include "guest/linux/broker/record.h"
#include "guest/linux/broker/turn.h"
#include "os/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

struct move {
    const struct request *request;
    uint32_t slot;
    struct target *from, *to;
    struct guard_match source, destination;
};

static int perform(const struct move *move)
{
    return (int)PERFORM(move->request->call, false, SYS_renameat2, WORD(move->from->dir), WORD(move->from->entry),
                        WORD(move->to->dir), WORD(move->to->entry), move->request->flags);
}

static int perform_recorded(const struct move *move)
{
    bool exchanges = move->request->flags & RENAME_EXCHANGE;
    struct record record = { move->slot, exchanges ? LOG_EXCHANGE : LOG_RENAME, move->from, .other = move->to };
    int cause = exchanges ? 0 : ownership_pass_on(move->slot, move->from, move->to, false);
    return cause || (cause = record_begin(&record)) ? cause : record_end_call(&record, perform(move));
}

static bool has_slash(const struct target *target)
{
    return strcmp(target->entry, target->name) != 0;
}

/* The errors that the kernel finds before it asks Landlock. */
static bool fails_early(const struct move *move)
{
    const struct target *from = move->from;
    const struct target *to = move->to;
    unsigned flags = move->request->flags;
    bool exchanges = flags & RENAME_EXCHANGE;
    return !from->state.mode || (to->state.mode ? flags & RENAME_NOREPLACE : exchanges) ||
           (!S_ISDIR(from->state.mode) && (has_slash(from) || (!exchanges && has_slash(to)))) ||
           (exchanges && !S_ISDIR(to->state.mode) && has_slash(to)) ||
           (strcmp(from->path, to->path) != 0 &&
            (path_within(to->path, from->path) || path_within(from->path, to->path)));
}

static bool share_folder(const struct target *from, const struct target *to)
{
    size_t length = (size_t)(path_name(from->path) - from->path);
    return path_name(to->path) == to->path + length && strncmp(from->path, to->path, length) == 0;
}

/* Those that it finds later, in its order. Nothing must be held or saved for a rename that then fails. */
static int foresee_failure(const struct move *move)
{
    const struct target *from = move->from;
    const struct target *to = move->to;
    if (!to->state.mode || (!S_ISDIR(from->state.mode) && !S_ISDIR(to->state.mode)))
        return 0;
    if (faccessat(from->dir, ".", W_OK, AT_EACCESS) < 0 || faccessat(to->dir, ".", W_OK, AT_EACCESS) < 0)
        return errno;
    if (S_ISDIR(from->state.mode) != S_ISDIR(to->state.mode))
        return S_ISDIR(to->state.mode) ? EISDIR : ENOTDIR;
    if (!share_folder(from, to) && faccessat(from->dir, from->name, W_OK, AT_EACCESS) < 0)
        return errno;
    AUTO_CLOSEDIR DIR *listing = listing_open(to->dir, to->name);
    return listing && listing_next(listing) ? ENOTEMPTY : 0;
}

/* Mounts move with the folder that they lie in, and all that the broker knows of them is their path. */
static bool holds_an_area(const char *path)
{
    for (size_t i = 0; i < broker.setup.area_count; i++)
        if (path_within(broker.setup.areas[i].path, path))
            return true;
    return false;
}

static int check_departure(uint32_t slot, const struct target *target, struct guard_match *match)
{
    if (S_ISDIR(target->state.mode) && holds_an_area(target->path))
        return EBUSY;
    /* Outside the roots no folder is looked into. With this error programs copy, and so leave what is denied. */
    if (S_ISDIR(target->state.mode) && !context_root_of(target->path) && !reads_allow_move(target->path))
        return EXDEV;
    int cause = admission_check(slot, target, target->state.mode, match);
    return !cause && match->stays ? keeper_link_refuse(slot, target->path, match) : cause;
}

static int remove_source(const struct move *move)
{
    struct record record = { move->slot, LOG_REMOVE, .target = move->from };
    int cause = record_begin(&record);
    return cause ? cause : record_end_call(&record, unlinkat(move->from->dir, move->from->name, 0));
}

/* Git tells the user that it could not write its config, which is better than a setting that seems to have been made.
 */
static int move_to_guarded(const struct move *move)
{
    AUTO_CONTENTS contents = { 0 };
    bool is_private = guarded_files_is_private(move->from);
    if (faccessat(move->from->dir, ".", W_OK, AT_EACCESS) < 0 || faccessat(move->to->dir, ".", W_OK, AT_EACCESS) < 0)
        return errno;
    if (guarded_files_read_as(move->from, move->to->path, &contents))
        return keeper_link_refuse(move->slot, move->to->path, &move->destination);
    int cause;
    if (!admission_allows(move->slot, move->to, &move->destination, &contents)) {
        cause = admission_hold(move->slot, move->to, &move->destination, &contents);
        return cause ? cause : move->destination.kind == GUARD_GIT_CONFIG ? EPERM : remove_source(move);
    }
    if (is_private)
        return perform_recorded(move);
    cause = guarded_files_install(move->slot, move->to, &contents, &move->from->state.modified);
    return cause ? cause : remove_source(move);
}

static struct guard_change change_of(const struct target *from, const struct target *to)
{
    return (struct guard_change){ from->path, to->path, .type = from->state.mode & S_IFMT };
}

/* With a guarded file it is refused as by a file system that cannot exchange, so that programs fall back to renames. */
static int exchange(const struct move *move)
{
    struct guard_match other_source;
    struct guard_match other_destination;
    const struct guard_change there = change_of(move->from, move->to);
    const struct guard_change back = change_of(move->to, move->from);
    int cause = check_departure(move->slot, move->to, &other_source);
    if (cause || (cause = admission_check(move->slot, move->from, move->to->state.mode, &other_destination)))
        return cause;
    if (move->source.kind || move->destination.kind || other_source.kind || other_destination.kind)
        return EINVAL;
    if ((cause = admission_prepare(move->slot, &there, false)) || (cause = admission_prepare(move->slot, &back, false)))
        return cause;
    return perform_recorded(move);
}

static int move_within_root(struct move *move)
{
    const struct target *from = move->from;
    int cause = check_departure(move->slot, from, &move->source);
    if (cause || (cause = admission_check(move->slot, move->to, from->state.mode, &move->destination)))
        return cause;
    if (from->identity.inode == move->to->identity.inode && from->identity.device == move->to->identity.device)
        return 0;
    if (move->request->flags & RENAME_EXCHANGE)
        return exchange(move);
    if ((cause = foresee_failure(move)))
        return cause;
    if (move->source.kind)
        guarded_files_remember(move->slot, move->from);
    if (move->destination.kind)
        return (cause = nested_rules_check(from)) ? cause : move_to_guarded(move);
    const struct guard_change change = change_of(from, move->to);
    return (cause = admission_prepare(move->slot, &change, true)) ? cause : perform_recorded(move);
}

/* In a guarded folder, the temporary file by which a tool saves another is itself held, or still pending. */
static bool saves_through_held_file(const struct move *move)
{
    const struct target *from = move->from;
    const struct target *to = move->to;
    return !from->state.mode &&
           (guarded_files_held(move->slot, from->path) || pending_files_has(move->slot, from->path)) &&
           !(move->request->flags & RENAME_EXCHANGE) && !has_slash(from) && !has_slash(to) &&
           strcmp(from->path, to->path) != 0 && context_classify(to->path, S_IFREG).kind;
}

static int move_held(struct move *move)
{
    struct target *to = move->to;
    const struct guard_contents *held = guarded_files_held(move->slot, move->from->path);
    AUTO_CONTENTS contents = { .mode = held ? held->mode : S_IFREG };
    if (held)
        buffer_add(&contents.bytes, held->bytes.data, held->bytes.size);
    if (to->state.mode && (move->request->flags & RENAME_NOREPLACE))
        return EEXIST;
    if (S_ISDIR(to->state.mode) || contents.bytes.failed)
        return contents.bytes.failed ? ENOMEM : EISDIR;
    int cause = faccessat(to->dir, ".", W_OK, AT_EACCESS) < 0 ? errno : nested_rules_check(move->from);
    if (cause || (cause = admission_check(move->slot, to, contents.mode, &move->destination)))
        return cause;
    if (!move->destination.kind)
        return ENOENT;
    cause = pending_files_has(move->slot, move->from->path)
                ? pending_files_rename(move->slot, move->from->path, to->path)
                : admission_put(move->slot, to, &move->destination, &contents, NULL);
    if (!cause)
        guarded_files_drop_held(move->slot, move->from->path);
    return cause;
}

int rename_handle(const struct request *request)
{
    AUTO_TARGET(from);
    AUTO_TARGET(to);
    struct move move = { request, request->call->slot, .from = &from, .to = &to };
    if ((request->flags & ~(unsigned)(RENAME_NOREPLACE | RENAME_EXCHANGE)) ||
        request->flags == (RENAME_NOREPLACE | RENAME_EXCHANGE) ||
        turn_resolve(request->call, &request->paths[0], &from) ||
        turn_resolve(request->call, &request->paths[1], &to) ||
        (!context_is_brokered(from.path) && !context_is_brokered(to.path)))
        return ANSWER_CONTINUE;
    if (saves_through_held_file(&move))
        return move_held(&move);
    if (fails_early(&move))
        return ANSWER_CONTINUE;
    return names_share_root(&from, &to) ? move_within_root(&move) : EXDEV;
}
