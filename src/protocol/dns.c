#include "protocol/dns.h"

#include <string.h>

enum {
    FLAG_REPLY = 0x8000,
    FLAGS_OPCODE = 0x7800,
    FLAG_AUTHORITATIVE = 0x0400,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
};
enum { TYPE_IPV4 = 1, TYPE_ANY = 255, CLASS_INTERNET = 1 };
enum { LABEL_MAX_BYTES = 63, POINTER_TO_QUESTION = 0xc00c, TIME_TO_LIVE_S = 60 };

/* A question comes first in its packet, so its name has nothing to be compressed against. */
static bool read_name(struct cursor *packet, char name[HOST_NAME_SIZE])
{
    char text[HOST_NAME_SIZE];
    size_t length = 0;
    bool ambiguous = false;
    for (uint8_t size; (size = cursor_u8(packet));) {
        const char *label = cursor_bytes(packet, size);
        if (!label || size > LABEL_MAX_BYTES || length + size >= sizeof(text))
            return false;
        ambiguous |= memchr(label, '.', size) != NULL;
        memcpy(text + length, label, size);
        length += size;
        text[length++] = '.';
    }
    if (ambiguous || !host_name_clean(text, length, name))
        name[0] = '\0';
    return true;
}

bool dns_read_query(struct cursor packet, struct dns_query *query)
{
    query->id = cursor_u16(&packet);
    uint16_t flags = cursor_u16(&packet);
    uint16_t questions = cursor_u16(&packet);
    cursor_bytes(&packet, 3 * sizeof(uint16_t)); /* the counts of records, which are ignored */
    struct cursor question = packet;
    if ((flags & (FLAG_REPLY | FLAGS_OPCODE)) || questions != 1 || !read_name(&packet, query->name))
        return false;
    uint16_t type = cursor_u16(&packet);
    uint16_t class = cursor_u16(&packet);
    if (packet.failed)
        return false;
    query->recursion_desired = flags & FLAG_RECURSION_DESIRED;
    query->wants_ipv4 = class == CLASS_INTERNET && (type == TYPE_IPV4 || type == TYPE_ANY);
    query->question_size = question.left - packet.left;
    memcpy(query->question, question.at, query->question_size);
    return true;
}

void dns_put_reply(struct buffer *packet, const struct dns_query *query, uint32_t address)
{
    bool answered = address && query->wants_ipv4;
    buffer_put_u16(packet, query->id);
    buffer_put_u16(packet, FLAG_REPLY | FLAG_AUTHORITATIVE | FLAG_RECURSION_AVAILABLE |
                               (query->recursion_desired ? FLAG_RECURSION_DESIRED : 0) |
                               (address ? DNS_NO_ERROR : DNS_NO_SUCH_NAME));
    buffer_put_u16(packet, 1);
    buffer_put_u16(packet, answered);
    buffer_put_u32(packet, 0); /* no authority or additional records */
    buffer_add(packet, query->question, query->question_size);
    if (!answered)
        return;
    buffer_put_u16(packet, POINTER_TO_QUESTION);
    buffer_put_u16(packet, TYPE_IPV4);
    buffer_put_u16(packet, CLASS_INTERNET);
    buffer_put_u32(packet, TIME_TO_LIVE_S);
    buffer_put_u16(packet, sizeof(address));
    buffer_put_u32(packet, address);
}
