/* The caller's side of a receipt: it is prepared before the command starts, and issued from the result. */
#pragma once

#include "client/command.h"
#include "client/report_path.h"
#include "client/result.h"
#include "store/receipt/statement.h"

/* Zeroed is no receipt. */
struct pending_receipt {
    bool wanted;
    struct statement_request request;
    struct report_file file;
};

/* If the command or its policy asks for one, makes sure now of the key and the file, so that nothing runs whose receipt
 * could not be issued. Call receipt_release either way. */
int receipt_prepare(struct pending_receipt *receipt, const cordon_command *command, cordon_error *error);
void receipt_release(struct pending_receipt *receipt);

/* Signs the result and writes the file, if a receipt is wanted. The result gains "receipt_id", and "receipt_error" if
 * either failed. Returns `result`, which may be NULL. */
cordon_result *receipt_issue(struct pending_receipt *receipt, cordon_result *result);

/* result_from_error, with the receipt that the command asks for. `command` may be NULL. */
cordon_result *result_of_refusal(const cordon_command *command, const cordon_error *cause);
