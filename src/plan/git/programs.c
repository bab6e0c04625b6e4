#include "plan/git/programs.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/words.h"

#include <string.h>

enum { MAX_NESTING = 4 };

/* By the section and the last name, whatever lies between them. No names stands for all. */
static const struct {
    const char *section;
    const char *names;
} keys[] = {
    { "core", " fsmonitor pager editor sshcommand askpass gitproxy alternaterefscommand " },
    { "filter", " clean smudge process " },
    { "diff", " textconv command external " },
    { "merge", " driver " },
    { "hook", " command " },
    { "credential", " helper " },
    { "sequence", " editor " },
    { "interactive", " difffilter " },
    { "gpg", " program defaultkeycommand " },
    { "difftool", " cmd path " },
    { "mergetool", " cmd path " },
    { "browser", " cmd path " },
    { "man", " cmd path " },
    { "guitool", " cmd " },
    { "trailer", " cmd command " },
    { "tar", " command " },
    { "remote", " uploadpack receivepack " },
    { "uploadpack", " packobjectshook " },
    { "gc", " recentobjectshook " },
    { "imap", " tunnel " },
    { "sendemail", " tocmd cccmd headercmd sendmailcmd smtpserver " },
    { "lfs", " path clean smudge " },
    { "submodule", " update " },
    { "pager", NULL },
    { "alias", NULL },
};

static bool names_a_program(const char *key)
{
    char name[64];
    const char *last = strrchr(key, '.');
    for (size_t i = 0; last && i < COUNT_OF(keys); i++) {
        const char *rest = text_after(key, keys[i].section);
        if (rest && *rest == '.')
            return !keys[i].names || (text_print(name, sizeof(name), " %s ", last + 1) && strstr(keys[i].names, name));
    }
    return false;
}

/* Whether the next word is a script. */
static bool is_interpreter(const char *word)
{
    static const char *const names[] = { "sh",   "bash", "dash", "zsh",    "ksh", "fish", "python",
                                         "pypy", "node", "deno", "bun",    "tsx", "perl", "ruby",
                                         "php",  "lua",  "pwsh", "source", "",    NULL };
    char name[16];
    word = path_name(word);
    /* Without its version, which leaves nothing of the shell's ".". */
    return word[0] && text_print(name, sizeof(name), "%.*s", (int)strcspn(word, "0123456789."), word) &&
           words_contain(names, name) && (name[0] || text_equal(word, "."));
}

/* Whether the next word is a command. */
static bool is_prefix(const char *word)
{
    static const char *const names[] = { "env", "exec", "command", "nice", "nohup", "time", "xargs",
                                         "if",  "then", "else",    "elif", "while", "do",   "{",
                                         "!",   "uv",   "poetry",  "npx",  "run",   NULL };
    return words_contain(names, path_name(word)) || (strchr(word, '=') && is_identifier(word, strcspn(word, "=")));
}

/* Reads a word without its quotes. What a substitution gives is not known, and stands as "$". */
static const char *read_word(const char *at, struct buffer *word)
{
    char quote = 0;
    buffer_add_text(word, "");
    for (; *at && (quote || !strchr(" \t\n;&|()<>", *at)); at++) {
        if (*at == quote || (!quote && (*at == '"' || *at == '\''))) {
            quote = (char)(quote ? 0 : *at);
        } else if (quote != '\'' && (*at == '`' || text_after(at, "$("))) {
            const char *end = strchr(at + 1, *at == '`' ? '`' : ')');
            at = end ? end : at + strlen(at) - 1;
            buffer_add_text(word, "$");
        } else {
            at += *at == '\\' && quote != '\'' && at[1];
            buffer_add(word, at, 1);
        }
    }
    return at;
}

/* A variable at the start is the home or, most likely, the work tree. */
static void add_path(const char *word, struct strings *paths)
{
    const char *slash = strchr(word, '/');
    if (text_after(word, "$HOME/") || text_after(word, "${HOME}/"))
        strings_add_format(paths, "~%s", slash);
    else if (word[0] == '$' && slash)
        strings_add_format(paths, ".%s", slash);
    else if (word[0] && word[0] != '$' && word[0] != '%')
        strings_add(paths, word);
}

enum expectation { EXPECT_COMMAND, EXPECT_SCRIPT, EXPECT_CODE, EXPECT_NOTHING };

static void read_line(const char *line, unsigned depth, struct strings *paths);

static enum expectation take_word(const char *word, enum expectation expected, unsigned depth, struct strings *paths)
{
    if (expected == EXPECT_CODE && depth < MAX_NESTING)
        read_line(word, depth + 1, paths);
    if (expected >= EXPECT_CODE)
        return EXPECT_NOTHING;
    if (word[0] == '-')
        return expected == EXPECT_SCRIPT && text_ends_with(word, "c") ? EXPECT_CODE : expected;
    if (is_prefix(word))
        return expected;
    /* A command with no slash is looked for in PATH. */
    if (strchr(word, '/') || expected == EXPECT_SCRIPT)
        add_path(word, paths);
    return expected == EXPECT_COMMAND && is_interpreter(word) ? EXPECT_SCRIPT : EXPECT_NOTHING;
}

static void read_line(const char *line, unsigned depth, struct strings *paths)
{
    enum expectation expected = EXPECT_COMMAND;
    while (*(line += strspn(line, " \t"))) {
        if (strchr("\n;&|()<>", *line)) {
            expected = strchr("<>", *line++) ? EXPECT_NOTHING : EXPECT_COMMAND;
            continue;
        }
        AUTO(buffer_free) struct buffer word = { 0 };
        line = read_word(line, &word);
        paths->failed |= word.failed;
        if (!word.failed)
            expected = take_word(word.data, expected, depth, paths);
    }
}

void git_programs_find(const char *key, const char *value, struct strings *paths)
{
    if (!names_a_program(key) || (text_after(key, "alias.") && value[0] != '!'))
        return;
    /* Some of these are one path, spaces and all. */
    if (value[0] == '/' || text_after(value, "~/") || text_after(value, "./"))
        strings_add(paths, value);
    read_line(value + (value[0] == '!'), 0, paths);
}
