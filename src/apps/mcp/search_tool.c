#include "apps/mcp/search_tool.h"

#include "apps/common/capture.h"
#include "apps/common/handles.h"
#include "apps/mcp/arguments.h"
#include "apps/mcp/result_notes.h"
#include "base/path.h"
#include "base/pattern.h"
#include "base/text.h"

#include <string.h>

enum { DEFAULT_RESULTS = 200, MAX_SHOWN_TEXT_BYTES = 400, MAX_LINE_BYTES = 2 * PATH_MAX, MAX_ERRORS_BYTES = 2 << 10 };
enum { MAX_GLOBS = 64, MAX_GLOB_BYTES = 1024, MAX_SEARCHES = 16, STATUS_NOT_SEARCHED = 3 };

/* The arguments are the path, grep's syntax (none for a search by name), its other options, the pattern, and find's
 * tests of names. It needs no more than BusyBox has. find's own status is of no use, since that is 1 as soon as one
 * grep finds nothing. */
static const char script[] =
    "path=$1 syntax=$2 options=$3 pattern=$4; shift 4\n"
    "refuse() { printf '%s\\n' \"$1\" >&2; exit 3; }\n"
    "for program in find ${syntax:+grep}; do\n"
    "  \"$program\" --help >/dev/null 2>&1\n"
    "  [ $? -lt 126 ] || refuse \"search needs the program $program, which this sandbox lacks or may not run\"\n"
    "done\n"
    "[ -e \"$path\" ] || refuse \"$path: No such file or directory\"\n"
    "if [ \"$syntax\" = -P ] && { grep -P x /dev/null 2>/dev/null; [ $? != 1 ]; }; then\n"
    "  syntax=-E\n"
    "  case $pattern in *'\\d'* | *'\\D'* | *'(?'* | *'*?'* | *'+?'*)\n"
    "    refuse 'the grep in this sandbox has POSIX extended expressions only: no \\d, (?...) or *?'\n"
    "  esac\n"
    "fi\n"
    "if [ \"$syntax\" ]; then\n"
    "  echo | grep $syntax -e \"$pattern\" >/dev/null; [ $? -le 1 ] || exit 3\n"
    "  set -- -type f \"$@\" -exec grep $syntax $options -e \"$pattern\" -- {} +\n"
    "else\n"
    "  set -- ! -type d \"$@\" -print\n"
    "fi\n"
    "[ -d \"$path\" ] && set -- -mindepth 1 \\( -name .git -o -name node_modules -o -name .venv \\) -prune -o \"$@\"\n"
    "find -H \"$path\" \"$@\"\n"
    "[ $? -le 1 ]\n";

struct search {
    struct request *request;
    struct capture *capture;
    struct watch watch;
    char *path;
    struct strings globs;
    bool in_contents, is_full;
    uint64_t found, max_results;
    struct buffer line, results, errors;
};

static void search_free(struct search *search)
{
    watch_stop(&search->watch);
    capture_free(search->capture);
    free(search->path);
    strings_free(&search->globs);
    buffer_free(&search->line);
    buffer_free(&search->results);
    buffer_free(&search->errors);
    free(search);
}

static void on_cancelled(void *owner, bool timed_out)
{
    (void)timed_out;
    search_free(owner);
}

/* find has only tested for the glob's last name. */
static bool matches_globs(const struct search *search, const char *file)
{
    const char *rest = text_after(file, search->path);
    rest = rest && rest[0] ? rest + strspn(rest, "/") : path_name(file);
    for (size_t i = 0; i < search->globs.count; i++)
        if (pattern_covers(search->globs.items[i], rest, 0))
            return true;
    return !search->globs.count;
}

/* grep writes PATH:NUMBER:TEXT, and a name such as "log-10:30:00" holds the same. Returns NULL if no glob matches. */
static char *find_wanted_path(const struct search *search, const char *line)
{
    if (!search->in_contents)
        return matches_globs(search, line) ? strdup(line) : NULL;
    for (const char *colon = strchr(line, ':'); colon; colon = strchr(colon + 1, ':')) {
        size_t digits = strspn(colon + 1, "0123456789");
        AUTO_FREE char *file = digits && colon[1 + digits] == ':' ? strndup(line, (size_t)(colon - line)) : NULL;
        if (file && matches_globs(search, file))
            return take_pointer(&file);
    }
    return search->globs.count ? NULL : strdup(line);
}

