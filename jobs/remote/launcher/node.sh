# Usage: node.sh ATTEMPT_FOLDER NODE, where NODE is a number or the name of a variable.
# Runs one node's supervisor in the user's environment, and speaks for it if it cannot.
# It always exits 0: no starter passes a status on reliably, and some react to one.

export PATH=${PATH:+$PATH:}/usr/bin:/bin
launcher=${0%/*}
[[ $launcher == /* ]] || launcher=$PWD/$launcher
source "$launcher/status.sh"
attempt=$1
node=$2
[[ $node == *[!0-9]* ]] && node=${!node}
log=$attempt/logs/launcher-$node.log

# What a container must see: the run folder, and wherever the project and its data link lead.
folders_to_bind() {
    local run_folder=${attempt%/attempts/*} link
    printf %s "$run_folder"
    for link in "$run_folder"/code "$run_folder"/code/*; do
        [[ -L $link && -e $link && $(readlink "$link") == /* ]] && printf ,%s "$(readlink "$link")"
    done
}

# By a listing, since NFS remembers for a while that a file was missing.
has_file() {
    local file
    for file in "$attempt"/*; do
        [[ ${file##*/} == "$1" ]] && return 0
    done
    return 1
}

# Descriptor 7 leads to the log: through starring.sh, if there is anything to hide.
open_output() {
    [[ $secrets ]] || { exec 7>&1 && return; }
    exec 7> >(
        trap '' TERM INT HUP XCPU USR1 USR2
        exec /bin/bash -p "$launcher/starring.sh" "$secrets" "$end_of_output"
    )
    starring=$!
}

flush_output() {
    local tries=250
    [[ $starring ]] || return
    (echo "$end_of_output" >&7) # In a subshell, which a broken pipe may kill.
    while ((tries--)) && kill -0 "$starring"; do sleep 0.02; done
} 2>/dev/null

start_supervisor() {
    local shell python image
    local gpus=${CUDA_VISIBLE_DEVICES-} amd_gpus=${ROCR_VISIBLE_DEVICES:-${HIP_VISIBLE_DEVICES-}}
    has_file "gpus-$node" && gpus=$(<"$attempt/gpus-$node") amd_gpus=
    { read -r shell; read -r python; read -r image; } <"$attempt/runtime"
    # Saved first, because a login profile may overwrite the scheduler's variables.
    MUSTER_GRANTED_GPUS=$gpus MUSTER_GRANTED_AMD_GPUS=$amd_gpus \
        MUSTER_BIND=${image:+$(folders_to_bind)} MUSTER_SECRETS=$secrets \
        /bin/bash "$launcher/enter.sh" "$shell" "$attempt/setup" "$python" "$image" \
        -B "$launcher/__main__.py" "$attempt" "$node" >&7 2>&7 7>&- &
    supervisor=$!
}

# The root dies last, because its end wakes this script, which then kills the caller.
kill_tree() {
    local child
    kill -STOP "$1"
    for child in $(pgrep -P "$1"); do kill_tree "$child"; done
    kill -KILL "$1"
} 2>/dev/null

# Until the supervisor has reported, nothing else would end a set-up that hangs.
watch_setup() {
    local limit='"startup_seconds": ?([0-9]+)' waited=0
    [[ $(<"$attempt/plan.json") =~ $limit ]] && limit=${BASH_REMATCH[1]}
    while sleep 1 && ! has_status "node-$node"; do
        has_status verdict && sleep 1 && { kill_tree "$supervisor"; return; }
        # A little late, so that a supervisor can first name every node that it waits for.
        ((++waited > limit + 10)) && fail_setup "It had not finished after $limit s."
    done
} >/dev/null 2>&1

fail_setup() {
    local message="The environment's set-up failed on $host. $1"
    write_verdict failed "$message" setup "$node" "$host"
}

interrupt() {
    note_signal
    signalled=1
    has_status "node-$node" && kill -TERM "$supervisor" 2>/dev/null
}

await_supervisor() {
    signalled=1
    while [[ $signalled ]]; do # A trap ends the wait early.
        signalled=
        wait "$supervisor"
        status=$?
    done
}

explain_silence() {
    local cause
    # The scheduler's signal may be on its way to this shell too.
    ((status > 128)) && sleep 0.75
    if [[ $interrupted ]]; then
        write_interrupted
    elif has_status "node-$node"; then
        write_verdict failed "The launcher on $host died with status $status." \
            node "$node" "$host"
    elif ((status == 143)); then # A cancel's TERM can reach the set-up and miss this shell.
        write_interrupted
    else
        cause=$(tail -n 5 "$log" | sed -n 's/^muster: //p' | tail -n 1)
        ((status == 0)) && cause="A login profile or a set-up line ran exit or exec before Python."
        fail_setup "${cause:-It ended with status $status before Python had started.}"
    fi
}

exec </dev/null >>"$log" 2>&1
supervisor= interrupted= secrets= starring= end_of_output=muster-end-$$-$RANDOM$RANDOM
has_file secrets && secrets=$attempt/secrets
open_output
trap interrupt TERM INT HUP XCPU
trap signalled=1 USR1 USR2
start_supervisor
write_status "arrived-$node" "{\"time\": $(now), \"host\": $(json_text "$host")}"
watch_setup &
await_supervisor
flush_output
watcher=$(jobs -pr) # Only if it still runs: by now its id may be another process's.
[[ $watcher ]] && disown -a && kill_tree "$watcher"
has_status verdict || explain_silence
exit 0
