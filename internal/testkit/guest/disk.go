//go:build cluster && linux

package guest

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	debian   = "bookworm"
	packages = "linux-image-cloud-amd64,systemd-sysv,udev,kmod,dbus,containerd,runc,containernetworking-plugins," +
		"iptables,nftables,conntrack,iproute2,openssh-server,busybox-static,mount"
	// volumes is how many claims a guest can serve in its life, since no volume is used twice.
	volumes = 60
)

// files has, under root, what is laid over Debian's file system.
//
//go:embed root manifests
var files embed.FS

// cached returns a folder of the cache, which build fills unless an earlier call has seen that through.
func (g *Guest) cached(name string, build func(dir string)) string {
	dir := filepath.Join(g.Cache, name)
	if _, err := os.Stat(dir + ".done"); err != nil {
		g.t.Logf("building %s", dir)
		g.must(os.RemoveAll(dir))
		g.must(os.MkdirAll(dir, 0o755))
		build(dir)
		g.write(dir+".done", "")
	}
	return dir
}

func digest(parts ...any) string {
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, parts...)))
}

func (g *Guest) debian() string {
	return g.cached("debian-"+digest(debian, packages), func(dir string) {
		if os.Geteuid() != 0 {
			g.t.Fatal("building the guest's file system needs root")
		}
		g.run("mmdebstrap", "--variant=essential", "--dpkgopt=force-unsafe-io", "--include="+packages, debian, dir)
	})
}

// diskName changes with whatever goes on the disk.
func (g *Guest) diskName() string {
	parts := []any{debian, packages, g.Programs, g.CoreDNS, kedaVersion, slices.Sorted(maps.Keys(g.Images))}
	g.must(fs.WalkDir(files, "root", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			parts = append(parts, path, embedded(path))
		}
		return err
	}))
	return "disk-" + digest(parts...)
}

func embedded(path string) string {
	text, err := files.ReadFile(path)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// buildDisk makes the disk that each guest starts from, with the images imported, and the keys that belong to it.
func (g *Guest) buildDisk(dir string) {
	earlier, err := filepath.Glob(filepath.Join(g.Cache, "disk-*"))
	g.must(err)
	for _, path := range earlier {
		if path != dir {
			g.must(os.RemoveAll(path))
		}
	}
	root := filepath.Join(dir, "root")
	g.run("cp", "-a", g.debian(), root)
	g.configure(root)
	g.must(os.Mkdir(filepath.Join(root, "images"), 0o755))
	g.WriteImage(filepath.Join(root, "images/busybox.tar"), "localhost/busybox:guest", nil)
	for i, name := range slices.Sorted(maps.Keys(g.Images)) {
		g.Images[name](g, filepath.Join(root, "images", fmt.Sprint(i, ".tar")))
	}
	for _, name := range []string{"vmlinuz", "initrd.img"} {
		g.run("cp", "-L", filepath.Join(root, name), dir)
	}
	raw := filepath.Join(dir, "disk.raw")
	g.run("mke2fs", "-q", "-t", "ext4", "-N", "400000", "-E", "lazy_itable_init=0", "-d", root, raw, "40G")
	g.must(os.RemoveAll(root))

	g.boot("file=" + raw + ",format=raw,cache=unsafe")
	g.Run("systemctl start containerd && for f in /images/*; do " + importImage + " $f || exit; done; rm -r /images")
	g.Run("systemctl add-wants multi-user.target kubelet kube-proxy coredns && systemctl poweroff")
	g.await("the guest to shut down", func() bool { return g.process("qemu") == nil })
}

func (g *Guest) configure(root string) {
	g.must(fs.WalkDir(files, "root", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			g.write(filepath.Join(root, strings.TrimPrefix(path, "root")), embedded(path))
		}
		return err
	}))
	g.run("cp", filepath.Join(g.Programs, "kubelet"), filepath.Join(g.Programs, "kube-proxy"), g.CoreDNS,
		filepath.Join(root, "usr/local/bin"))
	g.run("cp", "-r", g.kedaPrograms(), filepath.Join(root, "opt/keda"))
	for n := range volumes {
		g.must(os.MkdirAll(filepath.Join(root, "volumes", fmt.Sprint(n)), 0o755))
	}
	g.run("systemctl", "--root", root, "add-wants", "multi-user.target", "address.service")
	g.run("systemctl", "--root", root, "mask", "timers.target", "getty.target", "e2scrub_reap.service")

	g.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(g.disk, "id"))
	g.write(filepath.Join(root, "root/.ssh/authorized_keys"), g.read(filepath.Join(g.disk, "id.pub")))
	g.write(filepath.Join(g.disk, "known_hosts"), "* "+g.read(filepath.Join(root, "etc/ssh/ssh_host_ed25519_key.pub")))
	g.writeCertificate()
	settings := filepath.Join(root, "etc/kubernetes")
	g.run("cp", filepath.Join(g.disk, "cluster.crt"), filepath.Join(g.disk, "cluster.key"), settings)
	g.write(filepath.Join(settings, "kubeconfig"), fmt.Sprintf(kubeconfig, apiInGuest, apiPort, "/etc/kubernetes"))
}
