package e2e_test

const dockerCaseImage = `
-- layerproof.yaml --
version: 1
images: {app: {dockerfile: Dockerfile}}
-- Dockerfile --
FROM BUSYBOX
RUN mkdir /data /run && echo seeded > /data/seed && chown -R app /data && chmod 750 /run
ENV GREETING=hello
VOLUME /data /missing
STOPSIGNAL SIGUSR1
WORKDIR /home/app
USER app
ENTRYPOINT ["sh", "-c"]
CMD ["echo the default; exit 5"]
`

func shell(script string) dockerCommand { return dockerCommand{Run: []string{"sh", "-c", script}} }

func startStep(args ...string) dockerStep { return dockerStep{Start: append([]string{}, args...)} }
func execStep(script string) dockerStep   { return dockerStep{dockerCommand: shell(script)} }

const (
	showIdentity     = `grep -E '^(Uid|Gid)' /proc/self/status; id -G | tr ' ' '\n' | sort -un; echo $HOME`
	showCapabilities = `grep -E '^(Cap|NoNewPrivs|Seccomp:)' /proc/self/status`
	// The orphan outlives its parent, which could otherwise reap it. It has ended, or is a zombie, once it is no longer
	// asleep or running.
	countZombies = `(until [ -e /tmp/orphaned ]; do sleep 0.05; done & echo $! > /tmp/orphan); touch /tmp/orphaned
		while grep -qs '^State:.[RSD]' /proc/$(cat /tmp/orphan)/status; do sleep 0.05; done
		sleep 0.3; cat /proc/[0-9]*/status 2> /dev/null | grep -c '^State:.Z'`
	sleeper = "echo ready; exec sleep 600"
	// A shell runs a trap at once only while it is in wait.
	idle = "; echo ready; while true; do sleep 600 & wait; done"
)

var (
	asRoot     = settings{User: "root"}
	awaitReady = dockerStep{Wait: map[string]any{"log": "ready"}}
	awaitExit  = dockerStep{Wait: map[string]any{"exit": "any"}}
	// This is for a process that will not exit.
	awaitExitBriefly = dockerStep{Wait: awaitExit.Wait, Timeout: "1s"}
)

