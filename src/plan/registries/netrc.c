#include "plan/registries/netrc.h"

#include "plan/registries/hosts.h"
#include "plan/secret_text.h"

#include <string.h>

#define BLANKS " \t\r\n"

struct login {
    const char *machine, *user, *password;
};

/* A word may be in quotes, with backslashes for escapes. */
static char *next_word(char **text)
{
    char *at = *text + strspn(*text, BLANKS);
    char *word = at;
    char *out = at;
    bool quoted = *at == '"';
    if (!*at)
        return NULL;
    for (at += quoted; *at && (quoted ? *at != '"' : !strchr(BLANKS, *at)); at++)
        *out++ = *(at += quoted && *at == '\\' && at[1]);
    *text = at + (*at != '\0');
    *out = '\0';
    return word;
}

static char *next_keyword(char **text)
{
    while (*(*text += strspn(*text, BLANKS)) == '#')
        *text += strcspn(*text, "\n");
    return next_word(text);
}

/* A macro ends with an empty line. */
static void skip_macro(char **text)
{
    do
        *text += strcspn(*text, "\n");
    while (**text && *(*text += 1 + ((*text)[1] == '\r')) != '\n');
}

/* Go also takes a port and a path after the name. */
static bool is_for(struct reader *reader, const char *machine, const struct registry_host *host)
{
    struct registry_host named;
    if (!hosts_parse(reader_format(reader, "https://%s", machine), &named))
        return false;
    bool has_port = machine[strcspn(machine, ":/")] == ':';
    if (has_port && named.pattern.port != host->pattern.port)
        return false;
    return host->pattern.kind == HOST_NAME ? host_pattern_matches_name(&named.pattern, host->pattern.name)
                                           : host_pattern_matches_address(&named.pattern, &host->pattern.range.first);
}

static void pass_login(struct reader *reader, const struct login *login)
{
    const char *user = NULL;
    const char *password = NULL;
    for (size_t i = 0; login->machine && login->password && login->password[0] && i < reader->host_count; i++) {
        const struct registry_host *host = &reader->hosts[i];
        if (!is_for(reader, login->machine, host))
            continue;
        user = login->user;
        /* One that cannot be written as a word goes the way of a token. */
        if (user && (secret_text_is_suspect(user) || strpbrk(user, BLANKS "\"")))
            user = hosts_add_token(reader, host, user);
        password = hosts_add_token(reader, host, login->password);
    }
    if (password && !strpbrk(login->machine, BLANKS))
        buffer_add_format(reader->netrc, "machine %s%s%s password %s\n", login->machine,
                          user && user[0] ? " login " : "", user ? user : "", password);
}

void netrc_pass(struct reader *reader)
{
    struct settings_file file;
    struct login login = { 0 };
    const char *named = reader_variable("NETRC");
    if (!reader->allows || !reader_open(reader, named ? "" : reader->planner->host_home, named ? named : ".netrc",
                                        named ? PLACE_NAMED : PLACE_USUAL, &file))
        return;
    reader_hide(reader, &file);
    for (const char *word; (word = next_keyword(&file.text));) {
        if (text_equal(word, "machine") || text_equal(word, "default")) {
            pass_login(reader, &login);
            login = (struct login){ .machine = text_equal(word, "machine") ? next_word(&file.text) : NULL };
        } else if (text_equal(word, "login") || text_equal(word, "user")) {
            login.user = next_word(&file.text);
        } else if (text_equal(word, "password")) {
            login.password = next_word(&file.text);
        } else if (text_equal(word, "account")) {
            next_word(&file.text);
        } else if (text_equal(word, "macdef")) {
            skip_macro(&file.text);
        }
    }
    pass_login(reader, &login);
}
