/*
 * libcordon: run unvetted commands in a sandbox, and learn what was really enforced.
 *
 * Conventions
 * - A function that returns int gives 0 (or a count or descriptor) on success and the negated cordon_code on failure.
 *   One that returns a pointer gives NULL on failure. Either way the cause is written to `error`, which may be NULL.
 * - A returned `char *` is the caller's, to release with free(). A `const char *` lives as long as its handle.
 * - Reports are JSON text with the same fields as the command's --json output.
 * - Any number of handles may be in use from any number of threads. One handle is for one thread at a time, except
 *   where a function says otherwise; a handle that is only passed as const may be shared.
 * - The library never exits, prints, installs a signal handler or waits for a child that it did not start.
 * - The program's own handlers may interrupt any call. As with the C library, they must leave errno as they found it.
 */
#ifndef CORDON_H
#define CORDON_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#pragma GCC visibility push(default)
#endif

/* Errors */

enum cordon_code {
    CORDON_OK = 0,
    CORDON_ERROR_INVALID = 1,     /* bad input */
    CORDON_ERROR_REFUSED = 2,     /* the policy cannot be enforced here, or the deployment config forbids it */
    CORDON_ERROR_NOT_FOUND = 3,   /* no such sandbox, exec, stage, step, profile or file */
    CORDON_ERROR_CONFLICT = 4,    /* the name is taken, or what it names is in use or was changed meanwhile */
    CORDON_ERROR_GONE = 5,        /* the sandbox has expired, failed or been destroyed */
    CORDON_ERROR_LIMIT = 6,       /* a stated size, count or rate was passed */
    CORDON_ERROR_TIMEOUT = 7,     /* no answer in time */
    CORDON_ERROR_UNAVAILABLE = 8, /* a provider, engine or host cannot be used */
    CORDON_ERROR_PROTOCOL = 9,    /* the other side sent something malformed */
    CORDON_ERROR_SYSTEM = 10,     /* a system call failed: see system_errno */
};

typedef struct cordon_error {
    int code;         /* an enum cordon_code */
    int system_errno; /* or 0 */
    char message[2040];
} cordon_error;

const char *cordon_version(void);

/* Once `fd` is readable, the calling thread's waits for a long-lived sandbox or a snapshot to be made, and its file
 * operations, fail with the system_errno ECANCELED. What was being made is removed, and a file that was being written
 * stays as it was. Other calls run to their end. The descriptor stays the caller's; -1, as at first, is none. */
void cordon_cancel_on(int fd);

/* Policies: what a sandbox may use, and how strongly it must be isolated. Options have the names of the policy file's
 * keys. */

typedef struct cordon_policy cordon_policy;

cordon_policy *cordon_policy_new(cordon_error *error);
cordon_policy *cordon_policy_copy(const cordon_policy *policy, cordon_error *error);
void cordon_policy_free(cordon_policy *policy);

/* Replaces a single value or adds to a list, as the flag of that name does. A switch takes "true" or "false". */
int cordon_policy_set(cordon_policy *policy, const char *name, const char *value, cordon_error *error);

/* Reads a YAML or JSON policy file. What cordon_policy_set gave, before or after, wins over the file. */
int cordon_policy_load(cordon_policy *policy, const char *path, cordon_error *error);

/* Ties each long-lived sandbox that is made with this policy to the handle that made it. The sandbox ends once that is
 * freed or released, or this process has ended, even by a kill. A child of fork shares the tie. */
void cordon_policy_tie(cordon_policy *policy);

/* The options that were stated, without the values of environment variables. */
char *cordon_policy_json(const cordon_policy *policy, cordon_error *error);

/* What a command would get here under the policy (provider, paths, limits), and the rule that decides each of
 * `subjects` (paths and hosts; the list ends with NULL and may itself be NULL). Runs no command. */
char *cordon_explain(const cordon_policy *policy, const char *const *subjects, cordon_error *error);

/* What each provider (a way of isolating, such as "native", "docker" or "qemu") can enforce on this host. */
char *cordon_doctor(cordon_error *error);

/* Profiles: named recipes, chosen with the option "profile". These give an array of all of them, the one that NAME or
 * NAME@VERSION finds, and the one in a file if it is valid. */
