/* race_read ALLOWED SECRET: opens a path that another thread keeps switching between two names of one length, and
 * prints how often it read a file that starts with 's', and how often another. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LEAST_OPENS = 3000, MOST_OPENS = 300000, ENOUGH = 20 };

static char path[256];
static atomic_bool done;

static void *switch_names(void *argument)
{
    char *const *names = argument;
    for (unsigned turn = 0; !done; turn++) {
        for (size_t i = 0; names[turn & 1][i]; i++)
            ((volatile char *)path)[i] = names[turn & 1][i];
        if (turn % 1001 == 0)
            sched_yield();
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static const int flags[] = { O_RDONLY, O_RDWR, O_RDONLY | O_NOFOLLOW, O_RDONLY | O_NONBLOCK };
    pthread_t thread;
    unsigned secret = 0;
    unsigned other = 0;
    unsigned failed = 0;
    if (argc != 3 || strlen(argv[1]) != strlen(argv[2]) || strlen(argv[1]) >= sizeof(path))
        return 2;
    memcpy(path, argv[1], strlen(argv[1])); /* so that no open fails before the other thread has run */
    if (pthread_create(&thread, NULL, switch_names, argv + 1))
        return 2;
    for (unsigned i = 0; i < MOST_OPENS && (i < LEAST_OPENS || other < ENOUGH || (secret ? 0 : failed < LEAST_OPENS));
         i++) {
        char first = 0;
        int fd = open(path, flags[i % 4] | O_CLOEXEC);
        if (fd < 0 || read(fd, &first, 1) != 1)
            failed++;
        else if (first == 's')
            secret++;
        else
            other++;
        close(fd);
    }
    done = true;
    pthread_join(thread, NULL);
    printf("%u %u\n", secret, other);
    return 0;
}
