#include "providers/written_trees.h"

#include "base/list.h"
#include "base/scope.h"

#include <string.h>

int written_trees_add(struct written_trees *trees, const char *path, int folder, bool is_upper_layer,
                      cordon_error *error)
{
    AUTO_CLOSE int taken = folder;
    AUTO_FREE char *copy = folder < 0 ? NULL : strdup(path);
    struct written_tree *tree = copy ? array_append(&trees->items, &trees->count, sizeof(*tree)) : NULL;
    if (!tree)
        return fail_errno(error, "open the files of '%s'", path);
    *tree = (struct written_tree){ take_pointer(&copy), take_fd(&taken), is_upper_layer };
    return 0;
}

void written_trees_free(struct written_trees *trees)
{
    for (size_t i = 0; i < trees->count; i++) {
        free(trees->items[i].path);
        close_fd(&trees->items[i].folder);
    }
    free(take_pointer(&trees->items));
    trees->count = 0;
    close_fd(&trees->user_namespace);
}
