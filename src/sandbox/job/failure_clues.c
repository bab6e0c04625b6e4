#include "sandbox/job/failure_clues.h"

#include "base/path.h"
#include "base/path_words.h"
#include "base/scope.h"
#include "base/text.h"
#include "client/result.h"
#include "os/confined_process.h"
#include "plan/remedies.h"
#include "sandbox/job/failure_messages.h"
#include "sandbox/job/guest_denials.h"
#include "sandbox/job/job_denials.h"
#include "sandbox/job/job_state.h"
#include "sandbox/job/visible_files.h"

#include <string.h>

enum { TEXT_MAX_BYTES = 32 << 10 };
enum { MAX_WORDS = 1024, MAX_CANDIDATES = 64, MAX_UNCHECKED = 5 };

enum source { FROM_MISSING_FOLDER, FROM_READ_ERROR, FROM_WRITE_ERROR, FROM_ARGUMENT, FROM_ELSEWHERE };

struct search {
    struct job *job;
    const struct plan *plan;
    struct path_words words;
    enum source source;
    size_t word_counts[2]; /* outside the workspace, and within */
    size_t text_bytes, unchecked_count;
    struct strings seen;
    json_t *candidates;
};

/* Of what an image brings, nothing is known here. */
static bool is_near_user(const struct plan *plan, const char *path)
{
    char parent[PATH_MAX];
    text_print(parent, sizeof(parent), "%s", plan->workspace);
    path_to_parent(parent);
    return path_within(path, plan->home) || (parent[1] && path_within(path, parent));
}

static bool is_temporary(const struct plan *plan, const char *path)
{
    const struct entry *entry = remedy_find_entry(plan, path);
    return entry && entry->kind == ENTRY_PRIVATE && (entry->mode & S_ISVTX);
}

/* As when the command has made it. */
static bool is_there_inside(const struct keeper *keeper, const char *path)
{
    const struct instance *instance = &keeper->instance;
    const struct entry *entry = remedy_find_entry(keeper->plan, path);
    for (size_t i = 0; i < instance->local.scratch_folders.count; i++)
        if (path_within(path, instance->local.scratch_folders.items[i]))
            return true;
    return (!entry || entry->kind != ENTRY_HIDDEN) && (instance->guest.walls & WALL_MOUNT_NAMESPACE) &&
           !instance->guest.tunnelled && confined_process_has_file(instance->local.guest_pid, path);
}

static bool is_listed(const json_t *denials, const char *kind, const char *target)
{
    AUTO_JSON json_t *wanted = json_text(target);
    for (size_t i = 0; i < json_array_size(denials); i++)
        if (text_equal(json_member_text(json_array_get(denials, i), "kind"), kind) &&
            (!target || json_equal(json_object_get(json_array_get(denials, i), "target"), wanted)))
            return true;
    return false;
}

/* Whether it is worth naming to one who will not learn whether the host has it. */
static bool is_likely(const struct search *search, const char *path)
{
    if (search->source == FROM_ELSEWHERE || is_temporary(search->plan, path))
        return false;
    return search->source == FROM_READ_ERROR || is_near_user(search->plan, path);
}

static void add_hidden(struct search *search, const char *path)
{
    struct remedy remedy;
    remedy_for_hidden(search->plan, path, search->source == FROM_MISSING_FOLDER, &remedy);
    json_array_append_new(search->candidates, denial_json(&(struct denial){ "path", path, remedy.rule, remedy.text }));
    if (!is_likely(search, path) || search->unchecked_count++ >= MAX_UNCHECKED)
        return;
    AUTO_FREE char *rule = text_format("%s" RULE_UNCHECKED, remedy.rule);
    if (rule)
        job_denials_add(search->job, &(struct denial){ "path", path, rule, remedy.text });
}

static void add_write(struct search *search, const char *path)
{
    const struct entry *entry = remedy_find_entry(search->plan, path);
    if (!entry || !entry->writable)
        guest_denials_add(search->job, &(struct denial_report){ DENIED_WRITE, WRITE_NAME, path, NULL });
}

