# Usage: guard.sh MARK, with a pipe from the supervisor as its input.
# When the pipe closes, however the supervisor ended, kill all that is left of one task.
# Schedulers signal only the job's own process group, and PR_SET_PDEATHSIG misses grandchildren.

trap '' HUP INT TERM USR1 USR2
read -r group
read -r _
[ -n "$group" ] && kill -s KILL -- "-$group"

# A child that left the group still carries the mark.
for file in $(grep -lsxzF "MUSTER_MARK=$1" /proc/[0-9]*/environ); do
    process=${file#/proc/}
    kill -s KILL "${process%/environ}"
done
