#!/bin/sh
# Counts to STEPS, and survives preemption: it saves when warned, exits, and resumes when requeued.
#
#   evenhand submit --resources vcores=1 --wait -- examples/checkpoint.sh [STEPS [SECONDS_A_STEP]]
set -eu
steps=${1:-60}
pause=${2:-1}

# Every attempt at a unit has the same app and index. Its next may be on another node, so keep
# checkpoints where all nodes see them.
checkpoint="$EVENHAND_APP.$EVENHAND_INDEX.checkpoint"

step=0
if [ -f "$checkpoint" ]; then
    step=$(cat "$checkpoint")
    echo "resuming after step $step"
fi

# Only take note of the warning, so that no step is saved half done.
warned=false
trap 'warned=true' TERM

while [ "$step" -lt "$steps" ]; do
    if $warned; then
        # The kill may come at any moment, so the old checkpoint is replaced in one move.
        echo "$step" > "$checkpoint.new"
        mv "$checkpoint.new" "$checkpoint"
        echo "saved after step $step"
        # An exit with 0 would say that the work is done.
        exit 1
    fi
    # The warning reaches `sleep` too, and cuts this step short.
    sleep "$pause" || continue
    step=$((step + 1))
    echo "step $step"
done
rm -f "$checkpoint"