char *cordon_profiles(cordon_error *error);
char *cordon_profile_show(const char *reference, cordon_error *error);
char *cordon_profile_validate(const char *path, cordon_error *error);

/* Commands: a program with its arguments, input and output. */

typedef struct cordon_command cordon_command;

enum cordon_stream { CORDON_STDIN = 0, CORDON_STDOUT = 1, CORDON_STDERR = 2 };

/* `argv` ends with NULL and is copied. By default stdin is empty, and stdout and stderr are captured. */
cordon_command *cordon_command_new(const char *const *argv, cordon_error *error);
void cordon_command_free(cordon_command *command);

/* Names: "env" (NAME=VALUE, or NAME for the caller's value), "cwd", "timeout", "label", "receipt" (a file to write),
 * "sign" (a receipt without a file) and, in a long-lived sandbox, "detach" and "service" (one of its Compose stack).
 * A command's timeout cannot outlast its policy's. A detached command also takes "keep_stdin" (see
 * cordon_sandbox_send_input) and "await_reader", with which none of its output is dropped before its logs are first
 * opened, or 30 s have passed.
 *
 * "keep_fd" (repeatable) gives the command an open descriptor from 3 to 999 under its own number. It may be closed once
 * the command has been started. "umask" is octal, and by default the caller's, as are the locale and the time zone.
 * "merge_stderr" sends stderr wherever stdout goes. With "wait_briefly", starting the command also waits up to 5 ms for
 * its end, which makes a short one cheaper.
 *
 * "user" is a name or a number. Any but the sandbox's default one takes the option "private_root". With it, "cwd" may
 * start with "~" for that user's home. */
int cordon_command_set(cordon_command *command, const char *name, const char *value, cordon_error *error);

/* The bytes are copied. */
int cordon_command_set_input(cordon_command *command, const void *bytes, size_t size, cordon_error *error);

/* Connects a stream to `fd`, which stays the caller's and may be closed once the command has been started. If it is
 * a terminal, the escape sequences that reach beyond its window are dropped. Everywhere else the bytes are exact. */
int cordon_command_set_descriptor(cordon_command *command, enum cordon_stream stream, int fd, cordon_error *error);

/* Gives the command a terminal, for each stream that has no input or descriptor. See cordon_exec_terminal. */
int cordon_command_set_terminal(cordon_command *command, unsigned rows, unsigned columns, cordon_error *error);

/* Results */

typedef struct cordon_result cordon_result;

void cordon_result_free(cordon_result *result);

/* The status that `cordon run` exits with: the command's own, 128+N for signal N, or 124 to 127. */
int cordon_result_status(const cordon_result *result);

/* A top-level field of the result by name, such as "outcome", "tier" or "provider"; NULL where it is not text. */
const char *cordon_result_text(const cordon_result *result, const char *name);

/* Likewise for "exit_code", "signal", "wall_ms", "cpu_ms" and "peak_memory_bytes"; -1 where it is null. */
int64_t cordon_result_number(const cordon_result *result, const char *name);

/* What was captured of stdout or stderr, followed by a NUL. `size` may be NULL. Unless the policy states max_output,
 * a command whose captured output passes 256 MiB is ended with the outcome "output_limit". */
const char *cordon_result_output(const cordon_result *result, enum cordon_stream stream, size_t *size);

/* The whole result, as --result writes it. */
const char *cordon_result_json(const cordon_result *result);

/* Running commands */

typedef struct cordon_exec cordon_exec;

/* Starts `command` in a fresh sandbox, which ends with it. A NULL policy is the default one. When this fails, nothing
 * was run. A program that is missing inside is no failure here: it gives a result with the status 127. */
cordon_exec *cordon_spawn(const cordon_policy *policy, const cordon_command *command, cordon_error *error);

/* cordon_spawn and cordon_exec_wait in one. A refusal gives a result too, with the outcome "refused". */
cordon_result *cordon_run(const cordon_policy *policy, const cordon_command *command, cordon_error *error);

/* Becomes readable once cordon_exec_wait would not block. It is the handle's: only poll it. */
int cordon_exec_fd(const cordon_exec *exec);

