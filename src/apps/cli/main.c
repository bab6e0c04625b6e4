/* The command `cordon`: finds the verb that the first argument names, and calls it.
 *
 * It runs with the rights of its user. For `cordon run` it is the sandbox's keeper itself; the verbs of long-lived
 * sandboxes talk to a keeper through the library. A verb's file only parses and prints. */
#include "api/service.h"
#include "apps/cli/help.h"
#include "apps/common/say.h"
#include "base/scope.h"
#include "os/heap.h"
#include "os/helper.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

extern const struct verb verb_run, verb_learn, verb_explain, verb_doctor, verb_create, verb_exec, verb_cp, verb_list,
    verb_inspect, verb_ps, verb_logs, verb_kill, verb_events, verb_allow, verb_revoke, verb_extend, verb_pause,
    verb_resume, verb_destroy, verb_snapshot, verb_snapshots, verb_fork, verb_diff, verb_undo, verb_steps, verb_commit,
    verb_discard, verb_verify, verb_key, verb_homes, verb_profiles, verb_hosts, verb_canary, verb_stale,
    verb_reap_stale, verb_hub, verb_register, verb_image, verb_serve, verb_token, verb_mcp, verb_completion, verb_help;

static const struct verb *const verbs[] = {
    &verb_run,    &verb_explain,  &verb_learn,    &verb_doctor, &verb_create,  &verb_exec,     &verb_cp,
    &verb_list,   &verb_inspect,  &verb_ps,       &verb_logs,   &verb_kill,    &verb_events,   &verb_allow,
    &verb_revoke, &verb_extend,   &verb_pause,    &verb_resume, &verb_destroy, &verb_snapshot, &verb_snapshots,
    &verb_fork,   &verb_diff,     &verb_undo,     &verb_steps,  &verb_commit,  &verb_discard,  &verb_verify,
    &verb_key,    &verb_homes,    &verb_profiles, &verb_hosts,  &verb_canary,  &verb_stale,    &verb_reap_stale,
    &verb_hub,    &verb_register, &verb_image,    &verb_serve,  &verb_token,   &verb_mcp,      &verb_completion,
    &verb_help,   NULL,
};

/* A closed stream's number would go to the next file that is opened, and that file to the command. */
static void occupy_stdio(void)
{
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return;
}

static int call_verb(const struct verb *verb, int argc, char **argv)
{
    struct call call = { .verb = verb, .verbs = verbs };
    int status = call_parse(&call, argc, argv);
    if (status == CALL_ASKS_FOR_HELP) {
        help_print_verb(verb, false);
        status = 0;
    } else if (status == 0) {
        status = verb->run(&call);
    } else if (verb->refused) {
        verb->refused(&call);
    }
    if (status < 0)
        say("%s", call.error.message);
    call_free(&call);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        say("cannot write to stdout");
        status = -1;
    }
    return status < 0 ? EXIT_REFUSED : status;
}

int main(int argc, char **argv)
{
    static const struct helper_job jobs[] = { COMMAND_JOBS(HELPER_JOB) };
    cordon_error error;
    helper_dispatch(jobs, COUNT_OF(jobs), argc, argv);
    occupy_stdio();
    heap_share_between_threads();
    if (argc < 2) {
        say("a command is needed, as in `cordon run -- make test`; see cordon --help");
        return EXIT_REFUSED;
    }
    if (strcmp(argv[1], "--version") == 0)
        return printf("cordon %s\n", cordon_version()) < 0;
    int status;
    if (service_answer_remote(argv[1], &status))
        return status;
    bool wants_help = strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0;
    const struct verb *verb = wants_help ? &verb_help : verb_find(verbs, argv[1], &error);
    if (verb)
        return call_verb(verb, argc - 2, argv + 2);
    say("%s", error.message);
    return EXIT_REFUSED;
}
