#include "fleet/query/query.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include <string.h>

static const struct {
    const char *ask;
    json_t *(*answer)(const json_t *question, cordon_error *error);
} questions[] = {
    { "status", answer_status }, { "stale", answer_stale },   { "reap", answer_reap },
    { "fit", answer_fit },       { "canary", answer_canary }, { "attempt", answer_attempt },
};

json_t *answer_question(const json_t *question, cordon_error *error)
{
    for (size_t i = 0; i < COUNT_OF(questions); i++)
        if (text_equal(json_member_text(question, "ask"), questions[i].ask)) {
            error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
            return questions[i].answer(question, error);
        }
    error_set(error, CORDON_ERROR_PROTOCOL, "`cordon " ANSWER_FLAG "` is run by Cordon, and not by hand");
    return NULL;
}

int answer_main(void)
{
    AUTO(buffer_free) struct buffer input = { 0 };
    cordon_error error;
    bool whole = !isatty(STDIN_FILENO) && read_all(STDIN_FILENO, QUESTION_MAX_BYTES, &input) == 0 && input.data;
    AUTO_JSON json_t *question = whole ? json_loadb(input.data, input.size, 0, NULL) : NULL;
    json_t *answer = answer_question(question, &error);
    bool answered = answer != NULL;
    AUTO_FREE char *text = json_finish(answer ? answer : json_pack("{so}", "error", json_text(error.message)), NULL);
    bool sent = text && write_all(STDOUT_FILENO, text, strlen(text)) == 0 && write_all(STDOUT_FILENO, "\n", 1) == 0;
    return sent && answered ? EXIT_SUCCESS : EXIT_FAILURE;
}