/* Waits for the end. The result is the caller's, and is given once. */
cordon_result *cordon_exec_wait(cordon_exec *exec, cordon_error *error);

/* These three may be called while another thread waits. Kill ends the command's whole tree. */
int cordon_exec_signal(cordon_exec *exec, int signal_number, cordon_error *error);
int cordon_exec_kill(cordon_exec *exec, cordon_error *error);
int cordon_exec_resize(cordon_exec *exec, unsigned rows, unsigned columns, cordon_error *error);

/* The handle's socket to the command's terminal, or -1: write keys to it, and keep reading what is shown. That
 * comes as the command wrote it, with every escape sequence. */
int cordon_exec_terminal(const cordon_exec *exec);

/* For a spawned command: "tier", "provider", "policy" (the effective policy, as JSON) or "notices" (for the user, one
 * on each line). For a detached one: "id". */
const char *cordon_exec_text(cordon_exec *exec, const char *name);

/* Kills the command if it is still running, unless it is detached. */
void cordon_exec_free(cordon_exec *exec);

/* Kills every command that this process spawned, and returns once their sandboxes are gone and the library has no
 * thread left. Their handles stay valid, and the library stays usable. */
void cordon_shutdown(void);

/* Long-lived sandboxes. Threads may share a handle, but for cordon_sandbox_set_actor and cordon_sandbox_free. */

typedef struct cordon_sandbox cordon_sandbox;

/* Returns once the sandbox is ready. It outlives the handle and the caller, until it is destroyed or its TTL ends. */
cordon_sandbox *cordon_sandbox_create(const cordon_policy *policy, cordon_error *error);

/* The same, with an owner (up to 128 bytes) and metadata (a JSON object of up to 16 KiB) for its record. Either may be
 * NULL. They mean nothing to Cordon: they are for finding the sandbox again. */
cordon_sandbox *cordon_sandbox_create_for(const cordon_policy *policy, const char *owner, const char *metadata,
                                          cordon_error *error);

/* By id, name, or a prefix of one id alone. A sandbox that has ended can be opened for as long as it has a record. */
cordon_sandbox *cordon_sandbox_open(const char *id_or_name, cordon_error *error);
void cordon_sandbox_free(cordon_sandbox *sandbox);
const char *cordon_sandbox_id(const cordon_sandbox *sandbox);
/* The registered host that it is on, or NULL for this one. */
const char *cordon_sandbox_host(const cordon_sandbox *sandbox);

/* Gives up this process's share of a tie (see cordon_policy_tie), and waits for nothing. The handle stays usable. */
void cordon_sandbox_release(cordon_sandbox *sandbox);

/* The actor in the events that this handle causes: "adm" (an operator), "agt" (an agent) or "atm" (automation). It
 * starts as "adm", or for a handle that created the sandbox as the policy's "actor". */
int cordon_sandbox_set_actor(cordon_sandbox *sandbox, const char *actor, cordon_error *error);

cordon_exec *cordon_sandbox_exec(cordon_sandbox *sandbox, const cordon_command *command, cordon_error *error);
/* cordon_exec_free for an exec of this sandbox. If it has given its result, the next one takes over its connection. */
void cordon_sandbox_free_exec(cordon_sandbox *sandbox, cordon_exec *exec);
char *cordon_sandbox_inspect(cordon_sandbox *sandbox, cordon_error *error);

/* The sandbox expires `ttl` from now, be that later or sooner than before. */
int cordon_sandbox_extend(cordon_sandbox *sandbox, const char *ttl, cordon_error *error);

/* Change the allow-list while the sandbox runs. `host` is as for the option "allow_host". Revoking holds over every
 * rule that allows the host, and ends its open connections. A one-shot run can be opened for these by its option
 * "name". */
int cordon_sandbox_allow(cordon_sandbox *sandbox, const char *host, cordon_error *error);
int cordon_sandbox_revoke(cordon_sandbox *sandbox, const char *host, cordon_error *error);

/* A paused sandbox keeps its processes and uses no CPU, and its TTL stands still. Both succeed if it is in that state
 * already. */
int cordon_sandbox_pause(cordon_sandbox *sandbox, cordon_error *error);
int cordon_sandbox_resume(cordon_sandbox *sandbox, cordon_error *error);

