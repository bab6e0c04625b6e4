#include "api/learn.h"

#include "client/command.h"
#include "client/report_path.h"
#include "client/result.h"
#include "os/file.h"
#include "sandbox/learn/report.h"

#include <fcntl.h>

enum { EXIT_NOT_FOUND = 127 };

struct output {
    struct report_file file;
    int stdout_copy;
};

static void output_close(struct output *output)
{
    report_file_close(&output->file);
    close_fd(&output->stdout_copy);
}

static int output_open(struct output *output, const char *path, const cordon_policy *policy, cordon_error *error)
{
    AUTO(buffer_free) struct buffer absolute = { 0 };
    if (path) {
        int status = option_value_expand_path(path, true, &absolute, error);
        return status < 0 ? status : report_path_open(&output->file, absolute.data, policy, error);
    }
    if ((output->stdout_copy = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0 ||
        dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return fail_errno(error, "keep stdout for the policy file");
    return 0;
}

static int output_write(struct output *output, struct buffer *text, cordon_error *error)
{
    if (output->stdout_copy >= 0)
        return write_all(output->stdout_copy, text->data, text->size) < 0 ? fail_errno(error, "write to stdout") : 0;
    buffer_truncate(text, text->size - 1); /* a report gets a newline of its own */
    return report_file_write(&output->file, text->data, error);
}

static int announce(const struct foreground *foreground, const struct learning *learning, cordon_error *error)
{
    AUTO(strings_free) struct strings lines = { 0 };
    strings_add(&lines, "while it learns, the command also gets:");
    report_what_is_open(learning, &lines);
    for (size_t i = 0; i < lines.count; i++)
        foreground->notice(lines.items[i]);
    return lines.failed ? fail_memory(error) : 0;
}

int learn_run(const struct foreground *foreground, cordon_command *command, const char *output_path,
              cordon_error *error)
{
    AUTO(learning_close) struct learning learning;
    AUTO(output_close) struct output output = { .stdout_copy = -1 };
    AUTO(buffer_free) struct buffer text = { 0 };
    AUTO_JSON json_t *result = NULL;
    const cordon_policy *given = foreground->policy;
    const struct strings *argv = &command->wire.argv;
    int status = learning_open(&learning, given, argv, error);
    if (status < 0 || (status = output_open(&output, output_path, given, error)) < 0 ||
        (status = announce(foreground, &learning, error)) < 0)
        return status;
    struct foreground opened = *foreground;
    opened.policy = learning.policy;
    opened.result_fields = &result;
    int exit_status = foreground_run(&opened, command);
    cordon_shutdown(); /* the keeper has then let go of the learning */
    const char *outcome = json_member_text(result, "outcome");
    /* A slip in the program's name must not empty the file of an earlier run. */
    bool was_not_found = text_equal(outcome, "failed") && exit_status == EXIT_NOT_FOUND;
    if (!learning.has_started || !outcome || text_equal(outcome, "refused") || was_not_found)
        return exit_status;
    if (report_policy_file(&learning, given, argv, result, &text, error) < 0 ||
        output_write(&output, &text, error) < 0) {
        foreground->notice(error->message);
        return EXIT_REFUSED;
    }
    if (report_why_incomplete(&learning, result))
        foreground->notice(report_why_incomplete(&learning, result));
    return exit_status;
}
