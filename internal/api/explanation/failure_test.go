package explanation_test

import (
	"errors"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/api/explanation"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/say"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func TestADetailHoldsNoContentAndIsSaidInKorean(t *testing.T) {
	korean := say.NewCatalog("en", nil).In("ko")
	unavailable := &http.Response{StatusCode: http.StatusServiceUnavailable}
	for want, failure := range map[string]*fault.Error{
		"서버가 HTTP 상태 503 응답을 보냈습니다.": fault.Status(unavailable, sluicev1.CodeChildFailed),
		"서버가 연결을 거부했습니다.":            fault.Transport(&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}),
		"서버와의 연결에 실패했습니다.":           fault.Transport(&net.OpError{Op: "read", Err: syscall.ECONNRESET}),
		"서버의 이름을 찾지 못했습니다.":          fault.Transport(&net.DNSError{Name: "kettle"}),
		"": {Code: sluicev1.CodeChildFailed, Public: "No kettle.", Cause: errors.New("no kettle")},
	} {
		if got := explanation.Detail(korean, failure.Explain()); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	named := &fault.Error{Public: "The submit has the unknown field kettle."}
	if got := named.Explain(); got != "The submit has the unknown field …." {
		t.Errorf("got %q", got)
	}
}

func TestEachErrorCodeHasAMeaningInBothLanguages(t *testing.T) {
	for _, key := range say.BuiltIn("en").Keys() {
		name, isError := strings.CutPrefix(string(key), "error.")
		code := strings.ToUpper(name)
		ofTask := code != sluicev1.CodeNotFound && code != sluicev1.CodeNotCancelable
		if !isError || !ofTask || fault.New(code, nil).Failure().GetMessage() != say.English(key) {
			continue
		}
		if en, ko := explanation.Meaning("en", code), explanation.Meaning("ko", code); en == code || ko == code {
			t.Errorf("%s means %q and %q", code, en, ko)
		}
	}
}