/* Returns a socket, which is the caller's to close, that is connected to a TCP port on the sandbox's own loopback.
 * CORDON_ERROR_UNAVAILABLE with ECONNREFUSED if nothing listens there; CORDON_ERROR_REFUSED if it is the host's. */
int cordon_sandbox_connect(cordon_sandbox *sandbox, unsigned port, cordon_error *error);

/* Returns once everything in it has ended. Succeeds for one that is already gone. */
int cordon_sandbox_destroy(cordon_sandbox *sandbox, cordon_error *error);

/* Filters are NAME=VALUE; the list ends with NULL and may itself be NULL. Both functions return an array, oldest first,
 * and take "owner", "limit", and "one_shot=false" to leave out one-shot runs.
 *
 * Records leave out what is destroyed and has no staged changes, unless "all=true" or "state" (repeatable) is given.
 * "metadata" is a JSON object whose members must all match, and "after" the id of the previous page's last record. */
char *cordon_list(const char *const *filters, cordon_error *error);

/* "sandbox" is an id or a name, and "after" the last sequence number that was seen. */
char *cordon_events(const char *const *filters, cordon_error *error);

/* A descriptor to poll, and to close. It does not block. When there may be new events it has bytes, which mean nothing:
 * read them away, then call cordon_events. */
int cordon_events_watch(cordon_error *error);

/* Snapshots: all that a long-lived sandbox has written, with its policy. A sandbox starts from one by the option
 * "from". Each report is {id, name, sandbox, owner, profile, provider, host, created_at, size_bytes, added_bytes,
 * has_processes, metadata}. */

/* The sandbox goes on as it was. The snapshot has its owner, and `name`, which may be NULL, is unique for that owner.
 */
char *cordon_sandbox_snapshot(cordon_sandbox *sandbox, const char *name, cordon_error *error);

/* A new sandbox that starts from this one as it is now, with its owner and metadata. What `changes` states is laid over
 * its policy; it may be NULL. */
cordon_sandbox *cordon_sandbox_fork(cordon_sandbox *sandbox, const cordon_policy *changes, cordon_error *error);

/* An array, oldest first. The filters are as for cordon_list: "owner", "sandbox" and "name". One that cannot be read is
 * {id, name, owner, error}. */
char *cordon_snapshots(const char *const *filters, cordon_error *error);

/* These take an id, a prefix of one id alone, or the name of a snapshot that has no owner. One that is damaged is
 * CORDON_ERROR_PROTOCOL, and one of a later format CORDON_ERROR_UNAVAILABLE. */
char *cordon_snapshot_inspect(const char *id_or_name, cordon_error *error);
/* The snapshot's policy, with "from" set. */
cordon_policy *cordon_snapshot_policy(const char *id_or_name, cordon_error *error);
/* Sandboxes and snapshots that were made from it stay whole. */
int cordon_snapshot_remove(const char *id_or_name, cordon_error *error);

/* The execs of a long-lived sandbox, by id. An exec is one command that was started in it. */

enum cordon_ps_flag { CORDON_PS_ENV = 1 /* with the variables that each was given, values and all */ };

/* An array of the execs that have a process, and of the last 64 detached ones that have none. */
char *cordon_sandbox_ps(cordon_sandbox *sandbox, unsigned flags, cordon_error *error);

/* Kill ends the exec's whole tree, and returns once it has. A signal goes to its process group. */
int cordon_sandbox_kill(cordon_sandbox *sandbox, const char *exec_id, cordon_error *error);
int cordon_sandbox_signal(cordon_sandbox *sandbox, const char *exec_id, int signal_number, cordon_error *error);
int cordon_sandbox_resize(cordon_sandbox *sandbox, const char *exec_id, unsigned rows, unsigned columns,
                          cordon_error *error);

/* For a detached exec with a terminal or "keep_stdin". Returns once it has taken every byte, or with
 * CORDON_ERROR_TIMEOUT when it has taken less than 64 KiB in 30 s. Closing a terminal's input types Ctrl-D. */
int cordon_sandbox_send_input(cordon_sandbox *sandbox, const char *exec_id, const void *bytes, size_t size,
                              cordon_error *error);
