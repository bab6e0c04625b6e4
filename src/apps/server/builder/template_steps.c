#include "apps/server/builder/template_steps.h"

#include "apps/common/handles.h"
#include "apps/server/builder/template_uploads.h"
#include "apps/server/formats/fields.h"
#include "apps/server/sandboxes/e2b.h"
#include "apps/server/templates/scripts.h"

#include <string.h>
#include <strings.h>

#define RUN_LABEL "template step"

enum { SCRIPT_MAX_ARGUMENTS = 6, TEXT_MAX_BYTES = 120 << 10 };

/* Empty where there is none. */
static const char *argument(const json_t *step, size_t index)
{
    const char *text = json_string_value(json_array_get(json_object_get(step, "args"), index));
    return text ? text : "";
}

static const char *current_user(const json_t *settings)
{
    const char *user = json_member_text(settings, "user");
    return user ? user : E2B_USER;
}

static bool has_root(struct shell *shell)
{
    AUTO_JSON json_t *none = json_object();
    AUTO(template_shell_free) struct shell quiet = { shell->request, none, .deadline_ms = shell->deadline_ms };
    bool works =
        template_shell_run(
            &quiet, template_shell_command(&quiet, (const char *[]){ "/bin/sh", "-c", "", NULL }, "root"), NULL) == 0;
    request_forget_failure(shell->request);
    return works;
}

/* A function of steps.sh. `arguments` ends with NULL. */
static cordon_command *script_command(struct shell *shell, const char *user, const char *const *arguments)
{
    bool goes_home = user && !json_object_get(shell->settings, "cwd");
    const char *argv[5 + SCRIPT_MAX_ARGUMENTS + 1] = { "/bin/bash", "-c", STEPS_SCRIPT, "cordon",
                                                       goes_home ? current_user(shell->settings) : "" };
    for (size_t i = 0; arguments[i]; i++)
        argv[5 + i] = arguments[i];
    return template_shell_command(shell, argv, user);
}

/* Takes `command`, and makes what it prints a member of `object`. */
static int ask(struct shell *shell, cordon_command *command, json_t *object, const char *member)
{
    AUTO(buffer_free) struct buffer answer = { 0 };
    if (template_shell_run(shell, command, &answer) != 0)
        return request_failed(shell->request);
    const char *text = answer.size ? answer.data : "";
    if (strlen(text) != answer.size || json_object_set_new(object, member, json_string(text)) < 0)
        return fail(&shell->request->error, CORDON_ERROR_INVALID, "the value of '%.80s' is not UTF-8 text", member);
    return 0;
}

/* Makes `text`, with its variables filled in, a member of `object`. */
static int expand(struct shell *shell, const char *text, bool keeps_unset, json_t *object, const char *member)
{
    const char *const argv[] = { "/bin/bash", "-c", EXPAND_SCRIPT, "cordon", text, keeps_unset ? "keep" : "", NULL };
    if (strchr(text, '$'))
        return ask(shell, template_shell_command(shell, argv, NULL), object, member);
    return json_object_set_new(object, member, json_string(text)) < 0 ? fail_memory(&shell->request->error) : 0;
}

/* What a step leaves running would be there for the next step only if this one was not cached. */
static int end_leftovers(struct request *request)
{
    AUTO_JSON json_t *execs = request_parse(request, cordon_sandbox_ps(request->sandbox, 0, &request->error));
    size_t index;
    json_t *exec;
    json_array_foreach (execs, index, exec)
        if (text_equal(json_member_text(exec, "label"), RUN_LABEL))
            cordon_sandbox_kill(request->sandbox, json_member_text(exec, "id"), NULL);
    return execs ? 0 : request_failed(request);
}

