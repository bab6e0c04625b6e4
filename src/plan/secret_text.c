#include "plan/secret_text.h"

#include "base/scope.h"
#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

#define DIGITS "0123456789"
#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS
#define BLANKS " \t\n"
#define EMPTY_TREE_ID "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

enum { RANDOM_WORD_LENGTH = 20 };

static bool has_random_run(const char *at, const char *end)
{
    for (size_t length; at < end; at += length ? length : 1) {
        length = strspn(at, ALPHANUMERIC);
        if (length >= RANDOM_WORD_LENGTH && strcspn(at, DIGITS) < length && strspn(at, DIGITS) < length &&
            !text_after(at, EMPTY_TREE_ID))
            return true;
    }
    return false;
}

/* Paths are passed over: package stores name their folders by hashes. */
static bool has_random_word(const char *text)
{
    for (size_t length; *(text += strspn(text, BLANKS)); text += length) {
        length = strcspn(text, BLANKS);
        if ((!memchr(text, '/', length) || memmem(text, length, "://", 3)) && has_random_run(text, text + length))
            return true;
    }
    return false;
}

static bool has_url_user(const char *text, bool any_in_http)
{
    for (const char *at = text; (at = strstr(at, "://"));) {
        bool is_ssh = at - text >= 3 && strncmp(at - 3, "ssh", 3) == 0;
        at += strlen("://");
        const char *end = NULL;
        for (size_t i = 0, length = strcspn(at, "/" BLANKS); i < length; i++)
            if (at[i] == '@')
                end = at + i;
        if (end && ((any_in_http && !is_ssh) || memchr(at, ':', (size_t)(end - at)) || has_random_run(at, end)))
            return true;
    }
    return false;
}

/* `at` follows a name. What starts with '$' is fetched when the command runs, and is not in the text. */
static bool literal_follows(const char *at, bool is_flag)
{
    at += strspn(at, "\"'\\");
    if (!at[0] || !strchr(is_flag ? "=: " : "=:", at[0]))
        return false;
    at += 1 + strspn(at + 1, "\"'\\ ");
    return at[0] && !strchr("$`", at[0]);
}

static bool names_a_secret(const char *name, size_t length)
{
    static const char *const endings[] = { "token",  "secret", "password", "passwd",       "passphrase",
                                           "apikey", "_key",   "-key",     "_pass",        "-pass",
                                           "_pwd",   "_auth",  "cookie",   "authorization" };
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (length >= strlen(endings[i]) &&
            strncasecmp(name + length - strlen(endings[i]), endings[i], strlen(endings[i])) == 0)
            return true;
    return false;
}

static bool has_named_secret(const char *text)
{
    for (size_t length; *text; text += length ? length : 1) {
        length = strspn(text, ALPHANUMERIC "_-");
        if (names_a_secret(text, length) && literal_follows(text + length, text[0] == '-'))
            return true;
    }
    return false;
}

static bool names_a_secret_parameter(const char *name, size_t length)
{
    static const char *const names[] = { "key", "auth", "sig", "signature", "x-amz-signature", "x-goog-signature" };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (length == strlen(names[i]) && strncasecmp(name, names[i], length) == 0)
            return true;
    return names_a_secret(name, length);
}

static bool has_secret_query(const char *text)
{
    for (const char *at = text; (at = strstr(at, "://"));)
        while (*(at += strcspn(at, "?&" BLANKS)) == '?' || *at == '&') {
            size_t length = strspn(++at, ALPHANUMERIC "_-");
            if (at[length] == '=' && names_a_secret_parameter(at, length))
                return true;
        }
    return false;
}

/* The ways of programs that take a secret with no telling name. */
static bool has_secret_argument(const char *text)
{
    static const char *const patterns[] = { "*bearer [!$]*", "*curl* -u*:[!$/]*", "*curl* --user *:[!$/]*",
                                            "*sshpass* -p*", "*openssl* -k *",    "*PRIVATE KEY*" };
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], text, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

bool secret_text_has_url_password(const char *text)
{
    return has_url_user(text, false);
}

bool secret_text_has_url_credential(const char *text)
{
    return has_url_user(text, true) || has_secret_query(text);
}

bool secret_text_is_suspect(const char *text)
{
    return has_url_user(text, true) || has_named_secret(text) || has_secret_argument(text) || has_random_word(text);
}