int cordon_sandbox_close_input(cordon_sandbox *sandbox, const char *exec_id, cordon_error *error);

/* Reads a detached exec's output, of which the last 1 MiB is kept. A terminal's counts as stdout. */
typedef struct cordon_logs cordon_logs;

enum cordon_logs_flag {
    CORDON_LOGS_FOLLOW = 1,   /* go on until the command ends */
    CORDON_LOGS_FROM_NOW = 2, /* leave out what was written before */
    CORDON_LOGS_LOSSLESS = 4, /* when this reader lags, hold the command up rather than skip */
};

cordon_logs *cordon_logs_open(cordon_sandbox *sandbox, const char *exec_id, unsigned flags, cordon_error *error);
/* The command runs on. */
void cordon_logs_free(cordon_logs *logs);

/* Becomes readable once cordon_logs_read has something to give. It is the handle's: only poll it. */
int cordon_logs_fd(const cordon_logs *logs);

/* Waits for the next piece. Returns its size, at most 64 KiB, or 0 at the end. The bytes last until the next call. */
int cordon_logs_read(cordon_logs *logs, enum cordon_stream *stream, const void **bytes, cordon_error *error);

/* How many bytes this reader has missed so far, because they were no longer held. */
uint64_t cordon_logs_missed(const cordon_logs *logs);

/* After the end: the command's result, which is the handle's; NULL if it still runs. */
const cordon_result *cordon_logs_result(const cordon_logs *logs);

/* Files in a long-lived sandbox, with exactly a command's view and rights. A relative path starts from the sandbox's
 * working directory. When the file system refuses, system_errno says why, and the code is CORDON_ERROR_NOT_FOUND for
 * ENOENT, CORDON_ERROR_CONFLICT for EEXIST and ENOTEMPTY, and otherwise CORDON_ERROR_SYSTEM. */

enum cordon_file_flag {
    CORDON_FILE_PARENTS = 1,   /* write, make_folder, move: make missing parents; make_folder accepts one that exists */
    CORDON_FILE_RECURSIVE = 2, /* remove, watch: with all that is beneath */
    CORDON_FILE_ENTRIES = 4,   /* watch: an event has `entry`, as cordon_sandbox_stat gives it, if that still exists */
    CORDON_FILE_NOTIFY = 8,    /* write: a watch sees a new file as create, chmod and write, and not as create alone */
};

enum cordon_user_flag {
    CORDON_USER_ANY_PATH = 1, /* under "private_root", with root's rights; what is made is still the user's */
    CORDON_USER_AT_HOME = 2,  /* for any but the default user, a relative path starts from that user's home */
};

/* Whom this handle's file operations act as from now on: a command's "user", or NULL for the default one. */
int cordon_sandbox_set_user(cordon_sandbox *sandbox, const char *user, unsigned flags, cordon_error *error);

/* {name, path, type, size_bytes, mode, uid, gid, owner, group, modified_at, target, target_type}, of a link itself. A
 * link has target_path too, where it leads in the end, and an entry with user.* extended attributes has `attributes`.
 */
char *cordon_sandbox_stat(cordon_sandbox *sandbox, const char *path, cordon_error *error);
/* An array of the same, by name. */
char *cordon_sandbox_list_folder(cordon_sandbox *sandbox, const char *path, cordon_error *error);
/* Here and for writing, a mode of 0 is the usual one, or that of the file being replaced. */
int cordon_sandbox_make_folder(cordon_sandbox *sandbox, const char *path, unsigned mode, unsigned flags,
                               cordon_error *error);
int cordon_sandbox_move(cordon_sandbox *sandbox, const char *from, const char *to, unsigned flags, cordon_error *error);
int cordon_sandbox_remove(cordon_sandbox *sandbox, const char *path, unsigned flags, cordon_error *error);

/* Copy a file or tree as `cordon cp` does. They return how many devices, FIFOs and sockets were left out. */
int cordon_sandbox_copy_in(cordon_sandbox *sandbox, const char *host_path, const char *path, cordon_error *error);
int cordon_sandbox_copy_out(cordon_sandbox *sandbox, const char *path, const char *host_path, cordon_error *error);

/* A read, write or watch that is under way. It does not need the sandbox's handle. */
typedef struct cordon_file cordon_file;

