# The last step of enter.sh: decide whether the set-up worked, and become its Python.

fail() {
    echo "muster: $1" >&2
    exit 1
}

# The set-up's own lines that failed under tcsh. The trace also has the lines that they sourced
# or evaluated, and shows `module` and `conda` as their aliases expand.
failed_in_csh() {
    local status command current= lines=$'\n'$(<"$MUSTER_SETUP")$'\n'
    local module='^eval .* t?csh ([^`]*)`' conda='^source .*/conda\.csh"? (activate .*)'
    lines=${lines//[[:blank:]]/}
    while read -r status command; do
        if [[ $command =~ $module ]]; then
            command="module ${BASH_REMATCH[1]}"
        elif [[ $command =~ $conda ]]; then
            command="conda ${BASH_REMATCH[1]}"
        elif [[ $command == "test 0 = 1"* ]]; then
            status=1 # How `module` fails. Its alias loses the status before an `&&`.
        elif [[ $command != "setenv MUSTER_LAST_STATUS"* ]]; then
            [[ $command && $lines == *$'\n'"${command//[[:blank:]]/}"[$'\n#']* ]] || continue
        fi
        [[ $status == 0 ]] || echo "$current"
        current=$command
    done <"$MUSTER_TRACE"
    rm -f "$MUSTER_TRACE"
}

has_fallen_back() {
    [[ ! $image && $python != */* && $(type -P "$python") == "$MUSTER_PYTHON_BEFORE" ]]
}

# Activation succeeds even where the environment's Python is missing, or is a link to nothing.
check_activation() {
    local prefix=${VIRTUAL_ENV:-$CONDA_PREFIX}
    [[ $prefix && $(<"$MUSTER_SETUP") == *activate* && ! -x $prefix/bin/$python ]] &&
        has_fallen_back && fail "$prefix has no working $python."
}

# A line that failed is let pass only if it cannot have left the job with the wrong Python.
check_setup() {
    local command loads='(^|[ /])(activate|(module|spack) +(load|add|swap|switch)|ml )'
    while read -r command; do
        [[ $command ]] || continue
        [[ $command =~ $loads ]] && fail "\`$command\` failed."
        has_fallen_back &&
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
[[ $MUSTER_TRACE ]] && MUSTER_FAILED=$(failed_in_csh)
check_setup
check_activation
if [[ $image ]]; then
    find_container
elif [[ ! -x $(type -P "$python") ]]; then
    fail "There is no Python called $python."
fi
eval "set -- $MUSTER_ARGUMENTS"
unset MUSTER_{LAUNCHER,SHELL,SETUP,PYTHON,IMAGE,BIND,ARGUMENTS}
unset MUSTER_{PYTHON_BEFORE,TRACE,FAILED,LAST_STATUS}
exec "${container[@]}" "$python" "$@"
