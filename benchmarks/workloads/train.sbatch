#!/bin/bash -l
#SBATCH --nodes=3
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=6
#SBATCH --mem=12G
#SBATCH --time=10
source setup.sh
read -r a b c < <(scontrol show hostnames | xargs)
port=$((20000 + SLURM_JOB_ID * 5))
cluster="{\"chief\": [\"$a:$port\"], \"ps\": [\"$b:$((port + 1))\"],
    \"worker\": [\"$a:$((port + 2))\", \"$b:$((port + 3))\", \"$c:$((port + 4))\"]}"
role() { echo "{\"cluster\": $cluster, \"task\": {\"type\": \"$1\", \"index\": $2}}"; }
export cluster
export -f role

srun --overlap bash -c 'TF_CONFIG=$(role worker $SLURM_PROCID) exec python server.py' &
TF_CONFIG=$(role ps 0) srun --overlap --nodes=1 --ntasks=1 --nodelist="$b" python server.py &
# Slurm stops the servers when this script ends.
TF_CONFIG=$(role chief 0) python train.py "$@"
