package staff

import (
	"io/fs"
	"net/http"
	"sync"

	"github.com/sluice/sluice/internal/base/subjects"
)

// assetsVersion is a digest of all scripts, styles and images.
var assetsVersion = sync.OnceValue(func() string {
	var contents []string
	names, _ := fs.Glob(files, "assets/*") // The pattern is valid.
	for _, name := range names {
		content, _ := files.ReadFile(name) // It is embedded.
		contents = append(contents, name, string(content))
	}
	return subjects.ID(contents...)
})

// asset returns an address that changes with the release, so that a browser can keep what it gets there.
func asset(name string) string { return "/assets/" + name + "?v=" + assetsVersion() }

func serveAsset(w http.ResponseWriter, r *http.Request) {
	// During an upgrade, a replica may be asked for another release's.
	if r.URL.Query().Get("v") == assetsVersion() {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	http.FileServerFS(files).ServeHTTP(w, r)
}