static void consider(struct search *search, const char *path)
{
    const struct keeper *keeper = search->job->keeper;
    const struct entry *entry = remedy_find_entry(search->plan, path);
    bool is_granted = entry && entry->kind == ENTRY_BIND && !entry_comes_with_image(entry);
    if (search->seen.count >= MAX_CANDIDATES || strings_contain(&search->seen, path) ||
        (keeper->instance.guest.own_root && !is_granted && !is_near_user(search->plan, path)))
        return;
    if (search->source != FROM_WRITE_ERROR && !remedy_is_hidden(search->plan, path))
        return;
    strings_add(&search->seen, path);
    if (is_listed(search->job->denials.list, "path", path))
        return;
    if (search->source == FROM_WRITE_ERROR)
        add_write(search, path);
    else if (!is_there_inside(keeper, path))
        add_hidden(search, path);
}

/* Any word may be a name in the workspace, and those must not use up the count for the others. */
static void on_path(void *owner, const char *named)
{
    struct search *search = owner;
    char path[PATH_MAX];
    if (search->word_counts[path_within(named, search->plan->workspace)]++ >= MAX_WORDS)
        return;
    text_print(path, sizeof(path), "%s", named);
    visible_files_follow_links(search->plan, path);
    consider(search, path);
}

static void search_missing_folders(struct search *search)
{
    const struct strings *paths = &search->job->denials.without_folder;
    char folder[PATH_MAX];
    search->source = FROM_MISSING_FOLDER;
    for (size_t i = paths->count; i-- > 0;) {
        text_print(folder, sizeof(folder), "%s", paths->items[i]);
        path_to_parent(folder);
        on_path(search, folder);
        strings_add(&search->seen, paths->items[i]); /* for which --read would be the wrong remedy */
    }
}

static void add_store(struct search *search, const char *store, enum source source)
{
    char path[PATH_MAX];
    search->source = source;
    if (store && path_join(path, search->plan->home, store))
        on_path(search, path);
}

static void search_error_line(struct search *search, const char *line)
{
    struct job *job = search->job;
    struct denial_report call;
    if (failure_messages_name_call(line, &call) && !is_listed(job->denials.list, "call", NULL) &&
        (job->keeper->evidence.walls & WALL_SECCOMP) && !(call.cause == DENIED_NESTING && search->plan->policy->nested))
        guest_denials_add(job, &call);
    add_store(search, failure_messages_name_store(line), FROM_READ_ERROR);
    bool is_write = failure_messages_tell_of_write(line);
    if (is_write ? job->keeper->guard != NULL : !failure_messages_tell_of_read(line))
        return;
    search->source = is_write ? FROM_WRITE_ERROR : FROM_READ_ERROR;
    struct path_words words = search->words;
    words.takes_any &= !is_write; /* or each word of the message would pass for a read-only file */
    path_words_find(&words, line, strlen(line));
}

/* From the end, where the cause of a failure is. */
static void search_errors(struct search *search)
{
    const struct buffer *tail = &search->job->error_tail;
    for (size_t end = tail->size; end > 0;) {
        size_t start = end;
        while (start > 0 && tail->data[start - 1] != '\n' && tail->data[start - 1] != '\0')
            start--;
        AUTO_FREE char *line = strndup(tail->data + start, end - start);
        if (line)
            search_error_line(search, line);
        end = start ? start - 1 : 0;
    }
}

static void search_text(struct search *search, const char *text, enum source source)
{
    size_t size = strnlen(text, TEXT_MAX_BYTES - search->text_bytes);
    search->text_bytes += size;
    search->source = source;
    path_words_find(&search->words, text, size);
    for (const char *at = text; (at += strspn(at, " \t\n;&|(")) < text + size; at += strcspn(at, " \t\n;&|("))
        add_store(search, failure_messages_store_of_program(at, strcspn(at, " \t\n;&|(")), FROM_ELSEWHERE);
}

