/* The one description of each option. Flags, file keys, JSON, cordon_policy_set, the wire form, help, the man page,
 * the reference page and shell completion are all driven by this table. */
#pragma once

#include "base/text.h"
#include "base/units.h"
#include "policy/document.h"
#include "policy/policy.h"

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
    TRAIT_ONE_SHOT = 1 << 0,    /* a flag of one-shot runs only */
    TRAIT_LONG_LIVED = 1 << 1,  /* a flag of long-lived sandboxes only */
    TRAIT_CALLER_ONLY = 1 << 2, /* no file may state it */
    TRAIT_ALLOW_LIST = 1 << 3,  /* "" and null state the list, and add nothing to it */
    TRAIT_PAIRS = 1 << 4,       /* entries are NAME=VALUE, which a file may write as a mapping */
    TRAIT_VARIABLES = 1 << 5,   /* one entry for each name, and no value is ever reported */
    TRAIT_RESTRICTION = 1 << 6, /* an entry may name nothing yet, so only the plan can tell a slip */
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

struct setting {
    const struct policy_option *option;
    const char *value;
    enum layer layer;
};

/* Checks a value, and appends the form in which it is stored. */
typedef int option_reader(const struct setting *setting, struct buffer *stored, cordon_error *error);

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
    option_reader *read;
    unsigned traits;
    enum option_remote remote;
};

/* Ends with a NULL key. */
extern const struct policy_option policy_options[];
extern const char *const mode_names[], *const tier_names[], *const provider_names[];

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

/* A failure's message does not name the option: the caller knows how it was spelt. */
int policy_apply(cordon_policy *policy, const struct setting *setting, cordon_error *error);
/* Marks a list as stated, with nothing added. */
void policy_state(cordon_policy *policy, const struct policy_option *option, enum layer layer);
/* Takes back all that a profile stated. */
void policy_forget_profile(cordon_policy *policy);

/* Loads the policy file or profile that the setting names. A failure leaves the policy as it was. */
int policy_apply_source(cordon_policy *policy, const struct setting *setting, cordon_error *error);
/* Applies the keys of a document, passing over `other_keys` (which ends with NULL). */
int policy_apply_document(cordon_policy *policy, const struct document *document, enum layer layer,
                          const char *const *other_keys, cordon_error *error);
