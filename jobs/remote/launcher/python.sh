# The last step of enter.sh: decide whether the set-up worked, and become its Python.

fail() {
    echo "muster: $1" >&2
    exit 1
}

# A line that failed is let pass only if it cannot have left the job with the wrong Python.
check_setup() {
    local command loads='(^|[ /])(activate|(module|spack) +(load|add|swap|switch)|ml )'
    while read -r command; do
        [[ $command ]] || continue
        [[ $command =~ $loads ]] && fail "\`$command\` failed."
        [[ ! $image && $python != */* && $(type -P "$python") == "$MUSTER_PYTHON_BEFORE" ]] &&
            fail "\`$command\` failed, and the set-up provided no $python of its own."
        export MUSTER_SETUP_WARNING="In the environment's set-up, \`$command\` failed."
    done <<<"$MUSTER_FAILED"
    ((MUSTER_LAST_STATUS == 0)) || fail "Its last command failed with status $MUSTER_LAST_STATUS."
}

find_container() {
    local program
    program=$(type -P apptainer || type -P singularity) ||
        fail "Neither apptainer nor singularity is on the PATH."
    [[ -e $image || $image == *://* ]] || fail "The image $image does not exist."
    container=("$program" exec)
    [[ -e /dev/nvidiactl ]] && container+=(--nv)
    [[ $MUSTER_BIND ]] && container+=(--bind "$MUSTER_BIND")
    container+=("$image")
}

python=${MUSTER_PYTHON/#\~\//$HOME/}
image=${MUSTER_IMAGE/#\~\//$HOME/}
container=()
check_setup
if [[ $image ]]; then
    find_container
elif [[ ! -x $(type -P "$python") ]]; then
    fail "There is no Python called $python."
fi
eval "set -- $MUSTER_ARGUMENTS"
unset MUSTER_{LAUNCHER,SHELL,SETUP,PYTHON,PYTHON_BEFORE,IMAGE,BIND,ARGUMENTS,FAILED,LAST_STATUS}
exec "${container[@]}" "$python" "$@"
