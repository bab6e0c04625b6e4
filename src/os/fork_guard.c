#include "os/fork_guard.h"

#include <pthread.h>
#include <time.h>

enum { FORK_WAIT_SECONDS = 5 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static unsigned threads_within, forks_waiting;
static _Thread_local unsigned depth;

/* The lock is held across the fork. */
static void before_fork(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += FORK_WAIT_SECONDS;
    pthread_mutex_lock(&lock);
    forks_waiting++;
    while (threads_within > (depth > 0) && pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    forks_waiting--;
}

static void in_parent(void)
{
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

static void in_child(void)
{
    threads_within = depth > 0;
    forks_waiting = 0;
    pthread_cond_init(&changed, NULL); /* its waiters have stayed behind */
    pthread_mutex_unlock(&lock);
}

static void register_handlers(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

void fork_guard_enter(void)
{
    static pthread_once_t registered = PTHREAD_ONCE_INIT;
    if (depth++)
        return;
    pthread_once(&registered, register_handlers);
    pthread_mutex_lock(&lock);
    while (forks_waiting)
        pthread_cond_wait(&changed, &lock);
    threads_within++;
    pthread_mutex_unlock(&lock);
}

void fork_guard_leave(void)
{
    if (--depth)
        return;
    pthread_mutex_lock(&lock);
    threads_within--;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}
