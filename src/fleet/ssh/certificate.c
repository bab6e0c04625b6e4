#include "fleet/ssh/certificate.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>

enum { MARGIN_SECONDS = 10 };

/* How many fields the public key has, by OpenSSH's PROTOCOL.certkeys and PROTOCOL.u2f. */
static int key_fields(const char *line)
{
    static const struct {
        const char *prefix;
        int fields;
    } kinds[] = { { "ssh-ed25519-cert-", 1 },    { "ssh-rsa-cert-", 2 },  { "ecdsa-sha2-", 2 },
                  { "sk-ssh-ed25519-cert-", 2 }, { "sk-ecdsa-sha2-", 3 }, { "ssh-dss-cert-", 4 } };
    const char *suffix = strstr(line, "-cert-v01@openssh.com ");
    for (size_t i = 0; suffix && suffix < strchr(line, ' ') && i < COUNT_OF(kinds); i++)
        if (text_after(line, kinds[i].prefix))
            return kinds[i].fields;
    return -1;
}

static void skip_strings(struct cursor *cursor, int count)
{
    while (count--)
        cursor_bytes(cursor, cursor_u32(cursor));
}

/* Reads one line. False if that is no certificate. */
static bool read_expiry(const char *line, uint64_t *expiry_s)
{
    int fields = key_fields(line);
    if (fields < 0)
        return false;
    const char *encoded = strchr(line, ' ') + 1;
    size_t length = strcspn(encoded, " \r\n");
    size_t size = 0;
    AUTO_FREE uint8_t *bytes = malloc(length + 1);
    if (!bytes ||
        sodium_base642bin(bytes, length, encoded, length, NULL, &size, NULL, sodium_base64_VARIANT_ORIGINAL) != 0)
        return false;
    struct cursor cursor = cursor_over(bytes, size);
    skip_strings(&cursor, 2 + fields); /* the type, a nonce and the key */
    cursor_bytes(&cursor, 8 + 4);      /* the serial number, and user or host */
    skip_strings(&cursor, 2);          /* its id and principals */
    cursor_u64(&cursor);               /* valid after */
    *expiry_s = cursor_u64(&cursor);
    return !cursor.failed;
}

bool certificate_is_fresh(const char *path)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    uint64_t expiry_s;
    return file_read(AT_FDCWD, path, CERTIFICATE_MAX_BYTES, &text) == 0 && text.size &&
           read_expiry(text.data, &expiry_s) && expiry_s > (uint64_t)clock_wall_ms() / 1000 + MARGIN_SECONDS;
}

int certificate_keep(const char *path, const struct buffer *printed, cordon_error *error)
{
    uint64_t expiry_s;
    const char *line = printed->size ? printed->data : "";
    if (text_after(line, "\xef\xbb\xbf"))
        line += 3;
    while (*(line += strspn(line, " \t\r\n")) && !read_expiry(line, &expiry_s))
        line += strcspn(line, "\n");
    if (!*line)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "its cert_command printed no OpenSSH certificate");
    if (expiry_s <= (uint64_t)clock_wall_ms() / 1000)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "its cert_command printed a certificate that has expired");
    AUTO_FREE char *kept = text_format("%.*s\n", (int)strcspn(line, "\r\n"), line);
    if (!kept || file_replace(AT_FDCWD, path, kept, strlen(kept), 0600) < 0)
        return fail_errno(error, "keep the certificate in '%s'", path);
    return 0;
}
