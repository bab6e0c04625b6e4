#include "network/questions.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"

static const struct gate_context *context_of(const struct questions *questions)
{
    return questions->connections->context;
}

static void remove_question(struct question *question)
{
    struct question **link = &question->all->first;
    while (*link != question)
        link = &(*link)->next;
    *link = question->next;
    timer_stop(&question->expiry);
    free(question);
}

static void deny_unanswered(const struct questions *questions, struct verdict *verdict)
{
    verdict_note_unanswered(verdict);
    gate_context_deny(context_of(questions), verdict);
}

static void on_expiry(void *owner)
{
    struct question *question = owner;
    struct questions *questions = question->all;
    strings_add(&questions->unanswered, question->verdict.host);
    deny_unanswered(questions, &question->verdict);
    remove_question(question);
    questions_review(questions);
}

static bool is_open(const struct questions *questions, const char *host)
{
    for (const struct question *question = questions->first; question; question = question->next)
        if (text_equal(question->verdict.host, host))
            return true;
    return false;
}

static bool ask(struct questions *questions, const struct gate_connection *connection, const struct verdict *verdict)
{
    const struct gate_context *context = context_of(questions);
    struct question **end = &questions->first;
    size_t count = 0;
    for (; *end; end = &(*end)->next)
        count++;
    if (count == QUESTIONS_MAX_OPEN || questions->unanswered.count >= QUESTIONS_MAX_UNANSWERED ||
        questions->unanswered.failed) {
        gate_context_warn(context, "a connection was refused unasked: %d questions may wait, and %d go unanswered",
                          QUESTIONS_MAX_OPEN, QUESTIONS_MAX_UNANSWERED);
        return false;
    }
    struct question *question = *end = malloc(sizeof(*question));
    if (!question)
        return false;
    *question = (struct question){
        .number = ++questions->last_number,
        .asked_at_ms = clock_wall_ms(),
        .verdict = *verdict,
        .all = questions,
        .name = connection->name,
        .dialled = connection->dialled,
        .expiry = { .due = on_expiry, .owner = question },
    };
    timer_start(context->loop, &question->expiry, QUESTION_WAIT_MS);
    context->listener->asked(context->owner, verdict);
    return true;
}

void questions_admit(struct questions *questions, struct gate_connection *connection)
{
    const struct gate_context *context = context_of(questions);
    struct verdict verdict;
    bool is_to_ask = context->rules.asks &&
                     !gate_context_judge(context, connection->name, &connection->dialled, &verdict) && verdict.unlisted;
    if (is_to_ask && strings_contain(&questions->unanswered, verdict.host)) {
        deny_unanswered(questions, &verdict);
        gate_connection_close(connection, true);
        return;
    }
    bool is_held = is_to_ask && (is_open(questions, verdict.host) || ask(questions, connection, &verdict));
    gate_connection_hold(connection, is_held);
    if (!is_held)
        outbound_start(questions->routes, connection, connection->name, &connection->dialled);
}

void questions_review(struct questions *questions)
{
    struct verdict verdict;
    for (struct question *next, *question = questions->first; question; question = next) {
        next = question->next;
        if (gate_context_judge(context_of(questions), question->name, &question->dialled, &verdict) ||
            !verdict.unlisted)
            remove_question(question);
    }
    for (struct gate_connection *next, *connection = questions->connections->first; connection; connection = next) {
        next = connection->next;
        if (connection->is_held)
            questions_admit(questions, connection);
    }
}

bool questions_cover(const struct questions *questions, const char *host)
{
    return is_open(questions, host) || strings_contain(&questions->unanswered, host);
}

void questions_close(struct questions *questions)
{
    while (questions->first)
        remove_question(questions->first);
    strings_free(&questions->unanswered);
}
