#include "api/hidden_paths.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "client/report_path.h"
#include "client/result.h"
#include "os/descriptors.h"
#include "os/filesystem.h"
#include "os/places.h"
#include "os/system_layout.h"
#include "os/thread.h"
#include "os/wait.h"
#include "os/wakeup.h"
#include "plan/remedies.h"
#include "plan/resolve.h"

#include <fcntl.h>
#include <string.h>

enum { MAX_CANDIDATES = 64, MAX_NAMED = 10, SURVEY_TIMEOUT_MS = 250, SURVEY_STACK_BYTES = 256 << 10 };

/* A thread's, since a look at a dead network folder cannot be interrupted. It is abandoned with the thread. */
struct survey {
    char home[PATH_MAX];
    size_t count;
    char *paths[MAX_CANDIDATES]; /* each becomes its real path, or NULL if there is nothing */
    bool is_socket[MAX_CANDIDATES];
    int done;
};

/* The command chose the path, and an automounter would take a name in it for a host's, and ask the network. */
static bool exists_without_mounting(char *path, const char *home)
{
    bool is_in_home = path_within(path, home);
    for (char *end = path + (is_in_home ? strlen(home) : 0); *end;) {
        end += strcspn(end + 1, "/") + 1;
        char next = *end;
        *end = '\0';
        AUTO_CLOSE int fd = open_path_only(AT_FDCWD, path, 0);
        *end = next;
        if (fd < 0 || filesystem_kind(fd) == FILESYSTEM_AUTOMOUNT)
            return false;
    }
    return true;
}

static void *run_survey(void *argument)
{
    struct survey *survey = argument;
    for (size_t i = 0; i < survey->count; i++) {
        AUTO_FREE char *path = survey->paths[i];
        survey->paths[i] =
            path && path[0] == '/' && exists_without_mounting(path, survey->home) ? realpath(path, NULL) : NULL;
        struct stat status;
        survey->is_socket[i] = survey->paths[i] && stat(survey->paths[i], &status) == 0 && S_ISSOCK(status.st_mode);
    }
    wakeup_send(survey->done);
    return NULL;
}

static void survey_free(struct survey **survey)
{
    for (size_t i = 0; *survey && i < (*survey)->count; i++)
        free((*survey)->paths[i]);
    if (*survey)
        close_fd(&(*survey)->done);
    free(*survey);
}

/* NULL if the host did not answer in time. */
static struct survey *survey_host(const json_t *candidates)
{
    AUTO(survey_free) struct survey *survey = calloc(1, sizeof(*survey));
    pthread_t thread;
    if (!survey || (survey->done = wakeup_open()) < 0 || place_home(survey->home, NULL) < 0)
        return NULL;
    while (survey->count < MAX_CANDIDATES && survey->count < json_array_size(candidates)) {
        const char *target = json_member_text(json_array_get(candidates, survey->count), "target");
        survey->paths[survey->count++] = target ? json_text_decode(target) : NULL;
    }
    if (thread_start(&thread, SURVEY_STACK_BYTES, run_survey, survey, NULL) < 0)
        return NULL;
    if (wait_ready(survey->done, POLLIN, SURVEY_TIMEOUT_MS)) {
        pthread_join(thread, NULL);
        return take_pointer(&survey);
    }
    pthread_detach(thread);
    survey = NULL;
    return NULL;
}

static bool can_be_read_inside(const char *path, const json_t *shown, const cordon_policy *policy)
{
    char current[PATH_MAX];
    AUTO_RESOLUTION found = { 0 };
    if (!path)
        return false;
    if (!getcwd(current, sizeof(current)))
        return true;
    resolve_in(current, path, &found);
    if (system_layout_is_process_path(found.real) || (!found.cause && S_ISCHR(found.status.st_mode)))
        return false; /* a pipe, a socket or a terminal */
    for (size_t i = 0; i < json_array_size(shown); i++) {
        const char *text = json_string_value(json_array_get(shown, i));
        AUTO_FREE char *folder = text ? json_text_decode(text) : NULL;
        if (!folder || path_within(found.real, folder))
            return true;
    }
    return report_path_may_be_shared(found.real, current, policy);
}

static void drop_unchecked(json_t *result)
{
    json_t *denials = json_object_get(result, "denials");
    for (size_t i = json_array_size(denials); i-- > 0;) {
        const char *rule = json_member_text(json_array_get(denials, i), "rule");
        if (rule && text_ends_with(rule, RULE_UNCHECKED))
            json_array_remove(denials, i);
    }
}

static void add_existing(json_t *result, const json_t *candidates, const struct survey *survey)
{
    struct remedy remedy;
    for (size_t i = 0, named = 0; i < survey->count && named < MAX_NAMED; i++) {
        json_t *denial = json_array_get(candidates, i);
        if (!survey->paths[i])
            continue;
        const char *stated = json_member_text(denial, "remedy");
        const char *to_read = survey->is_socket[i] && stated ? text_after(stated, "--read ") : NULL;
        if (to_read)
            json_object_set_new(denial, "remedy", json_sprintf("--socket %s", to_read));
        /* A link may lead into a store. */
        if (remedy_for_credentials(survey->home, survey->paths[i], &remedy)) {
            json_object_set_new(denial, "rule", json_text(remedy.rule));
            json_object_set_new(denial, "remedy", json_text(remedy.text));
        }
        json_array_append(json_object_get(result, "denials"), denial);
        named++;
    }
}

void hidden_paths_check(json_t *result, const cordon_policy *policy, const char *const reports[2])
{
    char errors[DESCRIPTOR_PATH_SIZE];
    AUTO_JSON json_t *hidden = json_incref(json_object_get(result, RESULT_HIDDEN_PATHS));
    const json_t *shown = json_object_get(hidden, "shown");
    json_object_del(result, RESULT_HIDDEN_PATHS);
    if (!hidden || can_be_read_inside(descriptor_path(STDERR_FILENO, errors), shown, policy) ||
        can_be_read_inside(reports[0], shown, policy) || can_be_read_inside(reports[1], shown, policy))
        return;
    AUTO(survey_free) struct survey *survey = survey_host(json_object_get(hidden, "candidates"));
    if (!survey)
        return;
    drop_unchecked(result);
    add_existing(result, json_object_get(hidden, "candidates"), survey);
}
