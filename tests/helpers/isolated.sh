#!/usr/bin/env bash
# Runs a command in a new network namespace. WebRTC needs an interface besides loopback;
# a veth pair with both ends inside gives it one that reaches no other host.
exec unshare --net --map-root-user bash -ec '
  ip link set lo up
  [ -z "${LOOPBACK_ONLY:-}" ] || exec "$@"
  ip link add veth0 type veth peer name veth1
  ip address add 10.99.0.1/24 dev veth0
  ip link set veth0 up
  ip link set veth1 up
  ip route add default dev veth0
  exec "$@"' bash "$@"