static void add_result(struct search *search, const char *line)
{
    AUTO_FREE char *file = find_wanted_path(search, line);
    if (!file)
        return;
    search->is_full = search->found == search->max_results || search->results.size >= SESSION_MAX_REPLY_BYTES;
    if (search->is_full)
        return;
    const char *text = line + strlen(file);
    size_t shown = strnlen(text, MAX_SHOWN_TEXT_BYTES);
    while (shown && (text[shown] & 0xc0) == 0x80) /* within a character */
        shown--;
    AUTO_JSON json_t *name = json_text(text_after(file, "./") ? file + 2 : file);
    buffer_add_format(&search->results, "%s%.*s%s\n", name ? json_string_value(name) : "", (int)shown, text,
                      text[shown] ? " [...]" : "");
    search->found++;
}

static void add_output(struct search *search, const char *bytes, size_t size)
{
    for (const char *end = bytes + size; bytes < end && !search->is_full;) {
        const char *newline = memchr(bytes, '\n', (size_t)(end - bytes));
        if (search->line.size < MAX_LINE_BYTES)
            buffer_add(&search->line, bytes, (size_t)((newline ? newline : end) - bytes));
        if (!newline)
            return;
        if (search->line.size)
            add_result(search, search->line.data);
        buffer_truncate(&search->line, 0);
        bytes = newline + 1;
    }
}

/* `result` is NULL if the search was cut short. */
static void answer(struct search *search, const cordon_result *result)
{
    struct buffer *text = &search->results;
    int status = result ? cordon_result_status(result) : 0;
    if (search->is_full)
        buffer_add_text(text, "[truncated: there are more results; narrow the search, or raise max_results]\n");
    else if (!search->found && !status)
        buffer_add_text(text, "[no matches]\n");
    if (search->errors.size && status != STATUS_NOT_SEARCHED)
        buffer_add_text(text, "[stderr]\n");
    buffer_add(text, search->errors.data, search->errors.size);
    if (result && text_equal(cordon_result_text(result, "outcome"), "timeout"))
        buffer_add_text(text, "[the search ran out of time, and is not complete: narrow it]\n");
    else if (result)
        result_notes_add(result, false, text);
    if (status && !text->size)
        buffer_add_format(text, "[the search failed with the status %d]\n", status);
    request_answer(search->request, text, status != 0);
}

static void on_ready(void *owner, short revents)
{
    struct search *search = owner;
    char piece[CAPTURE_PIECE_BYTES];
    enum cordon_stream stream;
    cordon_error error;
    (void)revents;
    int size = capture_read(search->capture, &stream, piece, &error);
    if (size > 0 && stream == CORDON_STDOUT)
        add_output(search, piece, (size_t)size);
    else if (size > 0)
        buffer_add(&search->errors, piece, (size_t)size);
    if (search->errors.size > MAX_ERRORS_BYTES)
        buffer_truncate(&search->errors, MAX_ERRORS_BYTES);
    if (size >= 0 && !search->is_full && !capture_result(search->capture))
        return;
    if (size < 0)
        request_answer_error(search->request, &error);
    else
        answer(search, capture_result(search->capture));
    search_free(search);
}

/* "*.{c,h}" stands for two. */
static int expand_braces(const char *glob, struct strings *globs, cordon_error *error)
{
    AUTO(strings_free) struct strings queue = { 0 };
    strings_add(&queue, glob);
    for (size_t i = 0; i < queue.count && queue.count <= 4 * (size_t)MAX_GLOBS; i++) {
        const char *text = queue.items[i];
        const char *close = strchr(text, '}');
        const char *open = close ? memrchr(text, '{', (size_t)(close - text)) : NULL;
        if (!open && !pattern_is_valid(text))
            return fail(error, CORDON_ERROR_INVALID, "the glob '%.200s' is malformed", text);
        if (!open)
            strings_add(globs, text);
        for (const char *at = open; at && at < close; at += 1 + strcspn(at + 1, ",}"))
            strings_add_format(&queue, "%.*s%.*s%s", (int)(open - text), text, (int)strcspn(at + 1, ",}"), at + 1,
                               close + 1);
    }
    if (queue.count > 4 * (size_t)MAX_GLOBS || globs->count > MAX_GLOBS)
        return fail(error, CORDON_ERROR_LIMIT, "the glob has more than %d alternatives", MAX_GLOBS);
    return queue.failed || globs->failed ? fail_memory(error) : 0;
}

