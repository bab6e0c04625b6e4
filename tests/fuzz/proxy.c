/* What the server's proxy reads.
 *
 *   0 | a Host
 *   1 | a method, a target, and names and values of headers, each with a NUL; what is written must be one request
 *   size of each piece | 1 for HEAD, 2 for a WebSocket | an answer, which must read the same in pieces as whole */
#include "fuzz.h"

#include "apps/server/proxy/http_fields.h"
#include "apps/server/proxy/inward.h"
#include "apps/server/proxy/outward.h"
#include "apps/server/proxy/target.h"

#include <string.h>
#include <strings.h>

static void read_host(struct cursor input)
{
    struct target target = { 0 };
    AUTO_FREE char *host = fuzz_text(input);
    if (target_from_host(host, &target))
        REQUIRE(target.port && target.domain[0] && strspn(target.sandbox_id, "0123456789abcdef") == TARGET_ID_DIGITS);
    else
        REQUIRE(!target.port && !target.sandbox_id[0]);
    if (target_from_headers(host, host, &target, NULL) < 0)
        REQUIRE(!target_is_proxied(&target));
}

static size_t count_lines(const char *head, const char *start)
{
    size_t count = 0;
    for (const char *line = head; (line = strchr(line, '\n')); line++)
        count += strncasecmp(line + 1, start, strlen(start)) == 0;
    return count;
}

static void write_request(struct cursor input)
{
    AUTO(buffer_free) struct buffer head = { 0 };
    struct inward_request request = { .method = cursor_string(&input) };
    cordon_error error;
    request.target = cursor_string(&input);
    while (input.left && !input.failed)
        strings_add(&request.fields, cursor_string(&input));
    int status = inward_write_head(&request, &head, &error);
    strings_free(&request.fields);
    if (status < 0) {
        fuzz_check_error(&error);
        return;
    }
    REQUIRE(strstr(head.data, "\r\n\r\n") == head.data + head.size - 4);
    for (size_t i = 1; i < head.size; i++)
        REQUIRE((head.data[i - 1] == '\r') == (head.data[i] == '\n'));
    REQUIRE(count_lines(head.data, "Host:") == 1 && count_lines(head.data, "Connection:") == 1);
    REQUIRE(count_lines(head.data, "Transfer-Encoding:") == request.is_chunked);
    REQUIRE(count_lines(head.data, "Content-Length:") + request.is_chunked <= 1);
    REQUIRE(count_lines(head.data, "Upgrade:") == request.wants_websocket);
    REQUIRE(count_lines(head.data, TRAFFIC_TOKEN_HEADER ":") == 0);
}

/* Feeds it as the proxy does, but for the bytes of a WebSocket, whose split is of no account. */
static void read_answer(struct cursor input, size_t piece, struct outward_answer *answer)
{
    unsigned request = cursor_u8(&input);
    *answer = (struct outward_answer){ .is_for_head = request == 1, .may_upgrade = request == 2 };
    outward_begin(answer);
    while (input.left && outward_is_open(answer)) {
        size_t size = piece < input.left ? piece : input.left;
        AUTO_FREE char *bytes = fuzz_exact_copy(cursor_bytes(&input, size), size);
        outward_feed(answer, bytes, size);
    }
    outward_finish(answer);
    REQUIRE(!outward_is_open(answer) && (answer->status || answer->fault));
    REQUIRE(!answer->status || answer->status >= 200 || (answer->status == 101 && answer->may_upgrade));
    for (size_t i = 0; i < answer->fields.count; i += 2) {
        const char *name = answer->fields.items[i];
        REQUIRE(http_fields_is_token(name) && !strpbrk(answer->fields.items[i + 1], "\r\n"));
        REQUIRE(!http_name_is_among(name, " content-length transfer-encoding connection upgrade "));
    }
    if (answer->status == 101)
        buffer_free(&answer->body);
    else if (answer->is_for_head || answer->status == 304)
        REQUIRE(answer->body.size == 0);
    else if (answer->has_length)
        REQUIRE(answer->is_complete ? answer->body.size == answer->length : answer->body.size < answer->length);
}

void fuzz_proxy(struct cursor input)
{
    size_t piece = cursor_u8(&input);
    if (piece < 2) {
        (piece ? write_request : read_host)(input);
        return;
    }
    struct outward_answer whole;
    struct outward_answer pieces;
    read_answer(input, SIZE_MAX, &whole);
    read_answer(input, piece - 1, &pieces);
    REQUIRE(whole.status == pieces.status && whole.is_complete == pieces.is_complete);
    REQUIRE(!whole.is_complete || (fuzz_same(&whole.body, &pieces.body) && whole.fields.count == pieces.fields.count));
    outward_free(&whole);
    outward_free(&pieces);
}
