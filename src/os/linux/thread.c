#include "os/thread.h"

#include "base/scope.h"

#include <sched.h>
#include <signal.h>

struct entry {
    void *(*run)(void *);
    void *argument;
    cpu_set_t cpus;
};

/* `cpus` may be NULL. */
static int create(pthread_t *thread, size_t stack_bytes, const cpu_set_t *cpus, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    int cause = pthread_attr_setsigmask_np(&attributes, &all);
    if (!cause && cpus)
        cause = pthread_attr_setaffinity_np(&attributes, sizeof(*cpus), cpus);
    if (!cause)
        cause = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return cause;
}

int thread_start(pthread_t *thread, size_t stack_bytes, void *(*run)(void *), void *argument, cordon_error *error)
{
    errno = create(thread, stack_bytes, NULL, run, argument);
    return errno ? fail_errno(error, "start a thread") : 0;
}

/* What the thread starts must inherit the caller's CPUs, all of them. */
static void *enter_elsewhere(void *argument)
{
    struct entry entry = *(struct entry *)argument;
    free(argument);
    sched_setaffinity(0, sizeof(entry.cpus), &entry.cpus);
    return entry.run(entry.argument);
}

int thread_start_beside(pthread_t *thread, size_t stack_bytes, void *(*run)(void *), void *argument,
                        cordon_error *error)
{
    struct entry *entry = malloc(sizeof(*entry));
    int here = sched_getcpu();
    if (entry && here >= 0 && sched_getaffinity(0, sizeof(entry->cpus), &entry->cpus) == 0) {
        cpu_set_t others = entry->cpus;
        CPU_CLR((size_t)here, &others);
        entry->run = run;
        entry->argument = argument;
        if (CPU_COUNT(&others) > 0 && create(thread, stack_bytes, &others, enter_elsewhere, entry) == 0)
            return 0;
    }
    free(entry);
    return thread_start(thread, stack_bytes, run, argument, error);
}
