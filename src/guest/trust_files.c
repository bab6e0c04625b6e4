#include "guest/trust_files.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "protocol/gate.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <string.h>

enum { SOURCE_MAX_BYTES = 4 << 20, JKS_VERSION = 2, JKS_TRUSTED_CERTIFICATE = 2, JKS_DIGEST_BYTES = 20 };

#define JKS_MAGIC 0xfeedfeed
#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"

struct trust {
    struct buffer pem, jks_entries;
    uint32_t count;
};

static void trust_free(struct trust *trust)
{
    buffer_free(&trust->pem);
    buffer_free(&trust->jks_entries);
}

/* The guest has only the C library. Returns the size. */
static size_t decode_base64(const char *text, size_t size, char *out)
{
    static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    static uint8_t places[UINT8_MAX + 1]; /* from 1 */
    for (uint8_t i = 0; !places['/']; i++)
        places[(uint8_t)alphabet[i]] = i + 1;
    size_t decoded = 0;
    for (unsigned bits = 0, held = 0; size--; text++) {
        if (!places[(uint8_t)*text])
            continue;
        bits = bits << 6 | (places[(uint8_t)*text] - 1U);
        if ((held += 6) >= 8)
            out[decoded++] = (char)(bits >> (held -= 8));
    }
    return decoded;
}

static void put_java_text(struct buffer *out, const char *text)
{
    buffer_put_u16(out, (uint16_t)strlen(text));
    buffer_add_text(out, text);
}

static void add_certificate(struct trust *trust, const char *digits, size_t size)
{
    struct buffer *entries = &trust->jks_entries;
    char alias[DECIMAL_SIZE];
    buffer_add_text(&trust->pem, PEM_BEGIN);
    buffer_add(&trust->pem, digits, size);
    buffer_add_text(&trust->pem, PEM_END "\n");
    buffer_put_u32(entries, JKS_TRUSTED_CERTIFICATE);
    put_java_text(entries, text_decimal(trust->count++, alias));
    buffer_put_u64(entries, 0); /* when it was added */
    put_java_text(entries, "X.509");
    char *room = buffer_reserve(entries, sizeof(uint32_t) + size);
    if (!room)
        return;
    uint32_t der_size = (uint32_t)decode_base64(digits, size, room + sizeof(uint32_t));
    memcpy(room, &(uint32_t){ htonl(der_size) }, sizeof(uint32_t));
    buffer_commit(entries, sizeof(uint32_t) + der_size);
}

/* Nothing but certificates is taken over: such a file may hold a private key too. */
static void add_certificates(struct trust *trust, const char *text)
{
    for (const char *end; text && (text = strstr(text, PEM_BEGIN)) && (end = strstr(text, PEM_END)); text = end) {
        text += strlen(PEM_BEGIN);
        if (end > text && !memchr(text, '-', (size_t)(end - text)))
            add_certificate(trust, text, (size_t)(end - text));
    }
}

static bool add_file(struct trust *trust, const char *path)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    if (file_read(AT_FDCWD, path, SOURCE_MAX_BYTES, &text) < 0)
        return false;
    add_certificates(trust, text.data);
    return true;
}

static void add_system_file(struct trust *trust)
{
    static const char *const usual[] = { "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                                         "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem" };
    for (size_t i = 0; i < COUNT_OF(usual) && !add_file(trust, usual[i]);)
        i++;
}

static int write_file(const char *path, const struct buffer *contents, cordon_error *error)
{
    if (contents->failed)
        return fail_memory(error);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    if (fd < 0 || write_all(fd, contents->data, contents->size) < 0)
        return fail_errno(error, "write '%s' in the sandbox", path);
    return 0;
}

/* Java checks the digest at its end only under a password, and a trust store is opened with none. */
static int write_java_store(const struct trust *trust, cordon_error *error)
{
    static const char no_digest[JKS_DIGEST_BYTES];
    AUTO(buffer_free) struct buffer store = { .failed = trust->jks_entries.failed };
    buffer_put_u32(&store, JKS_MAGIC);
    buffer_put_u32(&store, JKS_VERSION);
    buffer_put_u32(&store, trust->count);
    buffer_add(&store, trust->jks_entries.data, trust->jks_entries.size);
    buffer_add(&store, no_digest, sizeof(no_digest));
    return write_file(GATE_TRUST_FOR_JAVA, &store, error);
}

int trust_files_write(struct cursor *body, cordon_error *error)
{
    AUTO(strings_free) struct strings sources = { 0 };
    AUTO(trust_free) struct trust trust = { 0 };
    cursor_strings(body, &sources);
    add_certificates(&trust, cursor_string(body));
    for (size_t i = 0; i < sources.count; i++)
        add_file(&trust, sources.items[i]);
    int status = write_file(GATE_TRUST_ADDED, &trust.pem, error);
    if (status < 0)
        return status;
    add_system_file(&trust);
    return (status = write_file(GATE_TRUST_ALL, &trust.pem, error)) < 0 ? status : write_java_store(&trust, error);
}
