/* Both ends of the exchange with a helper. A forked child plays the helper. */
#include "base/progress.h"
#include "base/text.h"
#include "providers/common/helper_link.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>

enum { REQUEST_ECHO = HELPER_LINK_FIRST_OWN, REQUEST_FAIL, REQUEST_EXIT, LINE_SIZE = 32 };

static int serve(void)
{
    uint16_t type;
    for (json_t *request = helper_link_accept(&type); request; request = helper_link_next_request(&type)) {
        if (type == REQUEST_EXIT)
            return 1;
        progress_tell("working");
        if (type == REQUEST_ECHO)
            helper_link_answer(json_incref(request), NULL);
        else if (type == HELPER_LINK_EXPLAIN)
            helper_link_answer(helper_link_explanation("it ran out of memory", true), NULL);
        else
            helper_link_answer(NULL, &(cordon_error){ .code = CORDON_ERROR_REFUSED, .message = "not allowed" });
        json_decref(request);
    }
    return 0;
}

static struct helper_link start_helper(void)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        close(ends[0]);
        _exit(dup2(ends[1], HELPER_SOCKET_FD) < 0 ? 2 : serve());
    }
    close(ends[1]);
    return (struct helper_link){ "cordon-test", "container", ends[0], pid };
}

static void keep_line(void *kept, const char *line)
{
    text_print(kept, LINE_SIZE, "%s", line);
}

static void progress_comes_before_the_answer(void **state)
{
    char line[LINE_SIZE] = "";
    struct helper_link link = start_helper();
    AUTO_JSON json_t *request = json_pack("{si}", "number", 7);
    (void)state;
    progress_listen(keep_line, line);
    AUTO_JSON json_t *answer = helper_link_ask(&link, REQUEST_ECHO, request, NULL);
    progress_listen(NULL, NULL);
    assert_true(json_equal(answer, request));
    assert_string_equal(line, "working");
    assert_true(helper_link_close(&link));
}

static void a_failure_keeps_its_code_and_the_helper_outlasts_sigterm(void **state)
{
    cordon_error error;
    struct helper_link link = start_helper();
    AUTO_JSON json_t *request = json_object();
    (void)state;
    assert_null(helper_link_ask(&link, REQUEST_FAIL, request, &error));
    assert_int_equal(error.code, CORDON_ERROR_REFUSED);
    assert_string_equal(error.message, "not allowed");
    assert_int_equal(kill(link.pid, SIGTERM), 0);
    assert_true(helper_link_close(&link));
}

static void a_helper_that_ends_unasked_is_named(void **state)
{
    cordon_error error;
    struct helper_link link = start_helper();
    AUTO_JSON json_t *request = json_object();
    (void)state;
    assert_null(helper_link_ask(&link, REQUEST_EXIT, request, &error));
    assert_int_equal(error.code, CORDON_ERROR_GONE);
    assert_string_equal(error.message, "cordon-test, which relays to the container, has ended");
    assert_false(helper_link_close(&link));
}

static void only_a_lost_guest_is_explained(void **state)
{
    cordon_error late = { .code = CORDON_ERROR_TIMEOUT, .message = "too late" };
    cordon_error lost = { .code = CORDON_ERROR_GONE, .message = "gone" };
    struct helper_link link = start_helper();
    (void)state;
    assert_false(helper_link_explain(&link, &late));
    assert_string_equal(late.message, "too late");
    assert_true(helper_link_explain(&link, &lost));
    assert_int_equal(lost.code, CORDON_ERROR_GONE);
    assert_string_equal(lost.message, "it ran out of memory");
    assert_true(helper_link_close(&link));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(progress_comes_before_the_answer),
        cmocka_unit_test(a_failure_keeps_its_code_and_the_helper_outlasts_sigterm),
        cmocka_unit_test(a_helper_that_ends_unasked_is_named),
        cmocka_unit_test(only_a_lost_guest_is_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
