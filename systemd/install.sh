#!/bin/sh
# Installs the units, the user, its folders and the udev rules, and compiles the numerical code.
# It starts nothing, changes no station, and can be run again.
# With DESTDIR set, it all goes under that folder instead of /.
set -eu
here=$(dirname "$0")
root=${DESTDIR:-}

put() {
    install -D -m 644 "$here/$1" "$root/etc/$2"
}

for unit in surfgrade.service surfgrade-worker@.service surfgrade-realitycapture.service; do
    put "$unit" "systemd/system/$unit"
    put common.conf "systemd/system/$unit.d/10-common.conf"
done
put udev.rules udev/rules.d/69-surfgrade.rules
put sysusers.conf sysusers.d/surfgrade.conf
put tmpfiles.conf tmpfiles.d/surfgrade.conf
systemd-sysusers ${root:+"--root=$root"} surfgrade.conf
systemd-tmpfiles ${root:+"--root=$root"} --create surfgrade.conf

if [ -z "$root" ]; then
    systemctl daemon-reload
    udevadm control --reload
    udevadm trigger --subsystem-match=usb --subsystem-match=tty
    echo "Compiling the numerical code for the service" >&2
    runuser -u surfgrade -- env NUMBA_CACHE_DIR=/var/cache/surfgrade/numba \
        /opt/surfgrade/bin/surfgrade precompile ||
        echo "That failed, so the service will compile the code when it measures its first sample" >&2
fi