static int read_arguments(struct search *search, const json_t *arguments, cordon_error *error)
{
    const char *glob = arguments_text(arguments, "glob");
    AUTO_FREE char *path =
        json_text_decode(arguments_text(arguments, "path") ? arguments_text(arguments, "path") : ".");
    search->in_contents = arguments_text(arguments, "pattern");
    search->max_results =
        arguments_count(arguments, "max_results") ? arguments_count(arguments, "max_results") : DEFAULT_RESULTS;
    /* find would take some names for options. */
    if (!path || !(search->path = text_format("%s%s", path[0] == '/' || path[0] == '.' ? "" : "./", path)))
        return fail_memory(error);
    if (glob && strlen(glob) > MAX_GLOB_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "the glob is over the limit of %d bytes", MAX_GLOB_BYTES);
    if (glob && glob[0] == '!')
        return fail(error, CORDON_ERROR_INVALID, "a glob cannot be negated: name the files to search");
    if (search->in_contents && strchr(arguments_text(arguments, "pattern"), '\n'))
        return fail(error, CORDON_ERROR_INVALID, "the pattern cannot hold a newline: each line is searched by itself");
    return glob ? expand_braces(text_after(glob, "./") ? glob + 1 : glob, &search->globs, error) : 0;
}

static void add_words(struct strings *argv, const struct search *search, const json_t *arguments)
{
    const char *program = search->request->session->shell_program;
    const char *const words[] = {
        program,
        "-c",
        script,
        "search",
        search->path,
        !search->in_contents                    ? ""
        : arguments_is_on(arguments, "literal") ? "-F"
                                                : "-P",
        arguments_is_on(arguments, "ignore_case") ? "-nHIi" : "-nHI",
        search->in_contents ? arguments_text(arguments, "pattern") : "",
    };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        strings_add(argv, words[i]);
    for (size_t i = 0; i < search->globs.count; i++) {
        const char *slash = strrchr(search->globs.items[i], '/');
        const char *last = !slash ? search->globs.items[i] : slash[1] ? slash + 1 : "*";
        strings_add(argv, i ? "-o" : "(");
        strings_add(argv, "-name");
        strings_add(argv, last);
        strings_add(argv, "-o"); /* it may name a folder */
        strings_add(argv, "-path");
        strings_add_format(argv, "*/%s/*", last);
    }
    if (search->globs.count)
        strings_add(argv, ")");
}

static int start(struct search *search, const json_t *arguments, cordon_error *error)
{
    struct mcp_session *session = search->request->session;
    AUTO(strings_free) struct strings argv = { 0 };
    size_t others = 0;
    for (const struct request *other = session->requests; other; other = other->next)
        others += other->cancelled == on_cancelled;
    if (others == MAX_SEARCHES)
        return fail(error, CORDON_ERROR_LIMIT, "at most %d searches run at once", MAX_SEARCHES);
    if (read_arguments(search, arguments, error) < 0)
        return -error->code;
    add_words(&argv, search, arguments);
    if (argv.failed)
        return fail_memory(error);
    AUTO_COMMAND cordon_command *command = cordon_command_new((const char *const *)argv.items, error);
    if (!command || cordon_command_set(command, "timeout", "45s", error) < 0 ||
        !(search->capture = capture_start(session->sandbox, command, error)))
        return -error->code;
    watch_set(&session->loop, &search->watch, capture_fd(search->capture), POLLIN);
    return 0;
}

int search_tool_search(struct request *request, const json_t *arguments, cordon_error *error)
{
    struct search *search = malloc(sizeof(*search));
    if (!search)
        return fail_memory(error);
    *search = (struct search){ request, .watch = { .ready = on_ready, .owner = search } };
    int status = start(search, arguments, error);
    if (status < 0) {
        search_free(search);
        return status;
    }
    request->cancelled = on_cancelled;
    request->owner = search;
    return 0;
}
