#include "guest/linux/domain.h"

#include "os/heap.h"
#include "os/linux/landlock.h"
#include "os/thread.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

/* A slot that is forked in a domain goes on using that stack. */
enum { STACK_BYTES = 1024 * 1024 };

struct domain {
    pthread_t thread;
    sem_t asked, done;
    long (*run)(void *argument); /* NULL ends the thread */
    void *argument;
    long result;
    int cause;
};

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) < 0)
        continue;
}

static void *serve(void *argument)
{
    struct domain *domain = argument;
    for (await(&domain->asked); domain->run; await(&domain->asked)) {
        domain->result = domain->run(domain->argument);
        domain->cause = errno;
        sem_post(&domain->done);
    }
    return NULL;
}

long domain_run(struct domain *domain, long (*run)(void *argument), void *argument)
{
    domain->run = run;
    domain->argument = argument;
    sem_post(&domain->asked);
    await(&domain->done);
    errno = domain->cause;
    return domain->result;
}

static long start_thread(void *domain)
{
    return thread_start(&((struct domain *)domain)->thread, STACK_BYTES, serve, domain, NULL);
}

static long enter(void *ruleset)
{
    return landlock_enter(*(int *)ruleset);
}

struct domain *domain_open(struct domain *parent, int ruleset)
{
    struct domain *domain = calloc(1, sizeof(*domain));
    if (!domain)
        return NULL;
    heap_share_between_threads();
    sem_init(&domain->asked, 0, 0);
    sem_init(&domain->done, 0, 0);
    if ((parent ? domain_run(parent, start_thread, domain) : start_thread(domain)) < 0) {
        free(domain);
        errno = EAGAIN;
        return NULL;
    }
    if (domain_run(domain, enter, &ruleset) == 0)
        return domain;
    int cause = errno;
    domain_close(domain);
    errno = cause;
    return NULL;
}

void domain_close(struct domain *domain)
{
    domain->run = NULL;
    sem_post(&domain->asked);
    pthread_join(domain->thread, NULL);
    free(domain);
}
