/* What the command's verbs share. Each verb is a description and one function; parsing, help, the man page and shell
 * completion all come from the descriptions and the option table. */
#pragma once

#include "base/json.h"
#include "base/list.h"

enum { EXIT_TIMEOUT = 124, EXIT_REFUSED = 125 };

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

/* Which options of the policy table a verb takes. */
enum verb_options { OPTIONS_NONE = 0, OPTIONS_ONE_SHOT = 1, OPTIONS_LONG_LIVED = 2 };

struct call {
    const struct verb *verb;
    cordon_policy *policy; /* NULL for a verb with OPTIONS_NONE */
    struct strings operands;
    struct strings command; /* what follows "--", or the last operand that the verb takes */
    struct strings flags;   /* NAME=VALUE for the verb's own, in order */
    cordon_error error;
};

struct verb {
    const char *name;
    const char *usage; /* what follows the name */
    const char *summary;
    unsigned options;
    const struct flag *flags; /* ends with a NULL name; may be NULL */
    size_t min_operands, max_operands;
    bool takes_command;
    /* Returns the exit status, or a negative code with call->error set, which is printed and exits 125. */
    int (*run)(struct call *call);
    /* Optional: the arguments were refused with call->error. All that could be parsed is there, for writing --result.
     */
    void (*refused)(struct call *call);
};

/* NULL after the last. */
extern const struct verb *const verbs[];

/* NULL, with the nearest name in `error`, if there is none. */
const struct verb *verb_find(const char *name, cordon_error *error);
struct policy_option;
/* Whether the verb has that option as a flag. */
bool verb_takes(const struct verb *verb, const struct policy_option *option);
/* On stdout. */
void print_overview(void);
void print_help(const struct verb *verb);

/* `argv` is what follows the verb's name. Returns 0, 1 if it has printed the verb's help, or a negative code with
 * call->error set to the first fault. Call call_free either way. */
int call_parse(struct call *call, const struct verb *verb, int argc, char **argv);
void call_free(struct call *call);

/* The last value of one of the verb's flags ("" for a switch), or NULL. */
const char *call_flag(const struct call *call, const char *name);
/* Appends every value of it. */
void call_flag_values(const struct call *call, const char *name, struct strings *values);

/* Cordon's own words: one line on stderr, made printable. */
void say(const char *format, ...) PRINTF_LIKE(1, 2);
/* Prints a report's JSON text, indented, on stdout. A NULL report passes call->error on. */
int print_json(struct call *call, const char *report);

/* Rows of cells, printed on stdout in aligned columns and made printable. Zeroed but for `columns` is empty. */
struct table {
    size_t columns;
    struct strings cells;
};
/* Takes `columns` strings; NULL prints as "-". */
void table_add(struct table *table, ...);
/* Prints and frees. */
void table_print(struct table *table);

/* Runs a command on the caller's own stdio, terminal and signals, as if it were outside; then says what the user should
 * know of the result, writes it to `result_path` (or nowhere), and returns the exit status. `start` is cordon_spawn or
 * cordon_sandbox_exec in effect. A failure to start is reported in the same way. */
typedef cordon_exec *command_starter(void *context, const cordon_command *command, cordon_error *error);
int run_attached(cordon_command *command, command_starter *start, void *context, const char *result_path);
