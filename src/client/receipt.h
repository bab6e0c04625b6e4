/* The caller's side of a receipt: it is ordered before the command starts, and issued from the result. */
#pragma once

#include "client/exec.h"
#include "os/report_file.h"
#include "store/receipt/statement.h"

/* Zeroed is no receipt. */
struct receipt_order {
    bool wanted;
    struct request request;
    struct report_file file;
};

/* If the command or its policy asks for one, makes sure now of the key and the file, so that nothing runs whose receipt
 * could not be issued. Call receipt_order_free either way. */
int receipt_order(struct receipt_order *order, const cordon_command *command, cordon_error *error);
void receipt_order_free(struct receipt_order *order);

/* Signs the result and writes the file, if a receipt was ordered. The result gains "receipt_id", and "receipt_error" if
 * either failed. Returns `result`, which may be NULL. */
cordon_result *receipt_issue(struct receipt_order *order, cordon_result *result);

/* result_from_error, with the receipt that the command asks for. `command` may be NULL. */
cordon_result *result_of_refusal(const cordon_command *command, const cordon_error *cause);

/* report_file_open, but refuses a path through a link that an earlier sandbox could have left. `policy` may be NULL. */
int report_open(struct report_file *file, const char *path, const cordon_policy *policy, cordon_error *error);