static int run_command(struct shell *shell, json_t *settings, const json_t *step)
{
    struct request *request = shell->request;
    const char *user = argument(step, 1)[0] ? argument(step, 1) : current_user(settings);
    AUTO_COMMAND cordon_command *command = template_shell_text_command(shell, argument(step, 0), user);
    if (command && cordon_command_set(command, "label", RUN_LABEL, &request->error) == 0 &&
        template_shell_run(shell, take_pointer(&command), NULL) == 0 && end_leftovers(request) == 0)
        return true;
    /* In E2B's words too, which programs look for. */
    if (text_after(request->error.message, "the sandbox has no user"))
        error_prefix(&request->error, "command failed: unauthenticated: invalid username: '%.64s'", user);
    error_prefix(&request->error, "failed to run command '%.300s'", argument(step, 0));
    return request_failed(request);
}

static bool is_compressed(int archive)
{
    char magic[2];
    return pread(archive, magic, sizeof(magic), 0) == sizeof(magic) && memcmp(magic, "\x1f\x8b", sizeof(magic)) == 0;
}

static int copy(struct shell *shell, json_t *settings, const json_t *step)
{
    struct request *request = shell->request;
    AUTO_CLOSE int archive =
        template_uploads_open(&request->tenant, json_member_text(step, "filesHash"), &request->error);
    if (archive < 0)
        return archive;
    /* With no root, another owner is refused as any command for another user is. */
    const char *owner = argument(step, 2)[0] ? argument(step, 2) : current_user(settings);
    bool as_root = has_root(shell) || !text_equal(owner, E2B_USER);
    const char *const arguments[] = { "copy",
                                      argument(step, 0),
                                      argument(step, 1),
                                      as_root ? owner : "",
                                      argument(step, 3),
                                      is_compressed(archive) ? "-xpzf" : "-xpf",
                                      NULL };
    AUTO_COMMAND cordon_command *command = script_command(shell, as_root ? "root" : NULL, arguments);
    if (command && cordon_command_set_descriptor(command, CORDON_STDIN, archive, &request->error) == 0 &&
        template_shell_run(shell, take_pointer(&command), NULL) == 0)
        return true;
    error_prefix(&request->error, "failed to copy '%.300s' to '%.300s'%s", argument(step, 0), argument(step, 1),
                 as_root ? "" : " in a sandbox with no private root");
    return request_failed(request);
}

static int set_variables(struct shell *shell, json_t *settings, const json_t *step)
{
    json_t *env = json_object_get(settings, "env");
    bool sets_path = false;
    for (size_t i = 0; i < json_array_size(json_object_get(step, "args")); i += 2) {
        const char *name = argument(step, i);
        int status = expand(shell, argument(step, i + 1), false, env, name);
        if (status < 0)
            return status;
        sets_path |= text_equal(name, "PATH");
    }
    if (!sets_path)
        return false;
    bool as_root = has_root(shell);
    const char *const arguments[] = { "keep_path", json_member_text(env, "PATH"), as_root ? "yes" : "", NULL };
    cordon_command *command = script_command(shell, as_root ? "root" : NULL, arguments);
    return template_shell_run(shell, command, NULL) ? request_failed(shell->request) : true;
}

static int set_folder(struct shell *shell, json_t *settings, const json_t *step)
{
    bool as_root = has_root(shell);
    const char *const arguments[] = { "workdir", argument(step, 0), as_root ? current_user(settings) : "", NULL };
    int status = ask(shell, script_command(shell, as_root ? "root" : NULL, arguments), settings, "cwd");
    if (status == 0 && json_member_text(settings, "cwd")[0] != '/')
        status = fail(&shell->request->error, CORDON_ERROR_PROTOCOL, "the sandbox gave no full path for it");
    if (status < 0)
        error_prefix(&shell->request->error, "failed to make the folder '%.300s'%s", argument(step, 0),
                     as_root ? "" : " in a sandbox with no private root");
    return status < 0 ? status : true;
}

static int set_user(struct shell *shell, json_t *settings, const json_t *step)
{
    if (text_equal(argument(step, 0), E2B_USER)) {
        json_object_del(settings, "user");
        return false;
    }
    const char *const arguments[] = { "user", argument(step, 0), NULL };
    int status = ask(shell, script_command(shell, "root", arguments), settings, "user");
    if (status < 0)
        error_prefix(&shell->request->error, "failed to set the user '%.64s'", argument(step, 0));
    return status < 0 ? status : true;
}

