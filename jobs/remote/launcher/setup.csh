# Runs set-up lines that are written for csh, and traces each command's status for python.sh.

if ($?MODULESHOME && "`alias module`" == "") then
    if (-r "$MODULESHOME/init/csh") source "$MODULESHOME/init/csh"
endif
# conda.csh does not initialise itself if the alias exists, so leave a set-up that sources it alone.
if ("`alias conda`" == "" && ! { grep -qF conda.csh "$MUSTER_SETUP" }) then
    alias conda 'source "`env conda info --base`/etc/profile.d/conda.csh"'
endif
# A virtualenv's activate.csh stops at an undefined prompt.
if (! $?prompt) set prompt = ""
setenv MUSTER_PYTHON_BEFORE "`which $MUSTER_PYTHON:q`"

# tcsh runs this before each command, so a line of the trace has the status of the one before.
alias postcmd 'echo $status \!#:q >>! "$MUSTER_TRACE"'
source "$MUSTER_SETUP"
setenv MUSTER_LAST_STATUS $status
unalias postcmd
exec /bin/bash -p "$MUSTER_LAUNCHER/python.sh"
