/* restless MODE
 * Keeps busy in a way that is hard to pause, and prints a rising count every few milliseconds. It gives up after two
 * minutes. With the mode "witness" it instead reports, once its stdin has ended, what a pause showed of itself. */
#include "base/scope.h"

#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>

enum { BEAT_MS = 10, MAX_BEATS = 12000 };

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void beat(void)
{
    static long last_ms;
    static long count;
    if (now_ms() - last_ms < BEAT_MS)
        return;
    last_ms = now_ms();
    if (dprintf(STDOUT_FILENO, "%ld\n", ++count) < 0 || count == MAX_BEATS)
        _exit(0);
}

static void plain(void)
{
    for (;; usleep(1000))
        beat();
}

/* The timer runs out only once the process has been stopped, and then continues it. */
static void timer(void)
{
    struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };
    timer_t id;
    if (timer_create(CLOCK_MONOTONIC, &event, &id) < 0)
        err(1, "timer_create");
    for (; timer_settime(id, 0, &(struct itimerspec){ .it_value.tv_nsec = 80000000 }, NULL) == 0; usleep(1000))
        beat();
}

static void runner(void)
{
    for (;; beat())
        if (fork() > 0)
            _exit(0);
}

static void *pass_on(void *unused)
{
    pthread_t next;
    beat();
    while (pthread_create(&next, NULL, pass_on, unused) != 0)
        usleep(1000);
    pthread_detach(next);
    return NULL;
}

static void threads(void)
{
    pass_on(NULL);
    pthread_exit(NULL);
}

static void vforks(void)
{
    for (;; wait(NULL)) {
        beat();
        if (vfork() == 0) { /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
            usleep(1000);   /* NOLINT(clang-analyzer-unix.Vfork) */
            _exit(0);
        }
    }
}

static void debugged(void)
{
    int status;
    pid_t child = fork();
    if (child == 0 && ptrace(PTRACE_TRACEME, 0, 0, 0) < 0)
        err(1, "ptrace");
    if (child == 0)
        plain();
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status))
        ptrace(PTRACE_CONT, child, 0, (long)WSTOPSIG(status));
}

static void undumpable(void)
{
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    plain();
}

static void undumpable_timer(void)
{
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    timer();
}

static volatile sig_atomic_t caught;

static void count_signal(int number)
{
    (void)number;
    caught++;
}

static void signals(void)
{
    (void)signal(SIGUSR1, count_signal);
    for (caught = 0; raise(SIGUSR1) == 0 && caught == 1; caught = 0)
        beat();
    errx(1, "a signal was lost");
}

static void witness(void)
{
    volatile int *woke = mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t children[2];
    char byte;
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        if ((children[i] = fork()) > 0)
            continue;
        if (i == 0 && raise(SIGSTOP) == 0)
            *woke = 1;
        sleep(120);
        _exit(0);
    }
    waitpid(children[0], NULL, WUNTRACED);
    (void)signal(SIGCONT, count_signal);
    dprintf(STDOUT_FILENO, "ready\n");
    while (read(STDIN_FILENO, &byte, 1) > 0)
        continue;
    dprintf(STDOUT_FILENO, "continued %d, children changed %d, stopped child woke %d\n", (int)caught,
            waitpid(-1, NULL, WNOHANG | WUNTRACED | WCONTINUED) > 0, *woke);
    for (size_t i = 0; i < COUNT_OF(children); i++)
        kill(children[i], SIGKILL);
}

static const struct {
    const char *name;
    void (*run)(void);
} modes[] = {
    { "plain", plain },     { "timer", timer },
    { "runner", runner },   { "threads", threads },
    { "vforks", vforks },   { "debugged", debugged },
    { "signals", signals }, { "undumpable", undumpable },
    { "witness", witness }, { "undumpable-timer", undumpable_timer },
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < COUNT_OF(modes); i++) {
        if (strcmp(argv[1], modes[i].name) == 0) {
            modes[i].run();
            return 0;
        }
    }
    errx(2, "usage: restless MODE");
}
