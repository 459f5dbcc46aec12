//go:build cluster && linux

package guest

import (
	"os"
	"os/exec"
	"path/filepath"

	"github.com/tidwall/gjson"
)

const kedaVersion = "v2.20.2"

func (g *Guest) kedaSource() string {
	return gjson.Get(g.run("go", "mod", "download", "-json", "github.com/kedacore/keda/v2@"+kedaVersion), "Dir").Str
}

func (g *Guest) kedaPrograms() string {
	return g.cached("keda-"+kedaVersion, func(dir string) {
		// 'go install' refuses a module that replaces others.
		cmd := exec.Command("go", "-C", g.kedaSource(), "build", "-trimpath", "-gcflags=all=-dwarf=false",
			"-ldflags=-s -w", "-o", dir, "./cmd/operator", "./cmd/adapter")
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		g.output(cmd)
	})
}

// StartKEDA installs KEDA's operator and metrics server, which are still starting when it returns.
// A guest begins without them, since they take CPU.
func (g *Guest) StartKEDA() {
	dir := g.t.TempDir()
	g.must(os.CopyFS(filepath.Join(dir, "config"), os.DirFS(filepath.Join(g.kedaSource(), "config"))))
	g.write(filepath.Join(dir, "kustomization.yaml"), embedded("manifests/keda.yaml"))
	g.write(filepath.Join(dir, "forwarded.yaml"), embedded("manifests/forwarded.yaml"))
	g.output(g.kubectl("apply", "--server-side", "--force-conflicts", "-k", dir))
	g.await("KEDA's certificate", func() bool {
		made, _ := g.kubectl("-n", "keda", "get", "secret", "kedaorg-certs", "-o=jsonpath={.data}").Output()
		return len(made) > 0
	})
	// The pod that has waited for it would wait up to two minutes more.
	g.output(g.kubectl("-n", "keda", "delete", "pod", "-l", "app=keda-metrics-apiserver", "--wait=false"))
}
