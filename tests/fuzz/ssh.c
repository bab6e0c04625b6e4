/* u8 0 | what a sandbox sends to the agent's socket; or u8 1 | a line of an ssh config; or u8 2 | a known_hosts. */
#include "fuzz.h"

#include "base/text.h"
#include "network/unix/agent_filter.h"
#include "os/file.h"
#include "plan/ssh/config_line.h"
#include "plan/ssh_keys.h"

#include <string.h>
#include <sys/socket.h>

enum { MAX_INPUT_BYTES = 4096, MAX_REQUESTS = 64 };

/* Looks at the bytes alone, without the filter's parser. */
static void check_requests(struct cursor passed)
{
    static const char bind[] = "\x1b\0\0\0\x18session-bind@openssh.com";
    while (passed.left) {
        struct cursor request = cursor_slice(&passed, cursor_u32(&passed));
        REQUIRE(!passed.failed && request.left);
        REQUIRE((request.at[0] == 11 && request.left == 1) || request.at[0] == 13 ||
                (request.left >= sizeof(bind) && memcmp(request.at, bind, sizeof(bind) - 1) == 0));
    }
}

/* Few enough bytes and replies that no socket fills. */
static size_t size_to_send(struct cursor input)
{
    struct cursor rest = cursor_over(input.at, input.left < MAX_INPUT_BYTES ? input.left : MAX_INPUT_BYTES);
    size_t size = rest.left;
    for (int i = 0; i < MAX_REQUESTS; i++)
        cursor_slice(&rest, cursor_u32(&rest));
    return rest.failed ? size : size - rest.left;
}

static void fuzz_agent(struct cursor input)
{
    AUTO(buffer_free) struct buffer replies = { 0 };
    AUTO(buffer_free) struct buffer passed = { 0 };
    int client[2];
    int agent[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, client) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, agent) == 0);
    for (int i = 0; i < MAX_REQUESTS; i++)
        buffer_add(&replies, "\0\0\0\1\6", 5);
    REQUIRE(write_all(agent[1], replies.data, replies.size) == 0);
    REQUIRE(write_all(client[0], input.at, size_to_send(input)) == 0 && shutdown(client[0], SHUT_WR) == 0);
    agent_filter_serve(client[1], agent[0]);
    REQUIRE(shutdown(agent[0], SHUT_WR) == 0 && read_all(agent[1], MAX_INPUT_BYTES, &passed) == 0);
    check_requests(cursor_over(passed.data, passed.size));
    for (int i = 0; i < 2; i++) {
        close(client[i]);
        close(agent[i]);
    }
}

static void fuzz_config_line(char *line)
{
    AUTO(strings_free) struct strings words = { 0 };
    AUTO(strings_free) struct strings again = { 0 };
    AUTO(buffer_free) struct buffer copy = { 0 };
    line[strcspn(line, "\n")] = '\0';
    enum ssh_keyword_kind kind = ssh_config_line_parse(line, &words);
    if (kind == SSH_KEYWORD_WITHHELD || kind == SSH_KEYWORD_WITHHELD_BLOCK || kind == SSH_KEYWORD_HOSTS_COMMAND)
        return;
    REQUIRE(!strstr(words.items[0], "command") || text_equal(words.items[1], "none") ||
            (words.count == 4 && text_after(words.items[3], "echo cordon:")));
    ssh_config_line_add(&copy, &words);
    buffer_truncate(&copy, copy.size - 1);
    REQUIRE(ssh_config_line_parse(copy.data, &again) == kind && again.count == words.count);
    for (size_t i = 0; i < words.count; i++)
        REQUIRE(text_equal(words.items[i], again.items[i]));
}

static void fuzz_known_hosts(char *text)
{
    AUTO(buffer_free) struct buffer once = { 0 };
    AUTO(buffer_free) struct buffer twice = { 0 };
    ssh_key_list_filter(text, &once);
    AUTO_FREE char *copy = fuzz_text(cursor_over(once.data, once.size));
    ssh_key_list_filter(copy, &twice);
    REQUIRE(fuzz_same(&once, &twice));
}

void fuzz_ssh(struct cursor input)
{
    uint8_t selector = cursor_u8(&input) % 3;
    AUTO_FREE char *text = fuzz_text(input);
    if (selector == 0)
        fuzz_agent(input);
    else
        (selector == 1 ? fuzz_config_line : fuzz_known_hosts)(text);
}
