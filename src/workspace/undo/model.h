/* The part of the roots that a step touched, as the file system sees it: files, and the entries in folders that name
 * them. An entry belongs to its folder and not to a path, so a folder that moves changes two entries whatever it holds,
 * and a file with several names is one file.
 *
 * "First" is before the step, "last" is after it, and "present" is what the host has now. */
#pragma once

#include "workspace/step/step.h"

enum { MODEL_MAX_DEPTH = PATH_MAX / 2, MODEL_TOKEN_SIZE = 12 + 1 };

/* Beside each entry, an undo has two names of its own. */
enum model_name { NAME_OWN, NAME_NEW, NAME_OLD };

struct model_place {
    struct model_entry *entry; /* NULL for nowhere */
    enum model_name name;
};

/* What a model is made for. Each takes more looking than the one before. */
enum review_purpose { PURPOSE_COUNT, PURPOSE_SHOW, PURPOSE_UNDO };

/* Why an entry stays as it is. */
enum model_obstacle {
    OBSTACLE_NONE,
    OBSTACLE_NOT_SAVED, /* the old version could not be kept, or has changed since */
    OBSTACLE_GONE,      /* it was only moved, and has since been removed */
    OBSTACLE_FILLED,    /* it is a folder that holds someone else's files */
    OBSTACLE_IN_USE,    /* it is in a repository that the step made, and someone else has used */
    OBSTACLE_CONFLICT,  /* and the undo is not forced */
    OBSTACLE_DEPENDS,   /* on another entry that stays */
};

/* Of any type. */
struct model_file {
    struct model_file *next;
    struct file_state first, last;   /* of a folder that was only passed through, just the type */
    struct model_entry *first_entry; /* one of its first names, if any is known */
    struct model_entry *last_entry;  /* of a folder */
    uint32_t name_count;             /* entries that have it at last */
    uint32_t saved;                  /* the number of its old version, or 0 */
    uint64_t saved_size_bytes;
    struct timespec saved_modified;
    const struct change *held; /* what is to take its place, in a commit of held files */
    uint8_t root;
    bool is_made;       /* by the step, or by someone else while it ran */
    bool is_written;    /* its contents, extended attributes or owner may have changed */
    bool is_open;       /* it may have changed after `last` */
    bool is_shared;     /* it has had several names, and a change of any moves its change time on */
    bool has_times_set; /* a folder's times count only then */
    bool is_disturbed;  /* someone else changed it between two of the step's changes */

    /* Found by the review. */
    struct model_place present;
    uint8_t search; /* for a folder's present place */
    bool is_changed, needs_contents, needs_mode, needs_times;
    bool is_replaced; /* it gets its old contents back as a new file */
    bool is_repository, is_selected;
    uint8_t use; /* of a repository, by someone else */

    /* While it is restored. */
    bool is_fresh;                /* the undo has made it */
    bool is_rewritten;            /* in place */
    struct model_entry *moves_to; /* the first name that its present one is to become */
    mode_t granted;               /* the owner's rights that a folder is known to have */
    mode_t closed_mode;           /* to go back to, if they had to be added */
};

struct model_entry {
    struct model_entry *next_in_bucket;
    struct model_file *folder;
    struct model_file *first, *last; /* NULL for nothing */
    uint32_t number;
    bool is_disturbed; /* someone else made, replaced or removed it between two of the step's changes */

    /* Found by the review. */
    struct file_state host;
    struct model_file *present;    /* NULL for nothing, and for something that the step did not know */
    struct model_file *repository; /* the outermost git folder that it is, or is in */
    bool is_looked_at;
    bool is_unseen;  /* a folder on the way is closed, so `host` is what the log says */
    bool is_changed; /* by the step */
    bool is_refresh; /* of git's index, which lists the same as before */
    bool is_pending; /* it is not yet as at first */
    bool is_object, is_selected;
    uint8_t conflict, obstacle;

    /* While it is restored. */
    bool is_vacated, has_new, has_old;
    char name[];
};

struct model {
    struct step *step;
    struct model_entry **entries; /* a folder's entry comes before those in it */
    size_t entry_count;
    struct model_entry **buckets;
    size_t bucket_count;
    struct model_file *files;
    struct model_entry *tops[UINT8_MAX + 1]; /* for each root, an entry with no folder and no name */

    int64_t began_ms, last_sign_ms; /* the first record's time, and the latest at which the step can have written */
    bool is_cut;                    /* the log does not have all of the step */
    bool lacks_names;               /* it changed a file whose present names were not found */
    uint64_t log_bytes;             /* of whole records */
    bool lacks_outcome;             /* the last change does */
    struct model_file *unfinished;  /* its file, if it happened and left one */
    bool has_failed;                /* it did not happen */

    struct strings notices;
    bool is_interruptible;        /* a signal may still stop the undo */
    char token[MODEL_TOKEN_SIZE]; /* in an undo's own names */
    const struct model_file *open_folder;
    int open_folder_fd;
};

#define AUTO_MODEL __attribute__((cleanup(model_free))) struct model
#define MODEL_OF(of) ((struct model){ .step = (of), .open_folder_fd = -1 })

void model_free(struct model *model);

/* These return NULL with errno set. */
struct model_file *model_add_file(struct model *model, uint8_t root, const struct file_state *state);
/* The entry for a path as it is at last. One that is new has no file, and sets `is_new`. The root must be open. EINVAL
 * for a path that is not plain. */
struct model_entry *model_add_path(struct model *model, uint8_t root, const char *path, bool *is_new);
/* Gives a new entry the file that it has had all along. */
void model_set_first(struct model_entry *entry, struct model_file *file);
/* `file` may be NULL. */
void model_set_last(struct model_entry *entry, struct model_file *file);

struct model_entry *model_find(const struct model *model, const struct model_file *folder, const char *name);
uint8_t model_root_of(const struct model_entry *entry);

static inline bool model_is_folder(const struct model_file *file)
{
    return file && S_ISDIR(file->first.mode);
}

/* Whether it is a folder that an undo moves back from this entry, with all that it holds. */
static inline bool model_has_moved_folder(const struct model_entry *entry)
{
    const struct model_file *file = entry->present;
    return model_is_folder(file) && file->first_entry && file->first_entry != entry;
}

/* Otherwise an undo flushes whole file systems at its end. */
static inline bool model_flushes_singly(const struct model *model)
{
    return model->entry_count <= CHANGES_FLUSH_SINGLY_MAX;
}

/* Whether the entry is one that an undo changes. */
static inline bool model_is_undone(const struct model_entry *entry)
{
    return entry && entry->is_selected && entry->is_pending && !entry->obstacle;
}

/* Which of a folder's places a path goes through. */
enum model_view {
    VIEW_FIRST,   /* or the last, for one that the step made */
    VIEW_LAST,    /* or the first, for one that it removed */
    VIEW_PRESENT, /* ENOENT for one that is nowhere */
};

/* The entry of the folder that holds `entry`, or NULL. */
struct model_entry *model_parent(const struct model_entry *entry, enum model_view view);
/* From the root. False, with errno set, if there is none. */
bool model_path(const struct model *model, struct model_place place, enum model_view view, char out[PATH_MAX]);
/* The path, as it is shown to the user. */
const char *model_label(const struct model *model, struct model_entry *entry, enum model_view view,
                        char out[2 * PATH_MAX]);
/* Follows no link. -1 with errno set. */
int model_locate(struct model *model, struct model_place place, struct location *at);
