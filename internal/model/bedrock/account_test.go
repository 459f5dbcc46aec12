package bedrock

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/project/config"
)

var hello = provider.Request{Messages: []provider.Message{{Role: provider.User, Text: "Hello"}}}

// settle leaves the test only these of AWS's settings, as NAME=value, and no way to an instance's metadata.
func settle(t *testing.T, variables ...string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	profiles := filepath.Join(t.TempDir(), "config")
	text := "[profile desk]\nregion = eu-west-1\naws_access_key_id = FILE\naws_secret_access_key = s\n"
	if err := os.WriteFile(profiles, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", profiles)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", profiles+".none")
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	accounts.Clear()
}

func TestWhereCredentialsComeFrom(t *testing.T) {
	var fetched atomic.Int32
	// The server is a container's source of credentials, and a model that says how it was asked.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/role" {
			fetched.Add(1)
			fmt.Fprint(w, `{"AccessKeyId": "ROLE", "SecretAccessKey": "s", "Token": "t",
				"Expiration": "2999-01-01T00:00:00Z"}`)
			return
		}
		fmt.Fprintf(w, `{"output": {"message": {"content": [{"text": %q}]}}}`, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	keys := []string{"AWS_ACCESS_KEY_ID=ENV", "AWS_SECRET_ACCESS_KEY=s"}
	for _, c := range []struct {
		region    string
		variables []string
		want      string
	}{
		{"ap-northeast-2", append(keys, "AWS_REGION=us-east-1"), `Credential=ENV/\d+/ap-northeast-2/bedrock/`},
		{"", []string{"AWS_PROFILE=desk"}, `Credential=FILE/\d+/eu-west-1/`},
		{"us-east-1", []string{"AWS_CONTAINER_CREDENTIALS_FULL_URI=" + server.URL + "/role"}, `ROLE/.*security-token`},
		{"", append(keys, tokenVariable+"=abc\n"), `^Bearer abc$`},
		{"", keys, `^INTERNAL_ERROR: .*set region or AWS_REGION`},
		{"example.com/", keys, `^INTERNAL_ERROR: .*no valid AWS region`},
		{"us-east-1", nil, `^AUTH_REQUIRED: .*no AWS credentials`},
		{"us-east-1", []string{"AWS_PROFILE=dsek"}, `^AUTH_REQUIRED: .*AWS_PROFILE`},
	} {
		t.Run(c.want, func(t *testing.T) {
			settle(t, c.variables...)
			for range 2 {
				var r provider.Reply
				p, err := New(&config.Model{Model: "m"}, server.URL, c.region, "")
				if err == nil {
					r, err = p.Chat(t.Context(), hello)
				}
				if got := cmp.Or(r.Text, fault.Of(err).Error()); !regexp.MustCompile(c.want).MatchString(got) {
					t.Errorf("got %s", got)
				}
			}
		})
	}
	if n := fetched.Load(); n != 1 {
		t.Errorf("two calls fetched the role's credentials %d times", n)
	}
}

// No request is made here.
func TestTheAddressFollowsAWSsSettings(t *testing.T) {
	for variable, want := range map[string]string{
		"AWS_REGION=ap-northeast-2":                           "https://bedrock-runtime.ap-northeast-2.amazonaws.com",
		"AWS_REGION=cn-north-1":                               "https://bedrock-runtime.cn-north-1.amazonaws.com.cn",
		"AWS_USE_FIPS_ENDPOINT=true":                          "https://bedrock-runtime-fips.us-east-1.amazonaws.com",
		"AWS_ENDPOINT_URL=http://127.0.0.1:1":                 "http://127.0.0.1:1",
		"AWS_ENDPOINT_URL_BEDROCK_RUNTIME=http://127.0.0.1:2": "http://127.0.0.1:2",
	} {
		settle(t, "AWS_DEFAULT_REGION=us-east-1", variable)
		p, err := New(&config.Model{Model: "m"}, "", "", "key")
		if err != nil || p.Traits().Address != want+"/model/m" {
			t.Errorf("%s: got %+v, %v", variable, p, err)
		}
	}
}
