#include "plan/git/include_condition.h"

#include <fnmatch.h>
#include <string.h>

/* Whether `pattern` holds for the repository only by the name that the caller's shell came in by. */
static bool matches_by_link(const struct planner *planner, const char *pattern, int flags)
{
    const char *entered = strings_value(&planner->plan->env, "PWD");
    char glob[PATH_MAX];
    char named[PATH_MAX];
    return entered && strcmp(planner->plan->cwd, planner->plan->workspace) == 0 &&
           text_equal(path_relative(planner->git_dir, planner->plan->workspace), ".git") &&
           path_join(named, entered, ".git") &&
           text_print(glob, sizeof(glob), "%s%s%s", pattern[0] == '/' ? "" : "*/", pattern,
                      text_ends_with(pattern, "/") ? "*" : "") &&
           fnmatch(glob, named, flags) == 0 && fnmatch(glob, planner->git_dir, flags) != 0;
}

static void add_literal(struct buffer *pattern, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        buffer_add_format(pattern, "%s%c", strchr("*?[\\", text[i]) ? "\\" : "", text[i]);
}

/* A pattern of places may start from the home, or from the file that states it. Either can be elsewhere inside. */
static void anchor_pattern(const struct planner *planner, const char *file_path, bool same_home, const char *kind,
                           const char *stated, struct buffer *pattern)
{
    AUTO_RESOLUTION file = { 0 };
    if (text_after(stated, "./") && file_path && resolve(file_path, &file)) {
        add_literal(pattern, file.real, (size_t)(path_name(file.real) - file.real));
        stated += strlen("./");
    } else if (text_after(stated, "~/") && !same_home) {
        buffer_add_text(pattern, planner->host_home);
        stated += strlen("~");
    }
    buffer_add(pattern, stated, strlen(stated) - strlen(".path"));
    /* An image or another host has no such link. */
    if (same_home || pattern->failed || !pattern->size || !text_after(kind, "gitdir") ||
        !matches_by_link(planner, pattern->data, text_after(kind, "gitdir/i") ? FNM_CASEFOLD : 0))
        return;
    buffer_truncate(pattern, 0);
    add_literal(pattern, planner->git_dir, strlen(planner->git_dir));
}

char *git_include_condition_rewrite(const struct planner *planner, const char *key, const char *file_path,
                                    bool same_home)
{
    const char *kind = text_after(key, "includeif.");
    const char *colon = kind ? strchr(kind, ':') : NULL;
    if (!colon || (!text_after(kind, "gitdir") && !text_after(kind, "worktree")))
        return strdup(key);
    AUTO(buffer_free) struct buffer pattern = { 0 };
    anchor_pattern(planner, file_path, same_home, kind, colon + 1, &pattern);
    return pattern.failed ? NULL
                          : text_format("%.*s%s.path", (int)(colon + 1 - key), key, pattern.size ? pattern.data : "");
}
