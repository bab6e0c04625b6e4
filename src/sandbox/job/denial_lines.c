#include "sandbox/job/denial_lines.h"

#include "base/scope.h"
#include "base/text.h"
#include "client/summary.h"
#include "network/gate.h"
#include "os/clock.h"
#include "sandbox/core/allow_list.h"
#include "sandbox/job/job.h"
#include "sandbox/job/job_state.h"

#include <string.h>
#include <termios.h>

enum { BURST_LINES = 10, LINE_INTERVAL_MS = 1000, RECHECK_MS = 500 };

static const struct question *next_question(const struct job *job)
{
    const struct question *question = gate_questions(job->keeper->gate);
    while (question && question->number <= job->denial_lines.last_question)
        question = question->next;
    return question;
}

static bool has_waiting(const struct job *job)
{
    return job->command.tell_denials && job->phase == PHASE_RUNNING &&
           (job->denial_lines.told < json_array_size(job->denials.list) || next_question(job));
}

static bool is_on_terminal(const struct job *job)
{
    return job->command.streams[CORDON_STDERR] == STREAM_TERMINAL;
}

/* A program that reads single keys draws its own lines. Behind a tunnel the modes cannot be read, and may be any. */
static bool terminal_is_canonical(const struct stream_relay *relay)
{
    struct termios modes;
    return tcgetattr(relay->inner, &modes) == 0 && (modes.c_lflag & ICANON);
}

/* A terminal that the caller has not taken may be a pager's, which only the caller can see. */
static bool caller_agrees(struct job *job)
{
    struct denial_lines *lines = &job->denial_lines;
    if (!job->command.terminal.background || lines->is_cleared)
        return true;
    if (!lines->has_asked && job->listener && job->listener->wants_terminal) {
        lines->has_asked = true;
        job->listener->wants_terminal(job->owner);
    }
    return false;
}

static bool is_within_rate(const struct denial_lines *lines)
{
    return lines->paid_ms <= clock_now_us() / 1000 + (BURST_LINES - 1) * (uint64_t)LINE_INTERVAL_MS;
}

static bool may_tell(struct job *job, const struct stream_relay *relay)
{
    const struct screen_state *screen = &job->denial_lines.screen;
    return (next_question(job) ? screen_state_is_plain(screen) : screen_state_is_at_rest(screen)) &&
           !screen->moved_up && is_within_rate(&job->denial_lines) &&
           (!is_on_terminal(job) || (terminal_is_canonical(relay) && caller_agrees(job)));
}

static bool tell_next(struct job *job, struct stream_relay *relay)
{
    struct denial_lines *lines = &job->denial_lines;
    uint64_t now_ms = clock_now_us() / 1000;
    const struct question *question = next_question(job);
    const char *end = is_on_terminal(job) ? "\r\n" : "\n";
    const char *start = screen_state_is_at_rest(&lines->screen) ? "" : end;
    AUTO_FREE char *text = question ? allow_list_describe_question(job->keeper, &question->verdict)
                                    : denial_describe(json_array_get(job->denials.list, lines->told));
    AUTO_FREE char *printable = text ? text_printable(text) : NULL;
    AUTO_FREE char *line = printable ? text_format("%scordon: %s%s", start, printable, end) : NULL;
    if (!line || !stream_relay_insert(relay, line))
        return false;
    lines->paid_ms = (lines->paid_ms > now_ms ? lines->paid_ms : now_ms) + LINE_INTERVAL_MS;
    screen_state_follow(&lines->screen, end, strlen(end));
    if (question)
        lines->last_question = question->number;
    else
        lines->told++;
    return true;
}

/* What is in use for a repaint stays so until it has been left alone from one of these to the next. */
static void on_later(void *owner)
{
    struct job *job = owner;
    denial_lines_update(job);
    job->denial_lines.screen.moved_up = false;
}

void denial_lines_update(struct job *job)
{
    struct denial_lines *lines = &job->denial_lines;
    struct stream_relay *relay = job->streams.errors;
    while (relay && has_waiting(job) && may_tell(job, relay) && tell_next(job, relay))
        continue;
    /* Nothing announces a change of the terminal's modes. */
    if (relay && has_waiting(job) && !lines->later.link) {
        lines->later = (struct timer){ .due = on_later, .owner = job };
        timer_start(job->keeper->loop, &lines->later, RECHECK_MS);
    }
}

static void on_soon(void *owner)
{
    denial_lines_update(owner);
}

void denial_lines_follow(struct job *job, const char *bytes, size_t size)
{
    struct denial_lines *lines = &job->denial_lines;
    if (!job->command.tell_denials)
        return;
    screen_state_follow(&lines->screen, bytes, size);
    if (has_waiting(job) && !lines->soon.link) {
        lines->soon = (struct timer){ .due = on_soon, .owner = job };
        timer_start(job->keeper->loop, &lines->soon, 0);
    }
}

void denial_lines_clear(struct job *job)
{
    struct denial_lines *lines = &job->denial_lines;
    lines->is_cleared = true;
    denial_lines_update(job);
    lines->is_cleared = lines->has_asked = false;
}

void denial_lines_stop(struct job *job)
{
    timer_stop(&job->denial_lines.soon);
    timer_stop(&job->denial_lines.later);
}
