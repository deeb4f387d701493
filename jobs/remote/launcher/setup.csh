# Runs set-up lines that are written for csh. A syntax error or a missing file ends this shell.

if ($?MODULESHOME && "`alias module`" == "") then
    if (-r "$MODULESHOME/init/csh") source "$MODULESHOME/init/csh"
endif
setenv MUSTER_PYTHON_BEFORE "`/bin/sh -c 'command -v $MUSTER_PYTHON:q'`"

source "$MUSTER_SETUP"
setenv MUSTER_LAST_STATUS $status
exec /bin/bash -p "$MUSTER_LAUNCHER/python.sh"
