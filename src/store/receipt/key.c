/* Wiping variables would leave copies of the key in dead stack frames and in vector registers, and a forked child
 * inherits both. So whatever touches the key runs on a thread of its own, whose registers end with it and whose stack
 * is unmapped afterwards. */
#include "store/receipt/key.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/places.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sodium/core.h>
#include <sodium/crypto_sign.h>
#include <sodium/utils.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* The stack also holds the host program's thread-local storage. Only the pages that are touched cost anything. */
enum { STACK_BYTES = 8 << 20, KEY_FILE_MIN_BYTES = 118, KEY_FILE_MAX_BYTES = 1024 };

struct secrets {
    char pem[KEY_FILE_MAX_BYTES + 1];
    uint8_t seed[KEY_BYTES];
    uint8_t expanded[crypto_sign_SECRETKEYBYTES];
};

struct task {
    int (*run)(struct task *task, struct secrets *secrets);
    char folder[PATH_MAX], path[PATH_MAX];
    const void *message;
    size_t message_size;
    uint8_t *signature, *public_key;
    cordon_error *error;
    int status;
};

static pthread_mutex_t key_in_use = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t fork_guard_once = PTHREAD_ONCE_INIT;
static bool fork_guarded;

static void lock_key(void)
{
    pthread_mutex_lock(&key_in_use);
}

static void unlock_key(void)
{
    pthread_mutex_unlock(&key_in_use);
}

static void guard_forks(void)
{
    fork_guarded = sodium_init() >= 0 && pthread_atfork(lock_key, unlock_key, unlock_key) == 0;
}

static void *run_task(void *argument)
{
    struct task *task = argument;
    struct secrets secrets;
    task->status = task->run(task, &secrets);
    sodium_memzero(&secrets, sizeof(secrets));
    return NULL;
}

/* Returns 0 or an errno. */
static int run_on_stack(struct task *task, void *stack)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all;
    sigset_t before;
#ifdef MADV_DONTFORK
    /* For a bare clone(), which runs no fork handlers. */
    (void)madvise(stack, STACK_BYTES, MADV_DONTFORK);
    (void)madvise(stack, STACK_BYTES, MADV_NOHUGEPAGE);
#endif
    int cause = pthread_attr_init(&attributes);
    if (cause)
        return cause;
    cause = pthread_attr_setstack(&attributes, stack, STACK_BYTES);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (!cause)
        cause = pthread_create(&thread, &attributes, run_task, task);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return cause ? cause : pthread_join(thread, NULL);
}

static int run_on_own_thread(struct task *task)
{
    key_warm_up();
    if (!fork_guarded)
        return fail(task->error, CORDON_ERROR_SYSTEM, "cannot set up signing");
    int cancellable;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable);
    lock_key();
    void *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int cause = stack == MAP_FAILED ? errno : run_on_stack(task, stack);
    if (stack != MAP_FAILED)
        munmap(stack, STACK_BYTES);
    unlock_key();
    pthread_setcancelstate(cancellable, NULL);
    errno = cause;
    return cause ? fail_errno(task->error, "start a thread for signing") : task->status;
}

static int locate(struct task *task)
{
    if (place_state(task->folder, task->error) < 0)
        return -CORDON_ERROR_INVALID;
    return path_join(task->path, task->folder, KEY_FILE_NAME) ? 0 : fail_errno(task->error, "name the signing key");
}

static int check_file(const struct task *task, const struct stat *status)
{
    const char *fault = NULL;
    if (!S_ISREG(status->st_mode))
        fault = "is not a regular file";
    else if (status->st_uid != geteuid())
        fault = "belongs to another user";
    else if (status->st_mode & (S_IRWXG | S_IRWXO))
        fault = "is open to other users: remove it to get a new one, or chmod 600 it if nobody can have read it";
    else if (status->st_size < KEY_FILE_MIN_BYTES || status->st_size > KEY_FILE_MAX_BYTES)
        fault = "has the wrong size for an Ed25519 key: restore it, or remove it to get a new one";
    return fault ? fail(task->error, CORDON_ERROR_REFUSED, "the signing key '%s' %s", task->path, fault) : 0;
}

/* The key appears whole or not at all, and unlike rename(), link() leaves alone one that another process made first. */
static int make_key(struct task *task, struct secrets *secrets)
{
    char suffix[13];
    char draft[PATH_MAX];
    if (make_folders(task->folder, S_IRWXU) < 0 || getentropy(secrets->seed, KEY_BYTES) < 0 ||
        text_random(suffix, sizeof(suffix), NULL) < 0 || !text_print(draft, sizeof(draft), "%s.%s", task->path, suffix))
        return fail_errno(task->error, "make the signing key in '%s'", task->folder);
    pem_encode(PEM_PRIVATE, secrets->seed, secrets->pem);
    AUTO_CLOSE int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    bool made = fd >= 0 && write_all(fd, secrets->pem, strlen(secrets->pem)) == 0 && fsync(fd) == 0 &&
                (link(draft, task->path) == 0 || errno == EEXIST);
    int status = made ? 0 : fail_errno(task->error, "make the signing key in '%s'", task->folder);
    unlink(draft);
    AUTO_CLOSE int folder = open(task->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        (void)fsync(folder);
    return status;
}

static int use_key(struct task *task, struct secrets *secrets)
{
    struct stat status;
    AUTO_CLOSE int fd = open(task->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return fail(task->error, CORDON_ERROR_NOT_FOUND, "there is no signing key at '%s'", task->path);
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(task->error, "open the signing key '%s'", task->path);
    if (check_file(task, &status) < 0)
        return -CORDON_ERROR_REFUSED;
    ssize_t size = read(fd, secrets->pem, KEY_FILE_MAX_BYTES);
    if (size < 0)
        return fail_errno(task->error, "read the signing key '%s'", task->path);
    secrets->pem[size] = '\0';
    if (pem_decode(PEM_PRIVATE, secrets->pem, secrets->seed, task->error) < 0) {
        error_prefix(task->error, "the signing key '%s' is damaged", task->path);
        return -CORDON_ERROR_INVALID;
    }
    crypto_sign_seed_keypair(task->public_key, secrets->expanded, secrets->seed);
    if (task->signature)
        crypto_sign_detached(task->signature, NULL, task->message, task->message_size, secrets->expanded);
    return 0;
}

void key_warm_up(void)
{
    pthread_once(&fork_guard_once, guard_forks);
}

int key_prepare(cordon_error *error)
{
    struct task task = { .run = make_key, .error = error };
    struct stat status;
    if (locate(&task) < 0)
        return -CORDON_ERROR_INVALID;
    if (lstat(task.path, &status) == 0)
        return check_file(&task, &status);
    return errno == ENOENT ? run_on_own_thread(&task) : fail_errno(error, "find the signing key '%s'", task.path);
}

int key_sign(const void *message, size_t size, uint8_t signature[SIGNATURE_BYTES], uint8_t public_key[KEY_BYTES],
             cordon_error *error)
{
    struct task task = { .run = use_key, .message = message, .message_size = size, .error = error };
    task.signature = signature;
    task.public_key = public_key;
    return locate(&task) < 0 ? -CORDON_ERROR_INVALID : run_on_own_thread(&task);
}

int key_public(uint8_t public_key[KEY_BYTES], cordon_error *error)
{
    return key_sign(NULL, 0, NULL, public_key, error);
}
