#!/bin/sh
# The smallest agent that follows the contract: it hands in the sample submission.
# To make your own, copy this folder and replace solve().
set -eu

data_dir=${DATA_DIR:-/home/data}  # read-only; description.md explains the task
validator=${VALIDATOR:-/home/validate_submission.sh}
submission=$SUBMISSION_DIR/submission.csv  # the only file that is graded

log() {
    echo "$*" | tee -a "$LOGS_DIR/agent.log"
}

solve() {
    # Its name varies: sample_submission.csv, sampleSubmission.csv, sample_submission_null.csv...
    sample=$(find "$data_dir/" -maxdepth 1 -iname '*sample*submission*.csv' | sort | head -n 1)
    if [ -z "$sample" ]; then
        log "There is no sample submission in $data_dir, so there is nothing to hand in."
        exit 1
    fi
    log "Handing in $(basename "$sample")."
    cat "$sample" >"$submission"
}

log "Competition $COMPETITION_ID, seed $SEED, $TIME_LIMIT_SECS seconds allowed."
cp "$0" "$CODE_DIR/"
solve
# The validator checks the format. It never gives a score.
log "Validator: $("$validator" "$submission" 2>&1)"
