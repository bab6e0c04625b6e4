/* cordon-audit RECORD: a cleaner runs it for a keeper that was killed, once the sandbox is dead. */
#include "os/cleaner.h"
#include "os/helper.h"
#include "workspace/audit/record.h"

#include <fcntl.h>

int audit_main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    audit_record_finish(AT_FDCWD, argv[1], CLEANER_JOB_FOLDER_FD);
    return 0;
}
