/* What a keeper tells its guest about the guarded workspace, and what the guest's broker asks of it in return.
 *
 *   command ── system call ──► broker, in the guest ── GUARD_* ──► keeper ──► the step's folder
 *
 * The broker has no way to the state folder and knows no ids but its own, so the keeper does for it what needs either.
 * They have a socket of their own, on which each request gets one GUARD_DONE before the next is sent. Only a guest of
 * the keeper's own build is ever given one, so these numbers may change. */
#pragma once

#include "protocol/message.h"

enum { GUARD_MAX_AREAS = 255 };

/* Who changes the files beneath a path. The longest path decides. */
enum guard_area_kind {
    AREA_BROKERED,  /* the broker, unrecorded: a private folder above a root, as Landlock's rights reach down */
    AREA_DIRECT,    /* the command itself */
    AREA_GRANT,     /* a root: a folder of the host's, where the broker applies the rules and records each change */
    AREA_WORKSPACE, /* a root in which editors and agents are started */
    AREA_FILE,      /* a root that is one file, whose path from it is "" */
    AREA_KEPT, /* the broker, unrecorded, and as the default account of a private root: the host's, as a volume is */
};

struct guard_area {
    char *path; /* inside */
    uint8_t kind;
};

enum guard_rule_kind {
    RULE_DENY,
    RULE_PROTECT,
    RULE_UNPROTECT,  /* lifts what is guarded by default */
    RULE_HOLD,       /* something on the host obeys it: from the deployment config, or named by the user's git config */
    RULE_GIT_CONFIG, /* one of the user's own git config files */
    RULE_HOOKS_PATH, /* `pattern` is a relative core.hooksPath of the user's, which holds in every repository */
    RULE_GRANT,      /* lifts a denial or a protection further up, and nothing else */
};

struct guard_rule {
    uint8_t kind;
    char *base;     /* a path inside */
    char *pattern;  /* as in a .gitignore at `base`; "" for `base` itself */
    uint8_t origin; /* the plan's enum origin, which is not sent */
};

/* It owns its strings. Zeroed is "no broker". */
struct guard_setup {
    struct guard_area *areas; /* a root is known by its index here, in requests and in a step's log */
    size_t area_count;
    struct guard_rule *rules;
    size_t rule_count;
    struct strings read_only;   /* mounts within the areas; only for telling of what the kernel refuses */
    struct strings new_folders; /* made for --write; a command's first mkdir of each succeeds */
    char *home;                 /* what "~" means in git's config */
    bool any_case;              /* a denied or protected name lies in a folder that ignores letter case */
    bool failed;
};

static inline bool guard_area_is_root(const struct guard_area *area)
{
    return area && area->kind >= AREA_GRANT && area->kind != AREA_KEPT;
}

/* These copy their arguments, and set `failed` when they cannot. */
void guard_setup_add_area(struct guard_setup *setup, const char *path, enum guard_area_kind kind);
void guard_setup_add_rule(struct guard_setup *setup, enum guard_rule_kind kind, const char *base, const char *pattern);
/* The area that holds an absolute, clean path; or NULL. */
const struct guard_area *guard_setup_find_area(const struct guard_setup *setup, const char *path);
/* The audit's stored state holds these bytes too, so what only a guest needs is sent by setup_put. */
void guard_setup_put(struct buffer *body, const struct guard_setup *setup);
void guard_setup_get(struct cursor *body, struct guard_setup *setup);
void guard_setup_free(struct guard_setup *setup);

/* A message's id is the slot whose command made the call, or from here up a file operation's. Its flags are 0,
 * or the place on which the broker waits (os/cpu_pin.h): saves and turns come by the thousand, and are quicker on one
 * CPU. */
#define GUARD_FIRST_FILE_SLOT UINT32_C(0x80000000)

enum guard_save_reason {
    SAVE_FOR_REMOVAL, /* it is about to lose its only name, and nothing of the sandbox's has it open for writing */
    SAVE_FOR_CHANGE,  /* it lives on, so that a link to it would not do */
};

/* A "file" in a body is a u8 root and a string, the path from that root. Contents come in a memory file, and a
 * link's are its text. */
enum guard_message_type {
    GUARD_DONE = RANGE_GUARD + 1, /* keeper: u32 errno, and what the request lists after "->" */
    GUARD_BEGIN_TURN,             /* of no step. EBUSY if it is not yet to be had. -> u8 whether another had the last */
    GUARD_END_TURN,               /* of no step */
    GUARD_OPEN_LOG,               /* before the step's first change. -> the log's descriptor */
    GUARD_CUT_LOG,                /* u32 errno: the log takes no more, and the rest of the step goes unrecorded */
    GUARD_END_STEP,               /* of a file operation; the keeper knows when a command's has ended */
    GUARD_SAVE,                   /* file, u64 inode, u32 the copy's number, u8 guard_save_reason */
    GUARD_DROP_SAVED,             /* u32 number: the change has failed */
    GUARD_HOLD,                   /* file, u32 mode, u8 guard_kind, string reason; the contents */
    GUARD_DROP_HELD,              /* file: the command has since removed it, or put something acceptable there */
    GUARD_OPEN_FILE,              /* file in an AREA_FILE, u32 open's flags, u32 mode. -> the descriptor */
    GUARD_NOTE_REPOSITORY,        /* file: a folder, before the step's first change to its refs */
    GUARD_NOTE_VERSION,           /* file, u32 mode; the contents, which are in place and about to go */
    GUARD_FIND_IN_HISTORY,        /* file, u32 mode; the contents. ENOENT unless the user has had them there */
    /* These come with a descriptor of each file that they name. An ACL is the bytes of its extended attribute. */
    GUARD_READ_ACL,       /* file, u8 acl_kind. -> the ACL */
    GUARD_WRITE_ACL,      /* file, u8 acl_kind, the ACL */
    GUARD_COPY_GROUP,     /* file; further descriptors, of files with the group that it is to have */
    GUARD_PASS_ON_ACCESS, /* file, the file that it is to replace, u32 mode, u8 whether the ACL goes too */
};
