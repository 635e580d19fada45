#!/bin/sh
# For the scenarios: "plant" leaves what a lost container leaves, and "cleared" checks what became of it.
set -eux
cd /sandbox/.hermes

listening() { grep -q ":$(printf %04X "$1") 00000000:0000 0A" /proc/net/tcp; }

# A process that has ended has no arguments, whether or not it has been reaped.
running() { grep -qs . "/proc/$(cat "$1")/cmdline"; }

forward() {
  socat "TCP-LISTEN:$1,bind=127.0.0.1,fork,reuseaddr" TCP:127.0.0.1:1 >/dev/null 2>&1 &
  echo $! >"/tmp/$2.pid"
  until listening "$1"; do sleep 0.1; done
}

case $1 in
plant)
  # The gateway's own interpreter and user, and its command as an argument.
  /opt/hermes/bin/python3 -c 'import time; time.sleep(3600)' 'hermes gateway run' >/dev/null 2>&1 &
  echo $! | tee /tmp/decoy.pid runtime/gateway.pid >runtime/gateway.lock
  echo kept >/sandbox/kept
  ln -s /sandbox/kept gateway.pid
  forward 18642 orphan
  forward 18643 bystander
  ;;
cleared)
  test ! -e runtime/gateway.pid
  test ! -e runtime/gateway.lock
  test ! -L gateway.pid
  test "$(cat /sandbox/kept)" = kept
  if running /tmp/orphan.pid; then exit 1; fi
  running /tmp/bystander.pid
  running /tmp/decoy.pid
  ;;
*) exit 2 ;;
esac
