/* The HTTP server: one more client of the library, with the rights of the user who starts it.
 *
 * Each connection has a thread, which makes the library's blocking calls itself. So a slow reader holds up its own
 * command, and nothing is queued. Sandboxes belong to their keepers, and who may use them is in their records and the
 * tokens' files: the server has nothing to lose in a restart.
 *
 * It is the job cordon-server, and its arguments are the flags of `cordon serve` as NAME=VALUE. */
#include "api/foreground.h"
#include "api/service.h"
#include "apps/common/say.h"
#include "apps/server/http.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "os/file.h"
#include "os/helper.h"
#include "os/places.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/resource.h>

enum { PEM_MAX_BYTES = 1 << 20, FDS_PER_CONNECTION = 8, SPARE_FDS = 64 };
enum { RAM_BYTES_PER_SANDBOX = 256 << 20 };

static void settings_free(struct settings *settings)
{
    buffer_free(&settings->certificate);
    buffer_free(&settings->key);
}

static int read_quantities(const struct strings *flags, struct settings *settings, cordon_error *error)
{
    char capacity[QUANTITY_TEXT_SIZE];
    uint64_t ram_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    text_print(capacity, sizeof(capacity), "%" PRIu64, (ram_bytes - 1) / RAM_BYTES_PER_SANDBOX + 1);
    const struct {
        const char *name, *usual, *range;
        int (*parse)(const char *, uint64_t *, cordon_error *);
        uint64_t *value, least, most;
    } quantities[] = {
        { "capacity", capacity, "1 to 1000000", parse_count, &settings->capacity, 1, 1000000 },
        { "idle-timeout", "2m", "1s to 24h", parse_duration_ms, &settings->idle_ms, 1000, 86400000 },
        { "max-connections", "1024", "1 to 65536", parse_count, &settings->max_connections, 1, 65536 },
        { "max-upload", "8G", "1 to 1024T", parse_size_bytes, &settings->max_upload_bytes, 1, 1ULL << 50 },
    };
    for (size_t i = 0; i < COUNT_OF(quantities); i++) {
        const char *text = strings_value(flags, quantities[i].name);
        uint64_t *value = quantities[i].value;
        int status = quantities[i].parse(text ? text : quantities[i].usual, value, error);
        if (status == 0 && (*value < quantities[i].least || *value > quantities[i].most))
            status = fail(error, CORDON_ERROR_INVALID, "it must be from %s", quantities[i].range);
        if (status < 0) {
            error_prefix(error, "--%s", quantities[i].name);
            return status;
        }
    }
    return 0;
}

static int read_pem(const char *path, struct buffer *pem, cordon_error *error)
{
    if (file_read(AT_FDCWD, path, PEM_MAX_BYTES, pem) < 0)
        return fail_errno(error, "read '%s'", path);
    return pem->size ? 0 : fail(error, CORDON_ERROR_INVALID, "'%s' is empty", path);
}

static int read_certificate(const struct strings *flags, struct settings *settings, cordon_error *error)
{
    const char *certificate = strings_value(flags, "tls-cert");
    const char *key = strings_value(flags, "tls-key");
    if (!certificate && !key)
        return 0;
    if (!certificate || !key)
        return fail(error, CORDON_ERROR_INVALID, "--tls-cert and --tls-key go together");
    int status = read_pem(certificate, &settings->certificate, error);
    return status < 0 ? status : read_pem(key, &settings->key, error);
}

static int read_domain(const struct strings *flags, struct settings *settings, cordon_error *error)
{
    char name[HOST_NAME_SIZE];
    settings->domain = strings_value(flags, "domain");
    if (settings->domain && !target_parse_domain(settings->domain, name))
        return fail(error, CORDON_ERROR_INVALID,
                    "--domain: '%.200s' is not a name such as sandboxes.example.com, with or without :PORT",
                    settings->domain);
    return 0;
}

/* A connection that is accepted must also be able to reach its sandbox. */
static void fit_descriptors(struct settings *settings)
{
    struct rlimit limit;
    rlim_t needed = settings->max_connections * FDS_PER_CONNECTION + SPARE_FDS;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= needed)
        return;
    limit.rlim_cur = needed < limit.rlim_max ? needed : limit.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur == needed)
        return;
    settings->max_connections =
        limit.rlim_cur > 2UL * SPARE_FDS ? (limit.rlim_cur - SPARE_FDS) / FDS_PER_CONNECTION : 1;
    say("the limit on open files leaves room for %" PRIu64 " connections", settings->max_connections);
}

/* Keepers inherit the directory and the environment. Neither the place where the server happened to be started nor its
 * user's name in git is any business of a remote caller's. */
static int leave_directory(cordon_error *error)
{
    char state[PATH_MAX];
    char config[PATH_MAX];
    const char *stated = getenv("CORDON_CONFIG");
    int status = place_state(state, error);
    if (status < 0)
        return status;
    if (stated && stated[0] && stated[0] != '/' &&
        (!realpath(stated, config) || setenv("CORDON_CONFIG", config, true) < 0))
        return fail_errno(error, "find the file that CORDON_CONFIG names");
    if (setenv("CORDON_STATE_DIR", state, true) < 0 || setenv("GIT_CONFIG_GLOBAL", "/dev/null", true) < 0 ||
        chdir("/") < 0)
        return fail_errno(error, "leave the current directory");
    return 0;
}

static int serve_until_signalled(struct listener *listener, const struct settings *settings, cordon_error *error)
{
    sigset_t endings;
    int received;
    sigemptyset(&endings);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGHUP);
    (void)signal(SIGPIPE, SIG_IGN);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    struct MHD_Daemon *server = http_start(listener, settings, error);
    if (!server)
        return -error->code;
    const char *scheme = settings->key.size ? "https://" : "http://";
    say("listening on %s%s", listener->path ? "unix:" : scheme, listener->address);
    sigwait(&endings, &received);
    /* Stopping waits for the calls that are under way. A second signal does not. */
    pthread_sigmask(SIG_UNBLOCK, &endings, NULL);
    listener_close(listener);
    http_stop(server);
    return 0;
}

static int serve(const struct strings *flags, cordon_error *error)
{
    AUTO(settings_free) struct settings settings = { 0 };
    AUTO(listener_close) struct listener listener = { .fd = -1 };
    int status = read_quantities(flags, &settings, error);
    if (status < 0 || (status = read_certificate(flags, &settings, error)) < 0 ||
        (status = read_domain(flags, &settings, error)) < 0 || (status = libmicrohttpd_load(error)) < 0)
        return status;
    AUTO(service_release_records) struct store *records = service_hold_records(error);
    if (!records)
        return -error->code;
    if ((status = listener_open(&listener, strings_value(flags, "listen"), error)) < 0)
        return status;
    if (!listener.is_local && !settings.key.size && !strings_value(flags, "allow-plain-http"))
        return fail(error, CORDON_ERROR_REFUSED,
                    "%s is beyond loopback, where tokens would travel in the clear: give --tls-cert and --tls-key, or "
                    "--allow-plain-http",
                    listener.address);
    if ((status = leave_directory(error)) < 0)
        return status;
    fit_descriptors(&settings);
    return serve_until_signalled(&listener, &settings, error);
}

int server_main(int argc, char **argv)
{
    AUTO(strings_free) struct strings flags = { 0 };
    cordon_error error;
    for (int i = 1; i < argc; i++)
        strings_assign(&flags, argv[i]);
    if ((flags.failed ? fail_memory(&error) : serve(&flags, &error)) == 0)
        return 0;
    say("%s", error.message);
    return EXIT_REFUSED;
}
