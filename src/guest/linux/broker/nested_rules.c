#include "guest/linux/broker/nested_rules.h"

#include "base/scope.h"
#include "base/text.h"
#include "guest/linux/calls/caller.h"
#include "guest/linux/domain.h"
#include "os/file.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <sys/resource.h>
#include <sys/syscall.h>

/* Each takes a thread, which counts as a process where RLIMIT_NPROC is the sandbox's limit. */
enum { MAX_LAYERS = 256, DROP_EVERY = 8 };

static struct layer {
    rlim_t mark;
    struct domain *domain;
    int ruleset;
    bool is_used;
} layers[MAX_LAYERS];
static size_t layer_count;

/* Marks count down, since a hard limit can only be lowered, and none is given twice. */
static rlim_t no_mark, last_mark;
static uint64_t marks_given;
static const struct notification *current_call;

static struct layer *find_layer(rlim_t mark)
{
    for (struct layer *layer = layers; layer < layers + layer_count; layer++)
        if (layer->mark == mark)
            return layer;
    return NULL;
}

/* *layer is NULL for a caller with no ruleset of its own. Returns 0 or an errno. */
static int layer_of(const struct notification *call, struct layer **layer)
{
    struct rlimit limit;
    *layer = NULL;
    if (!marks_given)
        return 0;
    if (prlimit(call->thread, RLIMIT_LOCKS, NULL, &limit) < 0 || !notify_is_waiting(call))
        return EACCES;
    return limit.rlim_max == no_mark || (*layer = find_layer(limit.rlim_max)) ? 0 : EACCES;
}

long nested_rules_run(const struct notification *call, long (*run)(void *argument), void *argument)
{
    struct layer *layer;
    int cause = layer_of(call, &layer);
    if (cause)
        return errno = cause, -1;
    return layer ? domain_run(layer->domain, run, argument) : run(argument);
}

void nested_rules_set_caller(const struct notification *call)
{
    current_call = call;
}

struct trial {
    int dir;
    char name[32];
    bool is_left;
};

/* Landlock has no call that only asks. A right to a folder holds for all in it, so one new file shows enough. */
static long try_file(void *argument)
{
    struct trial *trial = argument;
    AUTO_CLOSE int fd = openat(trial->dir, trial->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    trial->is_left = fd < 0 || ftruncate(fd, 0) < 0 || unlinkat(trial->dir, trial->name, 0) < 0;
    return trial->is_left ? -1 : 0;
}

int nested_rules_check(const struct target *target)
{
    struct layer *layer = NULL;
    struct trial trial = { .dir = target->dir };
    char token[13];
    int cause = current_call ? layer_of(current_call, &layer) : 0;
    if (!layer || (target->dir < 0 && !target->state.link_count))
        return cause;
    if (text_random(token, sizeof(token), NULL) < 0)
        return EIO;
    text_print(trial.name, sizeof(trial.name), ".cordon-%s", token);
    cause = domain_run(layer->domain, try_file, &trial) < 0 ? errno : 0;
    if (trial.is_left && cause != EEXIST)
        unlinkat(trial.dir, trial.name, 0);
    return cause;
}

static bool note_used_layers(void)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(AT_FDCWD, "/proc");
    for (struct dirent *entry; listing && (entry = listing_next(listing));) {
        struct rlimit limit;
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct layer *layer =
            pid > 0 && prlimit(pid, RLIMIT_LOCKS, NULL, &limit) == 0 ? find_layer(limit.rlim_max) : NULL;
        if (layer)
            layer->is_used = true;
    }
    return listing;
}

void nested_rules_drop_unused(void)
{
    for (size_t i = 0; i < layer_count; i++)
        layers[i].is_used = false;
    /* Twice, since a process that forks and ends can slip past one listing. */
    for (int round = 0; round < 2; round++)
        if (!layer_count || !note_used_layers())
            return;
    for (size_t i = layer_count; i-- > 0;) {
        if (layers[i].is_used)
            continue;
        domain_close(layers[i].domain);
        close(layers[i].ruleset);
        layers[i] = layers[--layer_count];
    }
}

static int choose_first_mark(void)
{
    struct rlimit own;
    if (getrlimit(RLIMIT_LOCKS, &own) < 0)
        return -1;
    no_mark = own.rlim_max;
    last_mark = no_mark < INT32_MAX ? no_mark : INT32_MAX;
    return 0;
}

/* Returns 0 or an errno. */
static int add_layer(const struct notification *call)
{
    struct layer *parent = NULL;
    if (layer_count == MAX_LAYERS || marks_given % DROP_EVERY == 0)
        nested_rules_drop_unused();
    AUTO_CLOSE int ruleset = caller_copy_fd(call, (int)call->args[0]);
    int cause = ruleset < 0 || (!marks_given && choose_first_mark() < 0) ? errno : layer_of(call, &parent);
    if (cause)
        return cause;
    /* Go has each of its threads enter the ruleset. Rules are only ever added, so the first time is the strictest. */
    if (parent && syscall(SYS_kcmp, getpid(), getpid(), KCMP_FILE, parent->ruleset, ruleset) == 0)
        return 0;
    if (layer_count == MAX_LAYERS || !last_mark)
        return ENOMEM;
    struct domain *domain = domain_open(parent ? parent->domain : NULL, ruleset);
    if (!domain)
        return errno;
    marks_given++;
    layers[layer_count++] = (struct layer){ --last_mark, domain, take_fd(&ruleset), true };
    const struct rlimit mark = { last_mark, last_mark };
    return !notify_is_waiting(call) || prlimit(call->thread, RLIMIT_LOCKS, &mark, NULL) < 0 ? errno : 0;
}

/* With no ruleset, the call only says what is to be logged. */
static void on_restrict(void *owner, const struct notification *call)
{
    int cause = (int)call->args[0] == -1 ? 0 : add_layer(call);
    (void)owner;
    if (cause)
        notify_return(call, cause);
    else
        notify_continue(call);
}

/* Programs that set every limit are told that it has worked, and lose nothing by that. */
static void on_set_limit(void *owner, const struct notification *call)
{
    struct rlimit old;
    bool has_pid = call->call == CALL_PRLIMIT;
    (void)owner;
    if (has_pid && ((uint32_t)call->args[1] != RLIMIT_LOCKS || !call->args[2])) {
        if ((pid_t)call->args[0])
            notify_pass(call);
        else
            notify_continue(call);
    } else if (has_pid && (pid_t)call->args[0]) {
        notify_return(call, EPERM);
    } else {
        bool failed = has_pid && call->args[3] &&
                      (prlimit(call->thread, RLIMIT_LOCKS, NULL, &old) < 0 ||
                       notify_write(call, call->args[3], &old, sizeof(old)) < 0);
        notify_return(call, failed ? errno : 0);
    }
}

int nested_rules_register(struct loop *loop, cordon_error *error)
{
    int status = notify_register(loop, CALL_LANDLOCK_RESTRICT_SELF, NOTIFY_REQUIRED, on_restrict, NULL, error);
    if (status == 0)
        status = notify_register(loop, CALL_SETRLIMIT, NOTIFY_REQUIRED, on_set_limit, NULL, error);
    return status < 0 ? status : notify_register(loop, CALL_PRLIMIT, NOTIFY_REQUIRED, on_set_limit, NULL, error);
}
