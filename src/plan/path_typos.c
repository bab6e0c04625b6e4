#include "plan/path_typos.h"

#include "base/path.h"
#include "base/pattern.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "policy/policy.h"
#include "policy/profile.h"

#include <fnmatch.h>
#include <string.h>

#define COMMENT "it holds a comment: start one with a space and '#'"
#define SEVERAL "it reads as several paths: give each path as a value of its own, as in [a, b]"
#define QUOTES "it holds a typographic quote: use plain ones"
#define STRAY_QUOTE "a quote or bracket is part of it: remove that"
#define INVISIBLE "it holds a no-break or invisible space: remove that"
#define VARIABLES "variables are not expanded: write the path, or start it with ~/"
#define BRACES "patterns have no braces: give each as a value of its own"
#define NEGATION "patterns take no '!': write one that leaves the exception out"

enum { MAX_WORDS = 32, MAX_SIBLINGS = 4096 };

/* Patterns for the part of a path that is missing. The first that matches gives the cause. */
static const struct {
    const char *pattern, *cause;
} typos[] = {
    { "//*", COMMENT },
    { "*[ \t]//*", COMMENT },
    { "*// *", COMMENT },
    { "*/\\* *", COMMENT },
    { "/\\*[!*/]*\\*/*", COMMENT },
    { "*[!#]#*", COMMENT },
    { "*{*,*}*", BRACES },
    { "!*", NEGATION },
    { "*$[A-Z{(]*", VARIABLES },
    { "*%[A-Z]*[A-Z]%*", VARIABLES },
    { "*{{*", VARIABLES },
    { "*\\\\*", "folders are parted by '/', not by a backslash" },
    { "*[,;|]*", SEVERAL },
    { "*\uff0c*", SEVERAL },
    { "*\u3001*", SEVERAL },
    { "*\n?*", SEVERAL },
    { "-* -*", "a space must follow each '-' of a list" },
    { "* - *", "the entries of a list must be indented alike" },
    { "*\u201c*", QUOTES },
    { "*\u201d*", QUOTES },
    { "\u2018*", QUOTES },
    { "*[\"`]*", STRAY_QUOTE },
    { "'*", STRAY_QUOTE },
    { "*'", STRAY_QUOTE },
    { "*\u00a0*", INVISIBLE },
    { "*\u200b*", INVISIBLE },
    { "*\u200e*", INVISIBLE },
    { "*\u202f*", INVISIBLE },
    { "*\u3000*", INVISIBLE },
    { "*\ufeff*", INVISIBLE },
    { "*[ \t\r\n]", "it ends with a space or a line break: remove that" },
    { "[ \t]*", "it starts with a space: remove that" },
};

/* Sets `folder` to the last on the way that exists, whose own name may hold anything, and returns the text after it. */
static const char *missing_part(const char *base, const char *path, char folder[PATH_MAX])
{
    const char *rest = path;
    char text[PATH_MAX];
    char next[PATH_MAX];
    struct stat status;
    text_print(folder, PATH_MAX, "%s", path[0] == '/' ? "/" : base);
    for (const char *at = path; *(at += strspn(at, "/"));) {
        at += strcspn(at, "/");
        if (!text_print(text, sizeof(text), "%.*s", (int)(at - path), path) || !path_join(next, base, text) ||
            lstat(next, &status) < 0)
            break;
        memcpy(folder, next, strlen(next) + 1);
        rest = at + strspn(at, "/");
    }
    return rest;
}

static bool exists(const char *folder, const char *name, size_t length)
{
    char text[PATH_MAX];
    char path[PATH_MAX];
    return text_print(text, sizeof(text), "%.*s", (int)length, name) && text[strspn(text, "./")] &&
           path_join(path, folder, text) && access(path, F_OK) == 0;
}

/* A space is common in a name. It is a typo where a comma or dash was left out, and so one of the words exists. */
static bool has_word_that_exists(const char *base, const char *path, const char *missing)
{
    static const char separators[] = " \t:";
    if (!strpbrk(missing, separators))
        return false;
    const char *word = path;
    const char *end = missing;
    for (size_t i = 0; *word && i < MAX_WORDS; i++) {
        end += strcspn(end, separators);
        if (exists(base, word, (size_t)(end - word)))
            return true;
        word = end += strspn(end, separators);
    }
    return false;
}

