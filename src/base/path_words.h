/* Finds what looks like a path in a command line, a script or an error message. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct path_words {
    const char *folder;                           /* where "../" starts */
    const char *home;                             /* what "~" and "$HOME" mean */
    void (*found)(void *owner, const char *path); /* absolute and clean */
    void *owner;
    bool takes_any; /* a word that starts otherwise is a path in `folder` */
};

/* Takes words that start with "/", "../", "~/" or "$HOME/", and the same within quotes, where they may have spaces.
 * They may follow "#!" or an option of one letter, as in "-I../include". */
void path_words_find(const struct path_words *words, const char *text, size_t size);
/* Takes the whole text as one word. */
void path_words_take(const struct path_words *words, const char *text, size_t size);