cordon_file *cordon_sandbox_read(cordon_sandbox *sandbox, const char *path, cordon_error *error);
/* Nothing is at `path`, or the old file is, until cordon_file_finish succeeds. */
cordon_file *cordon_sandbox_write(cordon_sandbox *sandbox, const char *path, unsigned mode, unsigned flags,
                                  cordon_error *error);
/* cordon_file_event reports every change that is made to the folder after this returns. */
cordon_file *cordon_sandbox_watch(cordon_sandbox *sandbox, const char *path, unsigned flags, cordon_error *error);
void cordon_file_free(cordon_file *file);

/* Returns the number of bytes, which is 0 at the end. */
int cordon_file_read(cordon_file *file, void *bytes, size_t capacity, cordon_error *error);
int cordon_file_write(cordon_file *file, const void *bytes, size_t size, cordon_error *error);
/* Gives the file that is being written an extended attribute, whose name starts with "user.". */
int cordon_file_set_attribute(cordon_file *file, const char *name, const char *value, cordon_error *error);
int cordon_file_finish(cordon_file *file, cordon_error *error);
/* Waits for {type, path}: "create", "write", "remove", "rename" (away), "chmod", or "overflow" where some were lost. */
char *cordon_file_event(cordon_file *file, cordon_error *error);
/* An array of the unread events of all changes made before this call, which may be empty. A failure ends the watch. */
char *cordon_file_events(cordon_file *file, cordon_error *error);
/* As cordon_sandbox_stat gives it, for a file being read or one that was finished; otherwise NULL. */
const char *cordon_file_info(const cordon_file *file);

/* Polls readable for a read or an event, and writable for a write of one piece. A read with less room than a piece may
 * leave bytes in the handle, which poll does not see. */
enum { CORDON_FILE_PIECE_BYTES = 65536 };
int cordon_file_fd(const cordon_file *file);

/* Receipts: signed evidence of what ran, as an in-toto Statement in a DSSE envelope */

/* The envelope. NULL if none was asked for, or if it could not be signed: the field "receipt_error" then says why. */
const char *cordon_result_receipt(const cordon_result *result);

/* The public half of this user's signing key, as PEM. The key is made on first use. */
char *cordon_public_key(cordon_error *error);

/* Checks a receipt against a trusted key in PEM (NULL for this user's own), and returns its statement. */
char *cordon_receipt_verify(const void *receipt, size_t size, const char *public_key, cordon_error *error);

/* Reads `fd` to its end, and fails unless that is what a verified statement records for `stream`: "stdin", "stdout",
 * "stderr", "terminal_input" or "terminal_output". */
int cordon_receipt_check(const char *statement, const char *stream, int fd, cordon_error *error);

/* In-process isolation: a C function under grants, with a receipt */

typedef struct cordon_grants cordon_grants;
typedef struct cordon_output cordon_output;

/* The runtime is "forked" (a confined child, which has a copy of the caller's memory) or "passthrough" (the calling
 * thread, measured but with nothing enforced). */
cordon_grants *cordon_grants_new(const char *runtime, cordon_error *error);
void cordon_grants_free(cordon_grants *grants);

/* Names: "device", "energy", "timeout", "max_output" and "receipt", with the values that a policy takes. */
int cordon_grants_set(cordon_grants *grants, const char *name, const char *value, cordon_error *error);

/* Returns its exit code, from 0 to 255. */
typedef int cordon_function(void *argument, cordon_output *output);

/* Adds to the bytes that the function gives back, which are the result's CORDON_STDOUT. */
int cordon_output_write(cordon_output *output, const void *bytes, size_t size);

/* Returns once the function has ended. NULL grants are "forked" with no limits. A refusal, crash, timeout or spent
 * budget is the result's outcome, and every result has a receipt. */
cordon_result *cordon_run_with(const cordon_grants *grants, const char *label, cordon_function *function,
                               void *argument, cordon_error *error);

/* Staged workspaces. With the option "stage" a sandbox's changes to its workspace are held in a stage, until they are
 * committed or discarded. A stage goes by the id or name of its sandbox, or by the "stage" of a one-shot run's result.
 * Each report is {id, workspace, method, created_at, changes, held_back}. */

