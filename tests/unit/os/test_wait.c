/* Waiting in a host program whose timer interrupts every system call. */
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/thread.h"
#include "os/wait.h"
#include "protocol/message.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <cmocka.h>

enum { TICK_US = 1000, MAX_TICKS = 30 * 1000, WAIT_MS = 200, STACK_BYTES = 1 << 20 };

static volatile sig_atomic_t ticks;

/* A wait that each tick starts afresh would never end. */
static void on_tick(int number)
{
    (void)number;
    if (++ticks > MAX_TICKS)
        abort();
}

static int start_ticking(void **state)
{
    (void)state;
    ticks = 0;
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_tick }, NULL);
    return setitimer(ITIMER_REAL, &(struct itimerval){ { 0, TICK_US }, { 0, TICK_US } }, NULL);
}

static int stop_ticking(void **state)
{
    (void)state;
    return setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
}

static void a_pause_is_not_cut_short(void **state)
{
    uint64_t start_ms = clock_now_ms();
    (void)state;
    wait_us((uint64_t)WAIT_MS * 1000);
    assert_true(clock_now_ms() - start_ms >= WAIT_MS);
    assert_true(ticks > 0);
}

static void a_silent_sandbox_times_out_and_not_early(void **state)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    struct message message;
    int ends[2];
    (void)state;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    uint64_t start_ms = clock_now_ms();
    assert_int_equal(message_receive(ends[0], &message, &storage, WAIT_MS, NULL), -CORDON_ERROR_TIMEOUT);
    assert_true(clock_now_ms() - start_ms >= WAIT_MS);
    close(ends[0]);
    close(ends[1]);
}

static void *drain_later(void *reader)
{
    char page[PIPE_BUF];
    wait_us((uint64_t)WAIT_MS * 1000);
    for (size_t left = (size_t)fcntl(*(int *)reader, F_GETPIPE_SZ); left > 0; left -= sizeof(page))
        if (read(*(int *)reader, page, sizeof(page)) != sizeof(page))
            abort();
    return NULL;
}

/* Returns the thread that will make room in the pipe. */
static pthread_t fill_pipe(int ends[2])
{
    static const char page[PIPE_BUF];
    pthread_t drainer;
    assert_int_equal(pipe2(ends, O_CLOEXEC | O_NONBLOCK), 0);
    while (write(ends[1], page, sizeof(page)) > 0)
        continue;
    assert_int_equal(thread_start(&drainer, STACK_BYTES, drain_later, &ends[0], NULL), 0);
    return drainer;
}

static void a_wait_without_a_timeout_lasts_until_its_event(void **state)
{
    int ends[2];
    pthread_t drainer = fill_pipe(ends);
    (void)state;
    assert_true(wait_ready(ends[1], POLLOUT, -1));
    pthread_join(drainer, NULL);
    assert_false(wait_ready(ends[0], POLLIN, 0));
    close(ends[0]);
    close(ends[1]);
}

/* The kernel turns a cgroup's new memory limit down in this way whenever a signal is pending. */
static void an_interrupted_write_to_a_control_file_is_made_again(void **state)
{
    char path[32];
    char heard[8] = "";
    int ends[2];
    pthread_t drainer = fill_pipe(ends);
    (void)state;
    text_print(path, sizeof(path), "/proc/self/fd/%d", ends[1]);
    int status = file_write_text(AT_FDCWD, path, "4096");
    pthread_join(drainer, NULL);
    assert_int_equal(status, 0);
    assert_int_equal(read(ends[0], heard, sizeof(heard) - 1), 4);
    assert_string_equal(heard, "4096");
    close(ends[0]);
    close(ends[1]);
}

#define TICKING(test) cmocka_unit_test_setup_teardown(test, start_ticking, stop_ticking)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TICKING(a_pause_is_not_cut_short),
        TICKING(a_wait_without_a_timeout_lasts_until_its_event),
        TICKING(an_interrupted_write_to_a_control_file_is_made_again),
        TICKING(a_silent_sandbox_times_out_and_not_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
