#include "plan/ssh/config_line.h"

#include "base/scope.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define BLANKS " \t\r"

/* To leave a ProxyCommand out would dial the host directly, or let a later ProxyJump apply. The shell keeps its
 * output open while it prints, since ssh ends a proxy that has closed that. */
#define FAILING_PROXY                                                                                                  \
    "proxycommand sh -c 'echo cordon: the ProxyCommand for this host stays outside the sandbox: use ProxyJump, or "    \
    "dial "                                                                                                            \
    "directly with ssh -o ProxyCommand=none >&2'"

/* Each list is of words between spaces. None that is copied names a program, a socket or a variable, or forwards
 * anything. */
static const struct {
    enum ssh_keyword_kind kind;
    const char *words;
} kinds[] = {
    { SSH_KEYWORD_BLOCK, " host match " },
    { SSH_KEYWORD_INCLUDE, " include " },
    { SSH_KEYWORD_KEY, " identityfile certificatefile " },
    { SSH_KEYWORD_KNOWN_HOSTS, " userknownhostsfile " },
    { SSH_KEYWORD_GLOBAL_HOSTS, " globalknownhostsfile " },
    { SSH_KEYWORD_REVOKED_KEYS, " revokedhostkeys " },
    { SSH_KEYWORD_HOSTS_COMMAND, " knownhostscommand " },
    { SSH_KEYWORD_PLAIN,
      " hostname user port proxyjump hostkeyalias tag addressfamily batchmode canonicaldomains "
      "canonicalizefallbacklocal canonicalizehostname canonicalizemaxdots canonicalizepermittedcnames "
      "casignaturealgorithms checkhostip ciphers compression connectionattempts connecttimeout fingerprinthash "
      "hashknownhosts hostkeyalgorithms identitiesonly ipqos kbdinteractiveauthentication kexalgorithms loglevel macs "
      "nohostauthenticationforlocalhost passwordauthentication preferredauthentications pubkeyacceptedalgorithms "
      "pubkeyacceptedkeytypes pubkeyauthentication rekeylimit requesttty requiredrsasize serveralivecountmax "
      "serveraliveinterval stricthostkeychecking tcpkeepalive updatehostkeys visualhostkey " },
};

static bool is_listed(const char *list, const char *word, size_t length)
{
    char spaced[48];
    return !memchr(word, ' ', length) && text_print(spaced, sizeof(spaced), " %.*s ", (int)length, word) &&
           strcasestr(list, spaced);
}

/* Returns what follows it, or NULL if a quote is left open. */
static const char *take_argument(const char *at, struct strings *words)
{
    AUTO(buffer_free) struct buffer word = { 0 };
    char quote = '\0';
    for (; *at && (quote || !strchr(BLANKS, *at)); at++) {
        if (*at == '\\' && at[1] && strchr(quote ? "\\\"'" : "\\\"' ", at[1]))
            buffer_add(&word, ++at, 1);
        else if (*at == quote)
            quote = '\0';
        else if (!quote && strchr("\"'", *at))
            quote = *at;
        else
            buffer_add(&word, at, 1);
    }
    strings_add(words, word.data ? word.data : "");
    return quote || word.failed ? NULL : at;
}

static bool take_arguments(const char *at, struct strings *words)
{
    at += strspn(at, BLANKS);
    at += *at == '=';
    while (at && *(at += strspn(at, BLANKS)) && *at != '#')
        at = take_argument(at, words);
    return at && words->count > 1 && !words->failed;
}

/* Above all not "exec", which runs a command. */
static bool has_plain_criteria(const struct strings *words)
{
    for (size_t i = 1; i < words->count; i++) {
        const char *criterion = words->items[i] + (words->items[i][0] == '!');
        size_t length = strcspn(criterion, "=");
        if (is_listed(" host originalhost user localuser tagged ", criterion, length))
            i += !criterion[length];
        else if (!is_listed(" all canonical final ", criterion, strlen(criterion)))
            return false;
    }
    return true;
}

/* The HOST of "ssh -W %h:%p HOST", which is ProxyJump's older spelling; or NULL. */
static const char *jump_host_of(const struct strings *command)
{
    const char *host = NULL;
    bool forwards = false;
    for (size_t i = 2; i < command->count; i++) {
        const char *word = command->items[i];
        if (text_equal(word, "-W") && i + 1 < command->count &&
            is_listed(" %h:%p [%h]:%p ", command->items[i + 1], strlen(command->items[i + 1]))) {
            forwards = true;
            i++;
        } else if (!host && isalnum((unsigned char)word[0]) && !strpbrk(word, BLANKS "$`;&|<>%:,")) {
            host = word;
        } else if (!text_equal(word, "-q")) {
            return NULL;
        }
    }
    return forwards && is_listed(" ssh /usr/bin/ssh ", command->items[1], strlen(command->items[1])) ? host : NULL;
}

static void replace_proxy_command(const char *arguments, struct strings *words)
{
    AUTO(strings_free) struct strings command = { 0 };
    strings_add(&command, "proxycommand");
    bool is_parsed = take_arguments(arguments, &command);
    const char *jump_host = is_parsed ? jump_host_of(&command) : NULL;
    if (jump_host) {
        strings_add(words, "proxyjump");
        strings_add(words, jump_host);
    } else if (is_parsed && command.count == 2 && strcasecmp(command.items[1], "none") == 0) {
        take_arguments("proxycommand none", words);
    } else {
        take_arguments(FAILING_PROXY, words);
    }
}

enum ssh_keyword_kind ssh_config_line_parse(const char *line, struct strings *words)
{
    line += strspn(line, BLANKS);
    size_t length = strcspn(line, BLANKS "=");
    if (is_listed(" proxycommand ", line, length)) {
        replace_proxy_command(line + length, words);
        return SSH_KEYWORD_PLAIN;
    }
    enum ssh_keyword_kind kind = SSH_KEYWORD_WITHHELD;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (is_listed(kinds[i].words, line, length))
            kind = kinds[i].kind;
    if (kind == SSH_KEYWORD_WITHHELD)
        return kind;
    char *keyword = strndup(line, length);
    for (char *at = keyword; at && *at; at++)
        *at = (char)tolower(*at);
    strings_adopt(words, keyword);
    if (take_arguments(line + length, words) && (!text_equal(words->items[0], "match") || has_plain_criteria(words)))
        return kind;
    return kind == SSH_KEYWORD_BLOCK ? SSH_KEYWORD_WITHHELD_BLOCK : SSH_KEYWORD_WITHHELD;
}

static void add_word(struct buffer *config, const char *word)
{
    if (word[0] && !strchr("#=", word[0]) && !strpbrk(word, BLANKS "\\\"'")) {
        buffer_add_text(config, word);
        return;
    }
    buffer_add_text(config, "\"");
    for (; *word; word++)
        buffer_add_format(config, "%s%c", strchr("\\\"", *word) ? "\\" : "", *word);
    buffer_add_text(config, "\"");
}

void ssh_config_line_add(struct buffer *config, const struct strings *words)
{
    for (size_t i = 0; i < words->count; i++) {
        add_word(config, words->items[i]);
        buffer_add_text(config, i + 1 < words->count ? " " : "\n");
    }
    config->failed |= words->failed;
}
