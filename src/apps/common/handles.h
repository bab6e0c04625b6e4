/* Releases the handles of cordon.h at the end of a scope. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

static inline void release_policy(cordon_policy **policy)
{
    cordon_policy_free(*policy);
}
#define AUTO_POLICY AUTO(release_policy)

static inline void release_command(cordon_command **command)
{
    cordon_command_free(*command);
}
#define AUTO_COMMAND AUTO(release_command)

static inline void release_exec(cordon_exec **exec)
{
    cordon_exec_free(*exec);
}
#define AUTO_EXEC AUTO(release_exec)

static inline void release_result(cordon_result **result)
{
    cordon_result_free(*result);
}
#define AUTO_RESULT AUTO(release_result)

static inline void release_sandbox(cordon_sandbox **sandbox)
{
    cordon_sandbox_free(*sandbox);
}
#define AUTO_SANDBOX AUTO(release_sandbox)

static inline void release_logs(cordon_logs **logs)
{
    cordon_logs_free(*logs);
}
#define AUTO_LOGS AUTO(release_logs)

static inline void release_file(cordon_file **file)
{
    cordon_file_free(*file);
}
#define AUTO_FILE AUTO(release_file)
