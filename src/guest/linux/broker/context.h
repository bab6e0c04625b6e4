/* What all parts of the broker share. */
#pragma once

#include "guest/linux/calls/target.h"
#include "workspace/guard/guard.h"

/* What a handler returns, besides 0 and an errno. */
enum {
    ANSWER_CONTINUE = -1, /* the kernel is to run the call */
    ANSWER_GIVEN = -2,    /* the handler has answered, or will */
};

struct broker {
    struct loop *loop;
    struct guard_setup setup;
    struct guard *guard;
    bool meets_host_file; /* the call being handled does */
    bool judges_reads;    /* there is a rule that denies */
    bool suspects_change; /* the one being handled may be refused unreported: see refused_writes.h */
};

extern struct broker broker;

/* The root that holds the path, or NULL. */
const struct guard_area *context_root_of(const char *path);
/* Whether the broker makes the changes at the path, recorded or not. */
bool context_is_brokered(const char *path);
/* Appends the root and the path from it, as a request to the keeper has them. */
void context_put_file(struct buffer *body, const char *path);
/* What holds for a file of `type` at the path, in a root or not. */
struct guard_match context_classify(const char *path, mode_t type);

/* Under a private root, acts from here to the answer as the caller where the target is the sandbox's own, and as the
 * default account where it is the host's. Of a call's two targets, the host's decides. Returns 0 or an errno. */
int context_choose_account(const struct notification *call, const struct target *target);

/* Makes a system call in a caller's place: the one that changes the file. It obeys the caller's own Landlock rulesets.
 * With `makes_file`, under the caller's umask. Returns what the call does. */
long context_perform(const struct notification *call, bool makes_file, long number, const uintptr_t arguments[5]);
#define PERFORM(call, makes_file, number, ...)                                                                         \
    context_perform(call, makes_file, number, (const uintptr_t[5]){ __VA_ARGS__ })
#define WORD(value) ((uintptr_t)(value))
