package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/api/staffapi"
)

const (
	consoleAddress  = "127.0.0.1:8090"
	consoleVariable = "SLUICE_CONSOLE_URL"
	tokenVariable   = "SLUICE_STAFF_TOKEN"
)

// localToken returns the token that admits to the console of a project with no [auth]. It
// is kept with the data, so that a restart logs nobody out.
func localToken(data string) (string, error) {
	path := filepath.Join(data, "console-token")
	kept, err := os.ReadFile(path)
	if token := strings.TrimSpace(string(kept)); token != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	token := rand.Text()
	return token, os.WriteFile(path, []byte(token+"\n"), 0o600)
}

func printConsole(w io.Writer, address net.Addr, token string) {
	if token != "" {
		fmt.Fprintf(w, "Console at http://%s/login?token=%s\n%s=%[2]s\n", address, token, tokenVariable)
	}
	fmt.Fprintf(w, "%s=http://%s\n", consoleVariable, address)
}

// staffFlags are those of a command that works through the staff API.
type staffFlags struct {
	url, token string
}

func addStaffFlags(cmd *cobra.Command) *staffFlags {
	s := new(staffFlags)
	cmd.PersistentFlags().
		StringVar(&s.url, "console", "", "the console's `URL`, else http://"+consoleAddress+" ($"+consoleVariable+")")
	cmd.PersistentFlags().StringVar(&s.token, "token", "", "a `TOKEN` with a role of staff ($"+tokenVariable+")")
	return s
}

// A redirect would turn a decision into a GET, whose success says nothing of it.
var staffClient = &http.Client{
	Timeout: time.Minute, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// call gets a path of the API or, with a decision, posts to it.
func (s *staffFlags) call(ctx context.Context, path string, decision *staffapi.Decision, answer any) error {
	address := cmp.Or(s.url, os.Getenv(consoleVariable), consoleAddress)
	token := strings.TrimSpace(cmp.Or(s.token, os.Getenv(tokenVariable)))
	if token == "" {
		return fmt.Errorf("set %s to a token with a role of staff; without [auth], 'sluice up' prints one",
			tokenVariable)
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	method, body := http.MethodGet, new(bytes.Buffer)
	if decision != nil {
		method = http.MethodPost
		if err := json.NewEncoder(body).Encode(decision); err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(address, "/")+"/api/v1/"+path, body)
	if err != nil {
		return errors.New("--console takes a URL such as http://" + consoleAddress)
	}
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	res, err := staffClient.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("no console answers at %s; name yours with --console: %w", req.URL.Host, failed.Err)
	}
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if res.StatusCode == http.StatusOK {
		if err := json.NewDecoder(res.Body).Decode(answer); err != nil {
			return fmt.Errorf("the answer of %s cannot be read: %w", req.URL.Host, err)
		}
		return nil
	}
	var refusal staffapi.Refusal
	if json.NewDecoder(res.Body).Decode(&refusal) != nil || refusal.Code == "" {
		return fmt.Errorf("%s answered %s, which no console would", req.URL.Host, res.Status)
	}
	if res.StatusCode == http.StatusNotFound && strings.HasPrefix(path, "pauses/") {
		refusal.Message += " Take its id from the column PAUSE of 'sluice review list'."
	}
	return fmt.Errorf("%s: %s", refusal.Code, refusal.Message)
}

// eachPage gets pages of a listing until there are no more or, unless limit is 0, until
// it has that many items. take returns a page's length and the next one's token.
func eachPage[Page any](
	cmd *cobra.Command, s *staffFlags, path string, query url.Values, limit uint, take func(Page) (int, string, error),
) error {
	for taken := 0; ; {
		size := staffapi.MaxPageSize
		if limit > 0 {
			size = int(min(staffapi.MaxPageSize, limit-uint(taken)))
		}
		if size == 0 {
			cmd.PrintErrln("(there are more; raise --limit)")
			return nil
		}
		query.Set("pageSize", fmt.Sprint(size))
		var page Page
		if err := s.call(cmd.Context(), path+"?"+query.Encode(), nil, &page); err != nil {
			return err
		}
		n, next, err := take(page)
		if err != nil || next == "" {
			return err
		}
		taken += n
		query.Set("pageToken", next)
	}
}