static const struct kind {
    const char *type;
    size_t least_arguments, most_arguments;
    int (*run)(struct shell *, json_t *, const json_t *);
    size_t expands_from, expands_until; /* the arguments that are a path in the sandbox, or a user */
} kinds[] = {
    { "RUN", 1, 2, run_command, 0, 0 },    { "COPY", 2, 4, copy, 1, 3 },     { "ENV", 2, 2048, set_variables, 0, 0 },
    { "WORKDIR", 1, 1, set_folder, 0, 1 }, { "USER", 1, 1, set_user, 0, 1 },
};

static const struct kind *find_kind(const json_t *step)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcasecmp(kinds[i].type, json_member_text(step, "type")) == 0)
            return &kinds[i];
    return NULL;
}

static int check_arguments(const json_t *step, const struct kind *kind, cordon_error *error)
{
    size_t count = json_array_size(json_object_get(step, "args"));
    bool has_pairs = kind->run == set_variables;
    if (count < kind->least_arguments || count > kind->most_arguments || (has_pairs && count % 2))
        return fail(error, CORDON_ERROR_INVALID, "%s takes from %zu to %zu arguments%s", kind->type,
                    kind->least_arguments, kind->most_arguments, has_pairs ? ", in pairs" : "");
    for (size_t i = 0; i < count; i++) {
        const char *text = argument(step, i);
        if (strlen(text) > TEXT_MAX_BYTES)
            return fail(error, CORDON_ERROR_LIMIT, "an argument is over %d bytes", TEXT_MAX_BYTES);
        if (has_pairs && i % 2 == 0 && (!text[0] || strchr(text, '=')))
            return fail(error, CORDON_ERROR_INVALID, "'%.80s' is not a variable's name", text);
        if (!has_pairs && i < kind->least_arguments && !text[0])
            return fail(error, CORDON_ERROR_INVALID, "an argument of %s is empty", kind->type);
    }
    return 0;
}

int template_steps_check(json_t *step, cordon_error *error)
{
    /* The last three are the client's notes to itself. */
    static const struct field fields[] = {
        { "type", FIELD_TEXT, true },
        { "args", FIELD_TEXTS, true },
        { "filesHash", .type = FIELD_TEXT },
        { "force", .type = FIELD_SWITCH },
        { "forceUpload", .type = FIELD_SWITCH },
        { "resolveSymlinks", .type = FIELD_SWITCH },
        { "gzip", .type = FIELD_SWITCH },
        { 0 },
    };
    int status = fields_check(step, fields, error);
    if (status < 0)
        return status;
    const struct kind *kind = find_kind(step);
    if (!kind)
        return fail(error, CORDON_ERROR_INVALID, "'%.40s' is not RUN, COPY, ENV, WORKDIR or USER",
                    json_member_text(step, "type"));
    if (kind->run == copy && (status = template_uploads_check_hash(json_member_text(step, "filesHash"), error)) < 0)
        return status;
    return check_arguments(step, kind, error);
}

int template_steps_run(struct shell *shell, json_t *settings, const json_t *step)
{
    const struct kind *kind = find_kind(step);
    AUTO_JSON json_t *filled = json_deep_copy(step);
    AUTO_JSON json_t *answer = json_object();
    json_t *arguments = json_object_get(filled, "args");
    if (!filled)
        return fail_memory(&shell->request->error);
    /* A dollar sign before no variable's name is part of a file's, as in routes/$id.tsx. */
    for (size_t i = kind->expands_from; i < kind->expands_until && i < json_array_size(arguments); i++) {
        if (expand(shell, argument(step, i), true, answer, "argument") < 0)
            return request_failed(shell->request);
        json_array_set(arguments, i, json_object_get(answer, "argument"));
    }
    int status = check_arguments(filled, kind, &shell->request->error);
    return status < 0 ? status : kind->run(shell, settings, filled);
}
