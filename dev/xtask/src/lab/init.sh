#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. /suites has a call of `suite` for each test binary.
/bin/busybox --install -s /bin
export PATH=/bin:/usr/bin HOME=/tmp PERFUSE_CACHE=/cache PERFUSE_GUEST=1 PERFUSE_GUEST_OUTBOX=/export
mount -t devtmpfs dev /dev
exec </dev/null >/dev/console 2>&1
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t tracefs tracefs /sys/kernel/tracing
mount -t cgroup2 cgroup2 /sys/fs/cgroup
# A child cgroup has no perf_event controller until its parent enables some other one.
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
# Emulated interrupts are slow enough for the kernel to lower its sample rate for good.
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
ip link set lo up
dmesg -n 1
printf '\n@@kernel %s\n' "$(uname -rm)"

suite() {
    echo "@@suite $1"
    shift
    echo 2 >/proc/sys/kernel/perf_event_paranoid
    # The pipe hides the terminal from the tests.
    { "$@"; echo "@@status $?"; } 2>&1 | cat
}

# shellcheck source=/dev/null
. /suites
tar -cz -C / export | od -An -v -tx1 | sed 's/^/@@export /'
echo '@@end of tests'
dmesg | tail -n 30
# Changing the terminal's settings waits for its output.
stty -F /dev/console opost
poweroff -f
