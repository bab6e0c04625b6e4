#include "workspace/snapshot/other_owners.h"

#include "base/scope.h"
#include "os/id_ranges.h"
#include "os/locate.h"
#include "os/program.h"
#include "store/snapshot/sweep.h"
#include "workspace/snapshot/layer_task.h"

int other_owners_open_namespace(void)
{
    cordon_error ignored;
    int namespace = geteuid() == 0 ? -1 : id_ranges_open_namespace(&ignored);
    return namespace < 0 ? -1 : namespace;
}

void other_owners_sweep(void)
{
    struct snapshot_layer none;
    cordon_error ignored;
    pid_t pid;
    if (snapshots_sweep())
        return;
    AUTO_CLOSE int namespace = other_owners_open_namespace();
    AUTO_CLOSE int store = namespace < 0 ? -1 : snapshots_open(NULL);
    AUTO_CLOSE int layers = store < 0 ? -1 : open_folder(store, SNAPSHOT_LAYERS);
    int helper = layers < 0 ? -1 : layer_helper_start(layers, namespace, &pid, NULL);
    if (helper < 0)
        return;
    layer_helper_ask(helper, &(struct message){ .type = LAYER_SWEEP }, NULL, &none, &ignored);
    close(helper);
    program_wait(pid);
}