var dockerCases = []dockerCase{
	// Users and groups.
	{Name: "the image's user", dockerCommand: shell(showIdentity)},
	{Name: "root", dockerCommand: shell(showIdentity), settings: asRoot},
	{Name: "a known number", dockerCommand: shell(showIdentity), settings: settings{User: "1000"}},
	{Name: "an unknown number", dockerCommand: shell(showIdentity), settings: settings{User: "4242"}},
	{Name: "a user and a group", dockerCommand: shell(showIdentity), settings: settings{User: "app:staff"}},
	{Name: "two unknown numbers", dockerCommand: shell(showIdentity), settings: settings{User: "7:8"}},

	// The environment.
	{Name: "the variables", dockerCommand: shell(`env | grep -v ^HOSTNAME= | sort`), settings: settings{Env: map[string]string{"HOME": "/other", "EMPTY": ""}}},
	{Name: "HOSTNAME", dockerCommand: shell(`env | grep -cx "HOSTNAME=$(hostname)"`)},
	{Name: "HOSTNAME when it is given", dockerCommand: shell(`env | grep ^HOSTNAME`), settings: settings{Env: map[string]string{"HOSTNAME": "mine"}}},
	{Name: "a working folder that is missing", dockerCommand: shell(`pwd; stat -c '%a %u' .; umask`), settings: settings{Workdir: "/new/folder"}},
	{Name: "no input", dockerCommand: shell(`readlink /proc/self/fd/0; cat; ls /proc/self/fd`)},
	{Name: "streams by their names", dockerCommand: dockerCommand{Run: shell(`cat /dev/stdin > /dev/stdout; echo e > /dev/stderr`).Run, Stdin: "fed\n"}},

	// Process 1, signals and exit codes.
	{Name: "an exit code", dockerCommand: shell(`exit 200`)},
	{Name: "the signals at the start", dockerCommand: dockerCommand{Run: []string{"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"}}},
	{Name: "the command is process 1", dockerCommand: shell(`echo $$ $PPID; cat /proc/1/comm; true`), nestedOnly: true},
	{Name: "process 1 cannot kill itself", dockerCommand: shell(`kill -9 $$; echo alive`), nestedOnly: true},
	{Name: "root writes to the streams of process 1", dockerCommand: shell(`echo out > /proc/1/fd/1; echo err > /proc/1/fd/2`), settings: asRoot},
	{Name: "a user writes to the streams of process 1", dockerCommand: shell(`echo out > /proc/1/fd/1`), nestedOnly: true},
	{Name: "what is left running ends too", dockerCommand: shell(`(sleep 30; echo late) & echo done`)},
	{Name: "under an init", dockerCommand: shell(`echo $PPID; kill -9 $$`), Init: true},

	// Capabilities and system calls.
	{Name: "the capabilities of root", dockerCommand: shell(showCapabilities), settings: asRoot},
	{Name: "the capabilities of a user", dockerCommand: shell(showCapabilities)},
	{Name: "the capabilities under an init", dockerCommand: shell(showCapabilities), settings: asRoot, Init: true},
	{Name: "all dropped", dockerCommand: shell(showCapabilities + "; touch /home/app/x"), settings: settings{User: "root", Drop: []string{"all"}}},
	{Name: "all dropped but one", dockerCommand: shell(showCapabilities), settings: settings{User: "root", Drop: []string{"all"}, Add: []string{"chown"}}},
	{Name: "one dropped", dockerCommand: shell(showCapabilities + "; chown app /etc/group"), settings: settings{User: "root", Drop: []string{"chown"}}},
	{Name: "one added for a user", dockerCommand: shell(showCapabilities), settings: settings{Add: []string{"sys_ptrace"}}, nestedOnly: true},
	{Name: "no new privileges", dockerCommand: shell(showCapabilities), settings: settings{NoNewPrivileges: true}},
	{Name: "mounting", dockerCommand: shell(`mount -t tmpfs none /tmp 2> /dev/null`), settings: asRoot},
	{Name: "mounting with sys_admin", dockerCommand: shell(`unshare -u true && ` + showCapabilities), settings: settings{User: "root", Add: []string{"sys_admin"}}, nestedOnly: true},
	{Name: "a user namespace", dockerCommand: shell(`unshare -U true`)},
	{Name: "a personality", dockerCommand: shell(`linux32 true; echo $?; chroot / true`), settings: asRoot},
	// No driver has this number, so an opening that is not refused finds no device.
	{Name: "a device of its own making", dockerCommand: shell(`for d in /tmp /dev /data; do mknod $d/x c 60 0 && cat $d/x 2>&1 | grep -cE 'denied|permitted'; done`), settings: asRoot},

	// Mounts.
	{Name: "the kernel's files", dockerCommand: shell(`for m in /proc/sys /sys; do grep " $m " /proc/mounts | tail -1 | cut -d' ' -f4 | cut -c1-2; done; ls /sys/firmware; wc -c < /proc/timer_list`), settings: asRoot},
	{Name: "the devices", dockerCommand: shell(`find /dev -maxdepth 2 -type c -o -type b | sort; head -c 4 /dev/zero | wc -c; stat -c %a /dev/shm`)},
	{Name: "the network's files", dockerCommand: shell(`echo '127.0.0.9 db' >> /etc/hosts && grep -c db$ /etc/hosts; grep -cx $(hostname) /etc/hostname`), settings: asRoot, nestedOnly: true},
	{Name: "a read-only root", dockerCommand: shell(`touch /tmp/x; touch /dev/shm/x`), ReadOnly: true},
	{Name: "volumes on a read-only root", dockerCommand: shell(`cat /data/seed; stat -c '%a %u' /data /missing; touch /data/x /missing/x /x`), ReadOnly: true, settings: asRoot},
	{Name: "a volume that the image lacks", dockerCommand: shell(`stat -c '%a %u' /missing; touch /missing/x`)},
	{Name: "a tmpfs", dockerCommand: shell(`ls /data; stat -c '%a %u' /tmp /run /new; stat -fc %T /new`), Tmpfs: []dockerTmpfs{{Path: "/tmp"}, {Path: "/run", UID: 1000}, {Path: "/new"}, {Path: "/data"}}},
	{Name: "a tmpfs on a read-only root", dockerCommand: shell(`touch /tmp/x /home/app/x; ls /tmp`), ReadOnly: true, Tmpfs: []dockerTmpfs{{Path: "/tmp"}}},
	{
		Name: "the size of a tmpfs, and programs on it", Tmpfs: []dockerTmpfs{{Path: "/a", Size: 65536}, {Path: "/b", Exec: true}}, nestedOnly: true,
		dockerCommand: shell(`stat -fc %b /a; for d in /a /b; do echo '#!/bin/true' > $d/x; chmod +x $d/x; $d/x; echo $?; done`),
	},

	// The network.
	{Name: "no network", dockerCommand: shell(`ip -o link | grep -c UP; ip route | wc -l`), Network: "none"},
	{Name: "a user binds port 80 with a network", dockerCommand: shell(`httpd -p 127.0.80.80:80 && wget -qO- http://127.0.80.80/none`), nestedOnly: true},
	{Name: "a user serves port 80", Scenario: []dockerStep{startStep("exec httpd -f -p 80"), {Wait: map[string]any{"port": 80}}}, nestedOnly: true},

	// Scenarios.
	{Name: "the default command", Scenario: []dockerStep{startStep(), {Wait: map[string]any{"log": "the default"}}, awaitExit}},
	{Name: "another entrypoint has no cmd", Entrypoint: []string{"sh", "-c", "exit $#", "sh"}, Scenario: []dockerStep{startStep(), awaitExit}},
	{Name: "no entrypoint", Entrypoint: []string{}, Scenario: []dockerStep{startStep("false"), awaitExit}},
	{Name: "an entrypoint that fails", Scenario: []dockerStep{startStep("exit 3")}},
	{Name: "an entrypoint that fails once it is ready", Scenario: []dockerStep{startStep("echo ready; exit 3"), awaitReady}},
	{Name: "an entrypoint that succeeds", Scenario: []dockerStep{startStep("exit 0")}},
	{Name: "an entrypoint that insists on being process 1", Scenario: []dockerStep{startStep(`[ $$ = 1 ] || exit 100; ` + sleeper), awaitReady}, nestedOnly: true},
	{Name: "TERM without a handler", Scenario: []dockerStep{startStep(sleeper), awaitReady, {Signal: "TERM"}, awaitExitBriefly}},
	{Name: "TERM with a handler", Scenario: []dockerStep{startStep("trap 'exit 42' TERM" + idle), awaitReady, {Signal: "TERM"}, awaitExit}},
	{Name: "TERM under an init", Init: true, Scenario: []dockerStep{startStep(sleeper), awaitReady, {Signal: "TERM"}, awaitExit}},
	{Name: "KILL", Scenario: []dockerStep{startStep(sleeper), awaitReady, {Signal: "KILL"}, awaitExit}},
	{Name: "a stop that has to kill", Scenario: []dockerStep{startStep("trap 'exit 0' TERM" + idle), awaitReady, {Stop: true, Timeout: "1s"}}},
	{Name: "a stop by the image's signal", Scenario: []dockerStep{startStep("trap 'exit 7' USR1" + idle), awaitReady, {Stop: true, Timeout: "60s"}, awaitExit}},
	{Name: "a stop under an init", Init: true, Scenario: []dockerStep{startStep(sleeper), awaitReady, {Stop: true, Timeout: "60s"}, awaitExit}},
	{Name: "zombies stay", Scenario: []dockerStep{startStep(sleeper), awaitReady, execStep(`until [ $(cat /proc/1/comm) = sleep ]; do :; done; ` + countZombies)}, nestedOnly: true},
	{Name: "an init reaps zombies", Init: true, Scenario: []dockerStep{startStep(sleeper), awaitReady, execStep(countZombies)}},
	{Name: "a command beside the entrypoint", Scenario: []dockerStep{startStep(sleeper), awaitReady, execStep(showIdentity + "; pwd; " + showCapabilities)}},
	{
		Name: "a command writes to the log", settings: asRoot,
		Scenario: []dockerStep{startStep(sleeper), awaitReady, execStep(`echo written > /proc/1/fd/1`), {Wait: map[string]any{"log": "written"}}},
	},
	{
		Name: "a restart keeps files and loses memory", Tmpfs: []dockerTmpfs{{Path: "/tmp"}},
		Scenario: []dockerStep{
			startStep("for d in . /data /tmp /dev/shm; do echo start >> $d/starts; done; " + sleeper), awaitReady, {Restart: true}, awaitReady,
			execStep(`wc -l starts /data/starts /tmp/starts /dev/shm/starts`),
		},
	},
}
