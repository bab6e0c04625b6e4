/* ssh refuses an included config file that is neither root's nor the user's, and a user namespace shows root's files as
 * nobody's. So the sandbox gets copies of those that the system's config includes. */
#include "plan/show.h"
#include "plan/steps/steps.h"

#include <glob.h>
#include <string.h>

#define SSH_FOLDER "/etc/ssh"
#define BLANKS " \t\r="

enum { CONFIG_MAX_BYTES = 256 * 1024, MAX_INCLUDED_FILES = 64 };

/* Adds the files that one argument of Include names. */
static void add_matches(const char *argument, struct strings *files)
{
    char pattern[PATH_MAX];
    glob_t matches;
    if (!path_join(pattern, SSH_FOLDER, argument) || glob(pattern, 0, NULL, &matches) != 0)
        return;
    for (size_t i = 0; i < matches.gl_pathc && files->count < MAX_INCLUDED_FILES; i++)
        if (!strings_contain(files, matches.gl_pathv[i]))
            strings_add(files, matches.gl_pathv[i]);
    globfree(&matches);
}

/* Cuts the next word, which may be in quotes, off the line. */
static char *next_word(char **line)
{
    *line += strspn(*line, BLANKS);
    bool quoted = **line == '"';
    char *word = *line + quoted;
    char *end = word + strcspn(word, quoted ? "\"" : BLANKS);
    *line = end + (*end != '\0');
    *end = '\0';
    return word[0] && word[0] != '#' ? word : NULL;
}

static void add_included(char *config, struct strings *files)
{
    for (char *line; (line = strsep(&config, "\n"));) {
        char *word = next_word(&line);
        if (word && strcasecmp(word, "include") == 0)
            while ((word = next_word(&line)))
                add_matches(word, files);
    }
}

/* A copy must open nothing that was closed, and pass no check that the original would fail outside. */
static bool may_copy(const struct planner *planner, const struct resolution *found)
{
    mode_t mode = found->status.st_mode;
    const struct entry *holder = view_find(&planner->plan->view, found->real);
    return S_ISREG(mode) && found->status.st_uid == 0 && (mode & S_IROTH) && !(mode & (S_IWGRP | S_IWOTH)) &&
           planner_shows(planner, found->real) && !holder->writable;
}

int step_ssh_config(struct planner *planner, cordon_error *error)
{
    AUTO(strings_free) struct strings files = { 0 };
    AUTO(buffer_free) struct buffer top = { 0 };
    if (host_lookup_text(SSH_FOLDER "/ssh_config", CONFIG_MAX_BYTES, &top) == 0)
        add_included(top.data, &files);
    for (size_t i = 0; i < files.count; i++) {
        AUTO(buffer_free) struct buffer config = { 0 };
        AUTO_RESOLUTION found;
        if (!resolve(files.items[i], &found) || !may_copy(planner, &found) ||
            host_lookup_text(found.real, CONFIG_MAX_BYTES, &config) < 0)
            continue;
        show_generated(planner, found.real, config.data ? config.data : "");
        add_included(config.data, &files);
    }
    return files.failed ? fail_memory(error) : 0;
}