static void search_arguments(struct search *search)
{
    const struct strings *argv = &search->job->command.argv;
    for (size_t i = 0; i < argv->count && search->text_bytes < TEXT_MAX_BYTES; i++) {
        search->source = FROM_ELSEWHERE;
        if (strchr(argv->items[i], ' '))
            path_words_take(&search->words, argv->items[i], strlen(argv->items[i]));
        search_text(search, argv->items[i], FROM_ARGUMENT);
    }
}

/* The program itself, or the script after an interpreter's name. */
static void search_script(struct search *search, const char *name)
{
    char path[PATH_MAX];
    AUTO(buffer_free) struct buffer text = { 0 };
    if (!name || !path_join(path, search->words.folder, name))
        return;
    path_clean(path);
    visible_files_follow_links(search->plan, path);
    if (visible_files_read(search->plan, path, TEXT_MAX_BYTES, &text) &&
        (text_after(text.data, "#!") || text_ends_with(path, ".sh") || text_ends_with(path, ".py")))
        search_text(search, text.data, FROM_ELSEWHERE);
}

static void search_variables(struct search *search, const struct strings *variables)
{
    for (size_t i = 0; i < variables->count; i++) {
        const char *value = strchr(variables->items[i], '=');
        if (value && !text_after(variables->items[i], "PATH="))
            search_text(search, value + 1, FROM_ELSEWHERE);
    }
}

/* For a program that was not found. */
static void search_program_folders(struct search *search, const char *name)
{
    const char *folders = strings_value(&search->job->keeper->env, "PATH");
    search->source = FROM_ELSEWHERE;
    for (const char *at = folders; at && *(at += strspn(at, ":")); at += strcspn(at, ":")) {
        AUTO_FREE char *path = text_format("%.*s/%s", (int)strcspn(at, ":"), at, name);
        if (path)
            path_words_take(&search->words, path, strlen(path));
    }
}

/* These are only worth the caller's look at the host. */
static void search_further(struct search *search)
{
    const struct job *job = search->job;
    char *const *argv = job->command.argv.items;
    if (job->ending.start_errno && !strchr(argv[0], '/'))
        search_program_folders(search, argv[0]);
    search->source = FROM_ELSEWHERE;
    if (job->error_tail.size)
        path_words_find(&search->words, job->error_tail.data, job->error_tail.size);
    search_script(search, strchr(argv[0], '/') ? argv[0] : NULL);
    bool has_shell_line = text_equal(argv[1], "-c") && argv[2];
    AUTO_FREE char *first_word = has_shell_line ? strndup(argv[2], strcspn(argv[2], " \t\n;&|")) : NULL;
    search_script(search, has_shell_line ? first_word : argv[1]);
    search_variables(search, &job->command.env);
    search_variables(search, &search->plan->stated_env);
}

static json_t *list_shown(const struct view *view)
{
    json_t *list = json_array();
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (entry->kind == ENTRY_BIND)
            json_array_append_new(list, json_text(entry->source));
    return list;
}

json_t *failure_clues_examine(struct job *job)
{
    const struct keeper *keeper = job->keeper;
    char folder[PATH_MAX];
    AUTO_JSON json_t *candidates = json_array();
    struct search search = {
        job, keeper->plan, { folder, keeper->plan->home, on_path, &search, false }, .candidates = candidates
    };
    if (keeper->provider->tier == TIER_NONE ||
        !path_join(folder, keeper->instance.guest.setup.cwd, job->command.cwd ? job->command.cwd : "."))
        return NULL;
    path_clean(folder);
    /* Elsewhere each word would pass for a hidden file. */
    search.words.takes_any = path_within(folder, keeper->plan->workspace) && !remedy_is_hidden(keeper->plan, folder);
    search_missing_folders(&search);
    search_errors(&search);
    search_arguments(&search);
    if (job->command.tell_denials)
        search_further(&search);
    strings_free(&search.seen);
    if (!job->command.tell_denials || !json_array_size(candidates))
        return NULL;
    return json_pack("{sO so}", "candidates", candidates, "shown", list_shown(&keeper->plan->view));
}
