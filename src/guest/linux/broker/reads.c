#include "guest/linux/broker/reads.h"

#include "base/path.h"
#include "base/pattern.h"
#include "base/scope.h"
#include "base/text.h"
#include "guest/linux/accounts/guest_identity.h"
#include "guest/linux/broker/keeper_link.h"
#include "guest/linux/broker/opening.h"
#include "guest/linux/broker/reads_special.h"
#include "guest/linux/broker/slow_open.h"

#include <fcntl.h>
#include <string.h>

#define DELETED " (deleted)"

static pid_t *slot_processes;
static size_t slot_process_count;

void reads_trust(pid_t slot_process, bool trusted)
{
    pid_t old = trusted ? 0 : slot_process;
    pid_t *place = slot_processes;
    while (place < slot_processes + slot_process_count && *place != old)
        place++;
    if (place == slot_processes + slot_process_count)
        place = trusted ? array_append(&slot_processes, &slot_process_count, sizeof(*place)) : NULL;
    if (place)
        *place = trusted ? slot_process : 0;
}

bool reads_is_trusted(const struct notification *call)
{
    for (size_t i = 0; call->thread > 0 && i < slot_process_count; i++)
        if (slot_processes[i] == call->thread)
            return true;
    return false;
}

static int check_path(uint32_t slot, const char *path, mode_t mode)
{
    struct guard_match match = guard_match_rules(broker.guard, path, mode & S_IFMT);
    return match.kind == GUARD_DENIED ? keeper_link_refuse(slot, path, &match) : 0;
}

/* A command may keep a path-only descriptor of a denied file until the host replaces it or moves it out of sight. */
static int check_nameless(uint32_t slot, const struct target *target)
{
    char last_path[PATH_MAX];
    mode_t mode = target->state.mode;
    if (target->path[0] != '/' || (!S_ISREG(mode) && !S_ISDIR(mode)))
        return 0;
    if (!text_ends_with(target->path, DELETED))
        return EACCES;
    text_print(last_path, sizeof(last_path), "%.*s", (int)(strlen(target->path) - strlen(DELETED)), target->path);
    /* The link count tells nothing, since a removed file may be saved by a link. So the suffix may be its own. */
    int cause = last_path[1] ? check_path(slot, last_path, mode) : EACCES;
    return cause ? cause : check_path(slot, target->path, mode);
}

/* What a denied link leads to has a name of its own, but whoever asks by the link's should not get it. */
static int check_link(const struct request *request)
{
    AUTO_TARGET(link);
    struct path_argument argument = request->paths[0];
    argument.lookup = LOOKUP_NO_FOLLOW;
    if (target_resolve(request->call, &argument, &link) || !S_ISLNK(link.state.mode) || link.dir < 0)
        return 0;
    return check_path(request->call->slot, link.path, S_IFLNK);
}

int reads_check(const struct request *request, const struct target *target)
{
    uint32_t slot = request->call->slot;
    if (!target->state.mode)
        return 0;
    int cause = target->dir < 0 ? check_nameless(slot, target) : check_path(slot, target->path, target->state.mode);
    return cause || target->is_literal ? cause : check_link(request);
}

int reads_open(const struct request *request, struct target *target)
{
    int flags = opening_flags(request);
    mode_t mode = target->state.mode;
    int cause = mode ? reads_check(request, target) : ENOENT;
    if (cause || (cause = guest_identity_borrow(request->call)))
        return cause;
    if ((flags & O_CREAT) && ((flags & O_EXCL) || S_ISDIR(mode)))
        return flags & O_EXCL ? EEXIST : EISDIR;
    if ((flags & O_DIRECTORY) && !S_ISDIR(mode))
        return ENOTDIR;
    /* An open of a FIFO waits for a writer. One of a pipe, which has no path, does not. */
    if (S_ISFIFO(mode) && !(flags & (O_NONBLOCK | O_ACCMODE)) && target->path[0] == '/')
        return slow_open_start(request->call, target, flags);
    int fd = reads_special_is_needed(target) ? reads_special_open(request, target) : opening_existing(request, target);
    return fd < 0 ? errno : opening_hand_over(request, &fd);
}

int reads_on_execute(const struct notification *call)
{
    AUTO_TARGET(target);
    struct path_argument argument;
    argument.dir = AT_FDCWD;
    argument.lookup = LOOKUP_FOLLOW;
    if (notify_read_path(call, call->args[0], argument.text) < 0 || target_resolve(call, &argument, &target) ||
        !target.state.mode || target.dir < 0)
        return ANSWER_CONTINUE;
    int cause = check_path(call->slot, target.path, target.state.mode);
    return cause ? cause : ANSWER_CONTINUE;
}

bool reads_is_denied_program(const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) && guard_match_rules(broker.guard, real, S_IFREG).kind == GUARD_DENIED;
}

bool reads_allow_move(const char *path)
{
    for (size_t i = 0; i < broker.setup.rule_count; i++) {
        const struct guard_rule *rule = &broker.setup.rules[i];
        const char *rest = path_relative(path, rule->base);
        if (rule->kind == RULE_DENY &&
            (path_within(rule->base, path) ||
             (rest && (!rule->pattern[0] || pattern_depends_on(rule->pattern, rest, PATTERN_IS_FOLDER)))))
            return false;
    }
    return true;
}
