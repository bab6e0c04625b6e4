/* The one description of each option. Flags, file keys, JSON, cordon_policy_set, the wire form, help, the man page,
 * the reference page and shell completion are all driven by this table. */
#pragma once

#include "base/text.h"
#include "base/units.h"
#include "policy/fields.h"
#include "policy/option_value.h"

enum { OPTION_MAX_ENTRIES = 1024, OPTION_MAX_VALUE_BYTES = 128 * 1024 - 1, OPTION_FLAG_SIZE = 32 };

/* The comments give the type of the option's field in the policy. */
enum option_type {
    OPTION_SWITCH,   /* bool */
    OPTION_CHOICE,   /* an enum */
    OPTION_QUANTITY, /* uint64_t */
    OPTION_TEXT,     /* char * */
    OPTION_LIST,     /* struct strings */
    OPTION_SOURCE,   /* names a file of further options */
};

enum option_trait {
    TRAIT_ONE_SHOT = 1 << 0,      /* a flag of one-shot runs only */
    TRAIT_LONG_LIVED = 1 << 1,    /* a flag of long-lived sandboxes only */
    TRAIT_CALLER_ONLY = 1 << 2,   /* no file may state it */
    TRAIT_ALLOW_LIST = 1 << 3,    /* "" and null state the list, and add nothing to it */
    TRAIT_PAIRS = 1 << 4,         /* entries are NAME=VALUE, which a file may write as a mapping */
    TRAIT_VARIABLES = 1 << 5,     /* one entry for each name, and no value is ever reported */
    TRAIT_RESTRICTION = 1 << 6,   /* an entry may name nothing yet, so only the plan can tell a typo */
    TRAIT_EMPTY_IS_NONE = 1 << 7, /* "" takes back what a profile or a file has stated */
};

/* What a caller who is not trusted with the host may do. See policy_tighten. */
enum option_remote {
    REMOTE_NEVER,
    REMOTE_ANY,
    REMOTE_LOWER,
    REMOTE_HIGHER,
    REMOTE_NARROWER,
    REMOTE_RELATIVE, /* add a path within the workspace */
    REMOTE_LITERAL,  /* add an entry that has its value with it */
};

struct quantity {
    int (*parse)(const char *text, uint64_t *value, cordon_error *error);
    const char *(*format)(uint64_t value, char out[QUANTITY_TEXT_SIZE]); /* NULL for a count */
    uint64_t least, most;
};

struct policy_option {
    const char *key;
    const char *argument; /* such as "FILE"; NULL for a switch */
    const char *group;
    const char *help;
    enum option_type type;
    size_t offset;
    const char *const *choices; /* ends with NULL */
    unsigned initial;           /* the choice that holds until one is stated */
    const struct quantity *quantity;
    option_value_reader *read;
    unsigned traits;
    enum option_remote remote;
};

/* Ends with a NULL key. */
extern const struct policy_option policy_options[];
extern const char *const mode_names[], *const tier_names[];

/* NULL if there is none; with `error`, the message suggests the nearest. */
const struct policy_option *option_find(const char *key, cordon_error *error);
void options_offer(struct nearest *nearest);
/* The flag's name, without its leading dashes. Returns `out`. */
const char *option_flag(const struct policy_option *option, char out[OPTION_FLAG_SIZE]);

static inline void *option_field(const cordon_policy *policy, const struct policy_option *option)
{
    return (char *)policy + option->offset;
}

/* Switches, choices and quantities are all numbers. */
int option_parse_number(const struct policy_option *option, const char *text, uint64_t *number, cordon_error *error);
uint64_t option_number(const cordon_policy *policy, const struct policy_option *option);
void option_store_number(cordon_policy *policy, const struct policy_option *option, uint64_t number);
/* A quantity as a flag would give it. Returns `out`. */
const char *option_format(const struct policy_option *option, uint64_t number, char out[QUANTITY_TEXT_SIZE]);

const char *mode_name(enum mode mode);
const char *tier_name(enum tier tier);
const char *actor_name(enum actor actor);
