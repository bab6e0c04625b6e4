/* A step is what one run, exec, file operation, undo or commit of held files changed. It is kept in the state folder:
 *
 *   steps/usage            how much all steps take, so that a run need not look at the others (quota.h)
 *   steps/ID/description   the format's version, the summary, the command and the roots; locked while the step is live
 *   steps/ID/log           its changes (undo/log.h)
 *   steps/ID/N             the old version of a file, by the log's number for it (saved.h)
 *   steps/ID/held/         what the command wanted in guarded files (held.h)
 *
 * Nothing is left to be written at the end, so a step is whole whenever its maker is killed. Nothing waits for the disk
 * either, so a power cut can lose the last ones. The folder is locked by whoever reads or removes the step. */
#pragma once

#include "base/buffer.h"
#include "store/sandbox_id.h"
#include "workspace/journal/change_files.h"

#define STEP_DESCRIPTION "description"
#define STEP_LOG "log"
#define STEP_JOURNAL "journal"               /* marks an undo or a commit that has not finished */
#define STEP_UNRECORDED_PREFIX "unrecorded-" /* in the folder of all steps: see listing.h */

enum { STEP_FORMAT_VERSION = 1, STEP_ID_SIZE = SANDBOX_ID_SIZE };

/* The numbers are stored. */
enum step_kind {
    STEP_COMMAND, /* a run, an exec or a file operation */
    STEP_UNDO,    /* of the step `target` */
    STEP_COMMIT,  /* of the files that were held in `target` */
};

/* Tells a folder from another that has taken its path. */
struct step_root_id {
    uint64_t inode;
    struct timespec born; /* zero where the file system does not say */
    /* For the grant of a single file, its name in the folder, of which nothing else belongs to the root; or "". */
    char only_name[NAME_MAX + 1];
};

/* The part of the description that is written again as the step grows. */
struct step_summary {
    uint64_t bytes;      /* charged to the quota; until the step has ended, rather more than it takes */
    uint32_t lost_count; /* old versions that could not be kept */
    uint32_t lost_cause; /* an errno, for the first of them: EDQUOT stands for the quota */
    uint32_t cut_cause;  /* an errno, if the log took no more */
    int64_t ended_us;    /* 0 while it is live, and if its maker was killed */
    bool is_whole_undo;  /* it took back all of its target */
};

struct step {
    char id[STEP_ID_SIZE];
    enum step_kind kind;
    int64_t began_us;              /* since the epoch, at its first change */
    char sandbox[SANDBOX_ID_SIZE]; /* a long-lived sandbox's id, or "" */
    char target[STEP_ID_SIZE];     /* or "" */
    char *workspace;               /* absolute; it need not be a root */
    char *label;                   /* the command; untrusted text */
    struct step_summary summary;

    /* By the log's numbers. `path` is NULL for a number that is no root, and `host` is -1 until step_find_root. */
    struct change_root *roots;
    struct step_root_id *root_ids;
    size_t root_count;

    int steps, dir; /* the folder of all steps, and its own; open for reading */
    int description;

    /* Not stored: the sandbox on whose behalf it is being undone, or "" for the user. */
    char successor_sandbox[SANDBOX_ID_SIZE];
};

#define NO_STEP ((struct step){ .steps = -1, .dir = -1, .description = -1 })
#define AUTO_STEP __attribute__((cleanup(step_close))) struct step

enum step_lock {
    STEP_UNLOCKED,
    STEP_SHARED,    /* to read it: it is not removed meanwhile */
    STEP_EXCLUSIVE, /* to change or remove it */
};

/* Returns a descriptor for the folder of all steps, which is made if need be. */
int step_open_folder(cordon_error *error);

/* Fills a step that is NO_STEP; close it either way. CORDON_ERROR_NOT_FOUND if there is none, and
 * CORDON_ERROR_UNAVAILABLE for another format version. */
int step_open(struct step *step, const char *id, enum step_lock lock, cordon_error *error);
/* The same in a folder of steps that is open already, and which `step->steps` is then not set to. */
int step_open_at(struct step *step, int steps, const char *id, enum step_lock lock, cordon_error *error);
void step_close(struct step *step);

/* Whether its command is still running. */
bool step_is_live(const struct step *step);
/* Gives a command that is just ending a moment to do so. */
int step_require_ended(const struct step *step, cordon_error *error);

/* Opens `roots[index].host`, unless it is open. Refuses a number that is no root, and a folder that has been moved or
 * replaced. A root that the step did not change need not be there any more, so ask for each as it comes up. */
int step_find_root(struct step *step, size_t index, cordon_error *error);
/* From the workspace for what lies in it, and otherwise absolute. */
const char *step_label_path(const struct step *step, size_t root, const char *path, char out[2 * PATH_MAX]);

/* Returns a descriptor that reads the log, or -1 with errno set: ENOENT where nothing was logged. */
int step_open_log(const struct step *step);

/* Making a step. These return -1 with errno set. The path "" stands for `dir` itself. */
int step_identify_root(int dir, const char *path, struct step_root_id *id);
/* `path` is NULL for a number that is no root. */
int step_add_root(struct step *step, const char *path, const struct step_root_id *id);
/* Stores it in `step->steps`, under the id that it has if that is free, and else a new one. It is live until step_end,
 * or until its maker is gone. */
int step_create(struct step *step);
int step_write_summary(const struct step *step);
void step_end(struct step *step);

/* Whether it is an undo or a commit that has not finished. */
bool step_has_journal(const struct step *step);
/* Takes a lock with flock, or fails with EWOULDBLOCK after the timeout. */
int step_lock_within(int fd, int operation, unsigned timeout_ms);