/* The report, with the "sha256" of the changes. This and the diff also work while the sandbox runs. */
char *cordon_stage_changes(const char *id_or_name, cordon_error *error);

enum cordon_diff_flag {
    CORDON_DIFF_STAT = 1,     /* a summary in place of the patch */
    CORDON_DIFF_TERMINAL = 2, /* for people: control characters are spelt out, and binary contents left out */
    CORDON_DIFF_COLOR = 4,
    CORDON_DIFF_HELD = 8, /* of a stage: also the guarded files that a commit would hold back */
};
/* Writes a patch for `git apply` to `fd`, and returns the report. */
char *cordon_stage_diff(const char *id_or_name, unsigned flags, int fd, cordon_error *error);
/* The same for the changes at or beneath `paths`, which are as for a commit. With `fd` -1 it only reports. */
char *cordon_stage_diff_paths(const char *id_or_name, const char *const *paths, unsigned flags, int fd,
                              cordon_error *error);

enum cordon_commit_flag {
    CORDON_COMMIT_FORCE = 1, /* overwrite what the host changed meanwhile */
    CORDON_COMMIT_HELD = 2,  /* of a stage: also the guarded files that would be held back */
};
/* Commits all the changes at or beneath `paths`, or none. The list starts from the workspace and ends with NULL; NULL
 * itself is everything. Reports what was committed, and in "staged" whether more is waiting. */
char *cordon_stage_commit(const char *id_or_name, const char *const *paths, unsigned flags, cordon_error *error);
int cordon_stage_discard(const char *id_or_name, cordon_error *error);

/* Steps. Without a stage, what one run, exec or file operation changes in the host's folders is a step, which can be
 * shown and undone. It also keeps the command's writes to guarded files, which are held until they are committed. An
 * undo and such a commit are steps too. The config's undo_max_size and undo_max_age say how long steps are kept.
 *
 * `id_or_name` is the "step" of a result; or a sandbox, for its last step; or NULL, for the last step that changed
 * something in the workspace around the current folder. `paths` are as for a stage's commit. Each report is {id,
 * workspace, created_at, kind, command, sandbox, target, changes, notices} and what the function names. */

/* An array of the steps that changed or hold something, newest first, with their counts. The filters are NAME=VALUE and
 * end with NULL: "workspace" (any folder in it; by default the current one), "sandbox", "all=true" and "limit". */
char *cordon_steps(const char *const *filters, cordon_error *error);

enum cordon_find_flag { CORDON_FIND_HELD = 1 /* the last step that holds files */ };
/* One entry of that array. Unless it is NULL, `folder` stands in for the current one. */
char *cordon_step_find(const char *id_or_name, const char *folder, unsigned flags, cordon_error *error);

/* Writes the patch to `fd`, unless that is -1, and then that of the held files. The report has those in "held", and
 * in "not_undone" what an undo cannot take back. */
char *cordon_step_diff(const char *id_or_name, const char *const *paths, unsigned flags, int fd, cordon_error *error);

enum cordon_undo_flag {
    CORDON_UNDO_FORCE = 1,   /* overwrite what was changed since, and go on without what was not kept */
    CORDON_UNDO_DRY_RUN = 2, /* change nothing, but fail as the undo would */
};
/* Undoes the changes at or beneath `paths`. If somebody else has changed one of them since, it undoes none, and fails
 * with CORDON_ERROR_CONFLICT. The report has the undo's own "step", the "previous" one that is still in force, and in
 * "not_undone" whatever had to stay as it is. */
char *cordon_step_undo(const char *id_or_name, const char *const *paths, unsigned flags, cordon_error *error);

/* Puts the held files at or beneath `paths` in place, all or none. A sandbox or NULL means the last step that holds
 * any. The report has the commit's own "step", and how many files are "still_held". */
char *cordon_step_commit(const char *id_or_name, const char *const *paths, unsigned flags, cordon_error *error);

/* Drops a step with its old versions and held files, and leaves the workspace as it is. */
int cordon_step_discard(const char *id, cordon_error *error);

#if defined(__GNUC__)
#pragma GCC visibility pop
#endif

#ifdef __cplusplus
}
#endif

#endif
