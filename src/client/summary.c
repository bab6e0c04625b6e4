#include "client/summary.h"

#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"

#include <string.h>

enum { MAX_NAMED_TARGETS = 3, MAX_NAMED_BY_RULE = 10, MAX_NAMED_HELD = 20 };

static const char *text_of(const json_t *object, const char *name)
{
    const char *text = json_member_text(object, name);
    return text ? text : "";
}

static void add_limits(const json_t *result, struct strings *lines)
{
    static const struct {
        const char *limit, *words;
    } limits[] = {
        { "memory", "the memory limit was reached, and a process was killed; --memory sets it" },
        { "pids", "the limit on processes and threads was reached; --pids sets it" },
        { "disk", "/tmp and the sandbox's other own folders are full; --disk sets their size, or else --memory does" },
        { "cpu_time", "the command was ended at its limit of CPU time; --cpu-time sets it" },
        { "timeout", "the command was ended at its timeout; --timeout sets it" },
        { "max_output", "the command was ended at its limit of output; --max-output sets it" },
        { "energy", "the command was ended at its energy budget; --energy sets it" },
    };
    size_t index;
    json_t *name;
    json_array_foreach (json_object_get(result, "limits_hit"), index, name)
        for (size_t i = 0; i < COUNT_OF(limits); i++)
            if (text_equal(json_string_value(name), limits[i].limit))
                strings_add_format(lines, "%s", limits[i].words);
    if (text_equal(json_member_text(result, "outcome"), "killed") &&
        !json_array_size(json_object_get(result, "limits_hit")))
        strings_add_format(lines, "the command was killed: by `cordon kill`, or with its sandbox");
}

char *denial_describe(const json_t *denial)
{
    const char *target = text_of(denial, "target");
    const char *now = json_member_text(denial, "remedy_now");
    if (now)
        return text_format("network denied: %s (now: %s; next time: %s)", target, now, text_of(denial, "remedy"));
    if (text_equal(text_of(denial, "kind"), "network"))
        return text_format("network denied: %s (%s)", target, text_of(denial, "remedy"));
    return text_format("%s: %s; %s", target, text_of(denial, "rule"), text_of(denial, "remedy"));
}

static size_t count_earlier_alike(const json_t *denials, size_t index)
{
    const char *rule = text_of(json_array_get(denials, index), "rule");
    size_t count = 0;
    for (size_t i = 0; i < index && count < MAX_NAMED_BY_RULE; i++)
        count += text_equal(text_of(json_array_get(denials, i), "rule"), rule);
    return count;
}

/* Connections may be denied by the hundred, and get one line. A flood of paths does not hide one of another rule. */
static void add_denials(const json_t *result, struct strings *lines)
{
    AUTO(buffer_free) struct buffer targets = { 0 };
    const char *remedy = NULL;
    const char *now = NULL;
    size_t connections = 0;
    size_t told = (size_t)json_integer_value(json_object_get(result, "denials_told"));
    size_t unnamed = (size_t)json_integer_value(json_object_get(result, "denials_dropped"));
    const json_t *denials = json_object_get(result, "denials");
    size_t index;
    json_t *denial;
    json_array_foreach (denials, index, denial) {
        if (index < told || text_after(text_of(denial, "rule"), "held: "))
            continue;
        if (strcmp(text_of(denial, "kind"), "network") != 0) {
            if (count_earlier_alike(denials, index) < MAX_NAMED_BY_RULE)
                strings_adopt(lines, denial_describe(denial));
            else
                unnamed++;
        } else if (connections++ < MAX_NAMED_TARGETS) {
            buffer_add_format(&targets, "%s%s", targets.size ? ", " : "", text_of(denial, "target"));
            now = remedy ? now : json_member_text(denial, "remedy_now");
            remedy = remedy ? remedy : text_of(denial, "remedy");
        }
    }
    if (connections > MAX_NAMED_TARGETS)
        buffer_add_format(&targets, " and %zu more", connections - MAX_NAMED_TARGETS);
    if (remedy && !targets.failed)
        strings_add_format(lines, "network denied: %s (%s%s%s%s%s)", targets.data,
                           connections > 1 ? "for the first: " : "", now ? "now: " : "", now ? now : "",
                           now ? "; next time: " : "", remedy);
    if (unnamed)
        strings_add_format(lines, "and %zu more denials", unnamed);
}

static void add_network_failures(const json_t *result, struct strings *lines)
{
    const json_t *failures = json_object_get(result, "network_failures");
    for (size_t i = 0; i < json_array_size(failures) && i < MAX_NAMED_TARGETS; i++)
        if (json_is_string(json_array_get(failures, i)))
            strings_add_format(lines, "%s", json_string_value(json_array_get(failures, i)));
}

static void add_held(const json_t *result, struct strings *lines)
{
    const json_t *held = json_object_get(result, "held");
    const char *step = text_of(result, "step");
    size_t count = json_array_size(held) + (size_t)json_integer_value(json_object_get(result, "held_dropped"));
    for (size_t i = 0; i < json_array_size(held) && i < MAX_NAMED_HELD; i++)
        strings_add_format(lines, "held: %s (%s)", text_of(json_array_get(held, i), "path"),
                           text_of(json_array_get(held, i), "reason"));
    if (count > MAX_NAMED_HELD)
        strings_add_format(lines, "held: %zu more files", count - MAX_NAMED_HELD);
    if (count)
        strings_add_format(lines, "`cordon diff %s` shows what was held, and `cordon commit %s` applies it", step,
                           step);
}

static void add_cannot_undo(const json_t *result, struct strings *lines)
{
    const char *message = json_member_text(json_object_get(result, "cannot_undo"), "message");
    if (message)
        strings_add_format(lines, "%s", message);
}

void result_summarize(const json_t *result, struct strings *lines)
{
    if (json_member_text(result, "error"))
        strings_add_format(lines, "%s", json_member_text(result, "error"));
    if (json_member_text(result, "receipt_error"))
        strings_add_format(lines, "no receipt: %s", json_member_text(result, "receipt_error"));
    add_limits(result, lines);
    add_network_failures(result, lines);
    add_denials(result, lines);
    add_cannot_undo(result, lines);
    add_held(result, lines);
}
