//go:build cluster && linux

package guest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The guest's files and manifests name some of these too.
const (
	loopback   = "127.0.0.1"
	apiInGuest = "10.0.2.100"

	sshPort, kubeletPort, apiPort, kedaPort = "16022", "16250", "16443", "16444"
	etcdPort, etcdPeerPort                  = "16379", "16380"
)

var processes = []string{"qemu", "kube-controller-manager", "kube-scheduler", "kube-apiserver", "etcd"}

// Config says what a guest is made of.
type Config struct {
	// Cache is the folder for all that is built, and for the running guest.
	Cache string
	// Programs is the folder of Kubernetes' programs and etcd, and CoreDNS the path of that program.
	Programs, CoreDNS string
	// Images are imported when the disk is built. Each writes an archive, and its key has to change when that would.
	Images map[string]func(g *Guest, archive string)
	// Keep leaves the cluster running after the test. The next test takes it over.
	Keep bool
}

// A Guest is a running cluster.
type Guest struct {
	Config
	t testing.TB
	// disk is the folder of the disk that it has started from.
	disk string
}

// Start takes over the cluster that was kept, or starts an empty one. It first builds what the cache lacks.
func Start(t testing.TB, config Config) *Guest {
	g := &Guest{Config: config, t: t}
	// The cache has the guest's keys.
	g.must(os.MkdirAll(g.Cache, 0o700))
	g.must(os.Chmod(g.Cache, 0o700))
	if !g.Keep {
		t.Cleanup(g.stop)
	}
	g.disk = filepath.Join(g.Cache, g.diskName())
	kept, _ := os.ReadFile(g.path("disk"))
	if string(kept) == g.disk && !slices.ContainsFunc(processes, func(p string) bool { return g.process(p) == nil }) {
		return g
	}
	g.stop()
	g.must(os.RemoveAll(g.path("")))
	g.must(os.Mkdir(g.path(""), 0o700))
	for _, port := range []string{sshPort, kubeletPort, apiPort, kedaPort, etcdPort, etcdPeerPort} {
		g.await("the port "+port+" to be free", func() bool {
			listener, err := net.Listen("tcp", loopback+":"+port)
			return err == nil && listener.Close() == nil
		})
	}
	g.cached(g.diskName(), g.buildDisk)
	// NATS flushes each write, and cannot also wait for a real disk.
	memory, err := os.MkdirTemp("/dev/shm", "sluice-guest-") //nolint:usetesting // A kept guest outlasts the test.
	g.must(err)
	g.must(os.Symlink(memory, g.path("memory")))
	g.run("qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", filepath.Join(g.disk, "disk.raw"),
		g.path("memory/disk.qcow2"))
	g.startControlPlane()
	g.offerVolumes()
	g.PowerOn()
	g.write(g.path("disk"), g.disk)
	return g
}

func (g *Guest) stop() {
	for _, name := range processes {
		g.kill(name)
	}
	if memory, err := os.Readlink(g.path("memory")); err == nil {
		g.must(os.RemoveAll(memory))
	}
}

// In returns the guest for use in a subtest, which its failures then end.
func (g *Guest) In(t testing.TB) *Guest { return &Guest{Config: g.Config, t: t, disk: g.disk} }

func (g *Guest) path(name string) string { return filepath.Join(g.Cache, "running", name) }

// Kubeconfig returns the path of the administrator's kubeconfig.
func (g *Guest) Kubeconfig() string { return g.path("kubeconfig") }

// PowerOn boots the guest, and returns once its node is ready. A write that its disk has completed outlasts QEMU.
func (g *Guest) PowerOn() {
	g.boot("file=" + g.path("memory/disk.qcow2") + ",format=qcow2,cache=writethrough")
	g.awaitNode()
}

// CutPower ends the guest at once, so it loses what its kernel has not written to the disk. The control plane runs on.
func (g *Guest) CutPower() { g.kill("qemu") }

func (g *Guest) boot(drive string) {
	forward := func(from, to string) string { return fmt.Sprintf("hostfwd=tcp:%s:%s-10.0.2.15:%s", loopback, from, to) }
	network := []string{
		"user", "id=net", "restrict=on", "ipv6=off",
		forward(sshPort, "22"), forward(kubeletPort, kubeletPort), forward(kedaPort, "30444"),
		fmt.Sprintf("guestfwd=tcp:%s:%s-cmd:socat STDIO TCP:%s:%[2]s", apiInGuest, apiPort, loopback),
	}
	g.start("qemu", "qemu-system-x86_64", "-nodefaults", "-display", "none", "-no-reboot",
		"-machine", "q35", "-accel", "tcg,thread=multi", "-smp", "2", "-m", "6G",
		// Emulated AES and AVX are slower than the code that programs fall back on.
		"-cpu", "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+x2apic",
		"-kernel", filepath.Join(g.disk, "vmlinuz"), "-initrd", filepath.Join(g.disk, "initrd.img"),
		"-append", "root=/dev/vda rw console=ttyS0 quiet mitigations=off apparmor=0 audit=0 net.ifnames=0 "+
			// Without fine timers, Go's runtime cannot wake each process thousands of times a second.
			"tsc=reliable init_on_alloc=0 nowatchdog preempt=none nokaslr norandmaps highres=off",
		"-serial", "file:"+g.path("console.log"), "-drive", drive+",if=virtio", "-device", "virtio-rng-pci",
		"-netdev", strings.Join(network, ","), "-device", "virtio-net-pci,netdev=net,romfile=")
	g.await("the guest to boot", func() bool {
		if g.ssh("true").Run() == nil {
			return true
		}
		if g.process("qemu") == nil {
			g.t.Fatalf("QEMU has ended: %s", g.read(g.path("qemu.log")))
		}
		return false
	})
}

// Run runs a shell command in the guest as root, and returns its output.
func (g *Guest) Run(command string) string {
	g.t.Helper()
	return g.output(g.ssh(command))
}

func (g *Guest) ssh(command string) *exec.Cmd {
	return exec.Command("ssh", "-F", "none", "-p", sshPort, "-i", filepath.Join(g.disk, "id"),
		"-o", "IdentitiesOnly=yes", "-o", "IdentityAgent=none", "-o", "BatchMode=yes", "-o", "ConnectTimeout=15",
		"-o", "UserKnownHostsFile="+filepath.Join(g.disk, "known_hosts"), "root@"+loopback, command)
}
