#!/usr/bin/env bash
# Runs the demo through the slurm profile on a one-node cluster on loopback, and compares its
# metrics with those of `make demo`. Then it submits one job that asks for a GPU, which Slurm
# grants as a device file that does not compute.
#
# It needs root on a Debian machine that has no Slurm in use.
set -euo pipefail
cd "$(dirname "$0")/../.."
export PATH="$PWD/.venv/bin:$PATH"

# Job steps read this path whatever SLURM_CONF says.
conf=/etc/slurm/slurm.conf gres=/etc/slurm/gres.conf
if [ -e $conf ] || [ -e $gres ]; then
    echo "$conf or $gres exists; this script will not replace a cluster's configuration" >&2
    exit 1
fi
if ! command -v slurmd >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq slurmctld slurmd slurm-client munge
fi

state=$(mktemp -d)
chmod 755 "$state"
stop() {
    jobs -p | xargs -r kill
    wait
    rm -rf $conf $gres "$state"
}
trap stop EXIT

host=$(hostname -s)
cat >$conf <<CONF
ClusterName=loopback
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MinJobAge=3600
GresTypes=gpu
NodeName=$host NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000 Gres=gpu:1
PartitionName=main Nodes=ALL State=UP
PartitionName=cards Nodes=ALL State=UP
CONF
echo "Name=gpu File=/dev/null" >$gres
mungekey --create --keyfile "$state/munge.key"
munged --foreground --force --key-file "$state/munge.key" --socket "$state/munge.socket" \
    --pid-file "$state/munge.pid" --seed-file "$state/munge.seed" 2>"$state/munged.log" &
sleep 1
slurmctld -D 2>"$state/slurmctld.log" &
slurmd -D 2>"$state/slurmd.log" &
for _ in $(seq 30); do
    [ "$(sinfo --noheader --format %t 2>/dev/null)" = idle ] && break
    sleep 1
done
sinfo

# There is no accounting database here, so job states come from squeue.
rm -rf results/demo-slurm
submit() {
    snakemake --profile workflow/profiles/slurm --slurm-no-account --slurm-status-command squeue \
        --slurm-init-seconds-before-status-checks 5 --seconds-between-status-checks 3 \
        --default-resources slurm_partition=main --configfile config/demo.yaml "$@"
}
submit --config name=demo-slurm gpu_partition=cards
python tests/cluster/same_metrics.py demo-slurm

# The job must reach the GPU partition with a GPU and four cores. Unless the machine has a real
# one, it must then stop and say that it cannot use it.
rm results/demo-slurm/features/pascal50s/classic/images/0.safetensors
CROSSGROUND_FEATURE_STORE=$state/store submit --retries 0 \
    --until encode_images --config name=demo-slurm gpu_partition=cards device=cuda ||
    grep "cannot use cuda" results/demo-slurm/logs/encode_images/pascal50s/classic/0.log
squeue --states all --noheader --Format partition,numcpus,tres-per-job,tres-per-node |
    sort | uniq -c | tee "$state/jobs"
grep -Eq '^ *1 cards +4 .*gpu' "$state/jobs"
if grep -q 'main.*gpu' "$state/jobs"; then exit 1; fi
