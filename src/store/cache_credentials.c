#include "store/cache_credentials.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "plan/secret_text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* In MessagePack, pip's format: two keys, and the value of a header that was not sent. */
#define PACKED_VARY "\xa4vary"
#define PACKED_SET_COOKIE "\xaaset-cookie"
#define PACKED_NIL '\xc0'

enum { FILE_MAX_BYTES = 64 << 20, PACKED_LENGTH_MAX_BYTES = 3 };

static int read_tail(int dir, const char *name, size_t tail_bytes, struct buffer *out)
{
    struct stat status;
    AUTO_CLOSE int file = openat(dir, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) < 0)
        return errno == ENOENT || errno == ELOOP ? 0 : -1;
    if (!S_ISREG(status.st_mode))
        return 0;
    if (tail_bytes && status.st_size > (off_t)tail_bytes && lseek(file, -(off_t)tail_bytes, SEEK_END) < 0)
        return -1;
    return read_all(file, FILE_MAX_BYTES, out);
}

/* Makes one lower-case text of JSON, Java's properties, MessagePack or a database. */
static void flatten(char *text, size_t size)
{
    char *end = text;
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte < ' ' || byte == '"')
            *end++ = ' ';
        else if (byte != '\\')
            *end++ = (char)(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
    }
    *end = '\0';
}

/* pip and uv keep the request's headers that an answer's Vary names. The name alone is there for any such answer. */
static bool has_authorization(const char *text)
{
    for (const char *at = text; (at = strstr(at, "authorization"));) {
        at += strlen("authorization");
        if (text_after(at, " :"))
            return true;
        for (size_t i = 0; i <= PACKED_LENGTH_MAX_BYTES && at[i]; i++)
            if (text_after(at + i, "basic ") || text_after(at + i, "bearer "))
                return true;
    }
    return false;
}

/* pip keeps all of an answer's headers too. */
static bool has_cookie(const char *text)
{
    const char *request = NULL;
    for (const char *at = text; (at = strstr(at, PACKED_VARY)); at++)
        request = at; /* the last; an earlier one is the answer's Vary */
    const char *sent = request ? strstr(request, "cookie") : NULL;
    return (sent && sent[strlen("cookie")] != PACKED_NIL) || strstr(text, PACKED_SET_COOKIE);
}

bool cache_file_holds_credential(int dir, const char *name, size_t tail_bytes)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    if (read_tail(dir, name, tail_bytes, &text) < 0)
        return true;
    if (!text.size)
        return false;
    flatten(text.data, text.size);
    return secret_text_has_url_credential(text.data) || has_authorization(text.data) || has_cookie(text.data);
}
