#!/bin/sh
# The steps of try_systemd.py. They run inside its container.
set -eu
test -d /opt/trial
trap '[ $? = 0 ] || journalctl --no-pager -n 60 -u "surfgrade*"' EXIT
python=/opt/surfgrade/bin/python
home=/var/lib/surfgrade

as_station() { setpriv --reuid=surfgrade --regid=surfgrade --clear-groups "$@"; }
ask() { as_station /opt/surfgrade/bin/surfgrade "$@" --config $home/station.toml; }
show() { systemctl show --value -p "$1" surfgrade; }
await_restart() {
    for _ in $(seq 150); do
        [ "$(show NRestarts) $(show SubState)" = "$1 running" ] && return
        sleep 1
    done
    return 1
}

python3 -m venv --without-pip /opt/surfgrade
printf '/opt/source/src\n/opt/packages\n' > "$(echo /opt/surfgrade/lib/*/site-packages)/trial.pth"
printf '#!%s\nfrom surfgrade.cli import main\nmain()\n' $python > /opt/surfgrade/bin/surfgrade
chmod +x /opt/surfgrade/bin/surfgrade
# With DESTDIR set, the script leaves udev alone, which a container does not have.
DESTDIR=/ sh /opt/source/systemd/install.sh
systemctl daemon-reload

cd $home
port=$(as_station env HOME=$home $python /opt/source/scripts/trial_station.py $home)
cat > /etc/surfgrade/realitycapture.toml <<END
port = $port
[realitycapture]
command = ["$python", "-m", "surfgrade.simulators.realitycapture"]
END
echo "port = $port" > /etc/surfgrade/worker.toml

systemctl start surfgrade surfgrade-worker@1 surfgrade-realitycapture
grep -q '^Seccomp:.2' "/proc/$(show MainPID)/status"
echo "ok: all three units start"
systemctl stop surfgrade-worker@1
ask trigger --line powder --wait --timeout-s 400 --json | grep -q '"features"'
echo "ok: the simulated rig takes a sample in the sandbox, and the other unit measures it"
systemctl stop surfgrade-realitycapture
[ "$(show NRestarts)" = 0 ]

kill -KILL "$(show MainPID)"
await_restart 1
echo "ok: a killed station is restarted"

kill -STOP "$(show MainPID)"
await_restart 2
journalctl -u surfgrade | grep -q "Watchdog timeout"
ask status > /dev/null
echo "ok: the watchdog restarts a frozen station"

ask trigger --line powder > /dev/null
systemctl stop surfgrade
[ "$(show Result) $(show ExecMainStatus)" = "success 0" ]
[ -z "$(ps -o pid= -u surfgrade)" ]
echo "ok: it stops cleanly just after a trigger, and leaves no process"
echo "all steps passed"