static char *sibling_in_other_case(const char *folder, const char *missing)
{
    missing += strspn(missing, "/");
    size_t length = strcspn(missing, "/");
    AUTO_CLOSEDIR DIR *listing = opendir(folder);
    struct dirent *entry;
    for (size_t seen = 0; listing && seen < MAX_SIBLINGS && (entry = listing_next(listing)); seen++)
        if (strlen(entry->d_name) == length && strncasecmp(entry->d_name, missing, length) == 0)
            return strdup(entry->d_name);
    return NULL;
}

/* As in [Makefile, makefile], where the one that is missing is meant. */
static bool is_listed_in_other_case(const struct strings *paths, const char *path)
{
    for (size_t i = 0; i < paths->count; i++)
        if (strcasecmp(paths->items[i], path) == 0 && strcmp(paths->items[i], path) != 0)
            return true;
    return false;
}

/* Leaves only the cause in `error`. */
static int find_typo(const cordon_policy *policy, const char *base, const char *path, cordon_error *error)
{
    char folder[PATH_MAX];
    const char *missing = missing_part(base, path, folder);
    size_t length = strlen(missing);
    if (!length)
        return 0; /* a dangling link, whose text is not the user's writing */
    for (size_t i = 0; i < COUNT_OF(typos); i++)
        if (fnmatch(typos[i].pattern, missing, 0) == 0)
            return fail(error, CORDON_ERROR_INVALID, "%s", typos[i].cause);
    if (has_word_that_exists(base, path, missing))
        return fail(error, CORDON_ERROR_INVALID, SEVERAL);
    if (path[0] == '/' && exists(base, path + 1, strlen(path + 1)))
        return fail(error, CORDON_ERROR_INVALID, "'%s' is in the workspace: remove the leading '/'", path + 1);
    /* In a .gitignore that slash would mean the workspace. */
    size_t first = path[0] == '/' ? strcspn(path + 1, "/") : 0;
    if (missing == path && first && pattern_has_wildcard(path) && !text_after(path, "/**/") &&
        (!path[1 + first] || exists(base, path + 1, first)))
        return fail(error, CORDON_ERROR_INVALID, "a leading '/' means the host's root: write './' for the workspace");
    if (missing[0] == '-' && exists(folder, missing + 1, length - 1))
        return fail(error, CORDON_ERROR_INVALID, "a space must follow each '-' of a list");
    if (strchr(".]", missing[length - 1]) &&
        exists(folder, missing + (missing[0] == '['), length - 1 - (missing[0] == '[')))
        return fail(error, CORDON_ERROR_INVALID, "a full stop or bracket is part of it: remove that");
    if (is_listed_in_other_case(&policy->deny, path) || is_listed_in_other_case(&policy->protect, path))
        return 0;
    AUTO_FREE char *sibling = sibling_in_other_case(folder, missing);
    return sibling ? fail(error, CORDON_ERROR_INVALID, "there is '%s': letter case matters", sibling) : 0;
}

int path_typos_check(const cordon_policy *policy, const char *base, const char *key, const char *path,
                     const struct resolution *found, cordon_error *error)
{
    if ((found->cause != ENOENT && found->cause != ENOTDIR && found->cause != ENAMETOOLONG) ||
        find_typo(policy, base, path, error) == 0)
        return 0;
    error_prefix(error, "%s: there is no '%.200s'", key, path);
    if (policy_origin(policy, path))
        error_prefix(error, "%s", policy_origin(policy, path));
    return -CORDON_ERROR_INVALID;
}

static int check_list(const cordon_policy *policy, const char *base, const char *key, const struct strings *paths,
                      cordon_error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < paths->count; i++) {
        AUTO_RESOLUTION found;
        resolve_in(base, paths->items[i], &found);
        status = path_typos_check(policy, base, key, paths->items[i], &found, error);
    }
    return status;
}

int path_typos_check_profile(const struct profile *profile, cordon_error *error)
{
    char current[PATH_MAX];
    char base[PATH_MAX];
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(error);
    int status = policy ? profile_apply(profile, policy, error) : -CORDON_ERROR_SYSTEM;
    if (status < 0)
        return status;
    if (!getcwd(current, sizeof(current)) || !path_join(base, current, policy->workspace ? policy->workspace : ""))
        return fail_errno(error, "find the current directory");
    status = check_list(policy, base, "deny", &policy->deny, error);
    return status < 0 ? status : check_list(policy, base, "protect", &policy->protect, error);
}
