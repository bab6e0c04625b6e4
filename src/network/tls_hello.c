#include "network/tls_hello.h"

#include "base/scope.h"

#include <string.h>

enum { RECORD_FIRST_TYPE = 20, RECORD_HANDSHAKE = 22, RECORD_LAST_TYPE = 24 };
enum { TLS_MAJOR_VERSION = 3, TOLERATED_MAJOR_VERSION = 15 /* by the most lenient servers */ };
enum { CLIENT_HELLO = 1, VERSION_AND_RANDOM_BYTES = 2 + 32, EXTENSION_SERVER_NAME = 0, NAME_TYPE_HOST = 0 };

static struct cursor vector_u16(struct cursor *cursor)
{
    return cursor_slice(cursor, cursor_u16(cursor));
}

/* Some clients put an address here, though the standard forbids it. */
static bool copy_address(struct cursor text, char name[HOST_NAME_SIZE])
{
    struct address address;
    if (text.left >= ADDRESS_TEXT_SIZE || memchr(text.at, '\0', text.left))
        return false;
    memcpy(name, text.at, text.left);
    name[text.left] = '\0';
    return address_parse(name, &address);
}

static bool read_server_name(struct cursor extension, char name[HOST_NAME_SIZE])
{
    struct cursor list = vector_u16(&extension);
    uint8_t type = cursor_u8(&list);
    struct cursor text = vector_u16(&list);
    if (extension.failed || extension.left || list.failed || list.left || type != NAME_TYPE_HOST)
        return false;
    return host_name_clean((const char *)text.at, text.left, name) || copy_address(text, name);
}

static enum tls_hello read_body(struct cursor body, char name[HOST_NAME_SIZE])
{
    cursor_bytes(&body, VERSION_AND_RANDOM_BYTES);
    cursor_bytes(&body, cursor_u8(&body)); /* the session */
    vector_u16(&body);                     /* cipher suites */
    cursor_bytes(&body, cursor_u8(&body)); /* compression methods */
    if (!body.failed && !body.left)
        return TLS_HELLO_NO_NAME;
    struct cursor extensions = vector_u16(&body);
    if (body.failed || body.left)
        return TLS_HELLO_MALFORMED;
    enum tls_hello found = TLS_HELLO_NO_NAME;
    while (extensions.left) {
        uint16_t type = cursor_u16(&extensions);
        struct cursor extension = vector_u16(&extensions);
        if (extensions.failed)
            return TLS_HELLO_MALFORMED;
        if (type != EXTENSION_SERVER_NAME)
            continue;
        if (found == TLS_HELLO_NAMED || !read_server_name(extension, name))
            return TLS_HELLO_MALFORMED;
        found = TLS_HELLO_NAMED;
    }
    return found;
}

static enum tls_hello read_handshake(struct cursor handshake, char name[HOST_NAME_SIZE])
{
    uint32_t header = cursor_u32(&handshake);
    uint32_t size = header & 0xffffff;
    if (handshake.failed)
        return TLS_HELLO_INCOMPLETE;
    if (header >> 24 != CLIENT_HELLO || size > TLS_HELLO_MAX_BYTES)
        return TLS_HELLO_MALFORMED;
    return handshake.left < size ? TLS_HELLO_INCOMPLETE : read_body(cursor_slice(&handshake, size), name);
}

static enum tls_hello read_records(struct cursor bytes, char name[HOST_NAME_SIZE])
{
    AUTO(buffer_free) struct buffer handshake = { 0 };
    enum tls_hello found = TLS_HELLO_INCOMPLETE;
    while (found == TLS_HELLO_INCOMPLETE && bytes.left) {
        if (cursor_u8(&bytes) != RECORD_HANDSHAKE)
            return TLS_HELLO_MALFORMED;
        uint16_t version = cursor_u16(&bytes);
        if (!bytes.failed && version >> 8 != TLS_MAJOR_VERSION)
            return TLS_HELLO_MALFORMED;
        struct cursor record = vector_u16(&bytes);
        if (bytes.failed)
            break;
        buffer_add(&handshake, record.at, record.left);
        if (!record.left || handshake.failed)
            return TLS_HELLO_MALFORMED;
        found = read_handshake(cursor_over(handshake.data, handshake.size), name);
    }
    return found;
}

enum tls_hello tls_hello_read(struct cursor bytes, char name[HOST_NAME_SIZE])
{
    struct cursor start = bytes;
    uint8_t type = cursor_u8(&start);
    uint8_t major_version = cursor_u8(&start);
    /* Every type of record counts as TLS: servers skip some, so that a hello could otherwise hide behind one. */
    if (bytes.left && (type < RECORD_FIRST_TYPE || type > RECORD_LAST_TYPE ||
                       (type != RECORD_HANDSHAKE && major_version > TOLERATED_MAJOR_VERSION)))
        return TLS_HELLO_NOT_TLS;
    if (start.failed)
        return TLS_HELLO_INCOMPLETE;
    enum tls_hello found = read_records(bytes, name);
    return found == TLS_HELLO_INCOMPLETE && bytes.left >= TLS_HELLO_MAX_BYTES ? TLS_HELLO_MALFORMED : found;
}
