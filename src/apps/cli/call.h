/* A verb is a description and one function, and a call is a verb with its parsed arguments. Parsing, help, the man page
 * and shell completion all come from the descriptions and from the policy's options. */
#pragma once

#include "api/foreground.h"
#include "api/options.h"

/* A flag of the verb's own. It hides a policy option of the same name. */
struct flag {
    const char *name;
    const char *argument; /* such as "FILE"; NULL for a switch */
    const char *help;
};

#define FLAG_JSON                                                                                                      \
    {                                                                                                                  \
        "json", NULL, "print JSON"                                                                                     \
    }

struct example {
    const char *arguments; /* what follows "cordon" */
    const char *remark;
};

struct call {
    const struct verb *verb;
    const struct verb *const *verbs; /* all of them, and then NULL */
    cordon_policy *policy;           /* NULL for a verb with OPTIONS_NONE */
    struct strings operands;
    struct strings command; /* what follows "--", or the last operand that the verb takes */
    struct strings flags;   /* NAME=VALUE for the verb's own, in order */
    cordon_error error;
};

struct verb {
    const char *name;
    const char *usage; /* what follows the name */
    const char *summary;
    const struct example *examples; /* ends with a zeroed one; may be NULL */
    unsigned options;               /* the scopes of the policy's options that it takes */
    /* Those of them that its short help shows, and then NULL. */
    const char *const *common_options;
    const struct flag *flags; /* ends with a NULL name; may be NULL */
    size_t min_operands, max_operands;
    bool takes_command;
    /* Returns the exit status, or a negative code with call->error set, which is printed and exits 125. */
    int (*run)(struct call *call);
    /* Optional. The arguments were refused with call->error. All that could be parsed is there, to write --result. */
    void (*refused)(struct call *call);
};

/* NULL, with the nearest name in `error`, if there is none. */
const struct verb *verb_find(const struct verb *const *verbs, const char *name, cordon_error *error);
/* Whether the verb has that option as a flag. */
bool verb_takes(const struct verb *verb, const struct option_info *option);

enum { CALL_ASKS_FOR_HELP = 1 };

/* The call is zeroed but for its verb and verbs, and `argv` is what follows the verb's name. Returns 0,
 * CALL_ASKS_FOR_HELP, or a negative code with call->error set to the first fault. Call call_free either way. */
int call_parse(struct call *call, int argc, char **argv);
void call_free(struct call *call);

/* The last value of one of the verb's flags ("" for a switch), or NULL. */
const char *call_flag(const struct call *call, const char *name);
/* Appends every value of it. */
void call_flag_values(const struct call *call, const char *name, struct strings *values);
