package cli

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"testing/fstest"
	"text/template"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/plainjson"
	"github.com/sluice/sluice/internal/base/upstream"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// The assistant has the starter's policies.
//
//go:embed assistant starter/policies
var assistant embed.FS

// assistantModel is what init is told of the model.
type assistantModel struct{ url, name, keyEnv string }

// assistantProject returns the files of an assistant on a model, checked as `sluice check` would.
func assistantProject(cmd *cobra.Command, m assistantModel) (fs.FS, error) {
	base, err := url.Parse(m.url)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("--model needs the server's URL, such as http://127.0.0.1:11434/v1")
	}
	if strings.Trim(base.Path, "/") == "" {
		// Servers print their address without the path of their API.
		base.Path = "/v1"
	}
	if m.name == "" {
		if m.name, err = firstModel(cmd.Context(), base, m.keyEnv); err != nil {
			m.name = "default"
			cmd.PrintErrf("The server did not list its models: %v\n", err)
		}
		cmd.PrintErrf("The model's name is %q. Change it under [models.main] in orchestrator.toml.\n", m.name)
	}
	// A JSON string is a TOML string too.
	values := map[string]string{"URL": string(plainjson.Of(base.String())), "Name": string(plainjson.Of(m.name))}
	if m.keyEnv != "" {
		values["KeyEnv"] = string(plainjson.Of(m.keyEnv))
	}
	files := fstest.MapFS{}
	err = fs.WalkDir(assistant, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		var text bytes.Buffer
		err = template.Must(template.ParseFS(assistant, path)).Execute(&text, values)
		_, name, _ := strings.Cut(path, "/")
		files[name] = &fstest.MapFile{Data: text.Bytes()}
		return err
	})
	if err == nil {
		_, err = config.LoadFS(files)
	}
	return files, err
}

// firstModel returns the name of the first model that a server lists, other than one for embeddings.
func firstModel(ctx context.Context, base *url.URL, keyEnv string) (string, error) {
	key, err := upstream.Secret(keyEnv)
	if err != nil {
		return "", err
	}
	client, err := upstream.Client(base.String(), key, 8<<20, sluicev1.CodeInternalError)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, base.JoinPath("models").String(), nil)
	if err != nil {
		return "", err
	}
	res, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	list, err := io.ReadAll(res.Body)
	if err != nil {
		return "", err
	}
	for _, id := range gjson.GetBytes(list, "data.#.id").Array() {
		if id.Str != "" && !strings.Contains(id.Str, "embed") {
			return id.Str, nil
		}
	}
	return "", fmt.Errorf("%s/models names none", base.Path)
}
