package a2achild

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/upstream"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func lost(err error) bool {
	return errors.Is(err, a2a.ErrTaskNotFound) || upstream.HasStatus(err, http.StatusNotFound)
}

// sortA2A gives an error of the SDK its code.
func sortA2A(err error) *fault.Error {
	_, sorted := errors.AsType[*fault.Error](err)
	_, unreachable := errors.AsType[*url.Error](err)
	refused, isRefusal := errors.AsType[*a2a.Error](err)
	switch {
	case sorted, unreachable:
		return fault.Transport(err)
	case errors.Is(err, a2a.ErrUnauthenticated), errors.Is(err, a2a.ErrUnauthorized):
		return fault.New(sluicev1.CodeAuthRequired, fault.Quoted(err))
	case isRefusal:
		return fault.New(sluicev1.CodeChildFailed, fault.Quoted(refused))
	}
	// After the colon the SDK may quote the whole reply, which is a user's content.
	what, _, _ := strings.Cut(err.Error(), ":")
	return fault.New(sluicev1.CodeChildFailed, fmt.Errorf("the reply is not valid A2A: %s", fault.Quote(what)))
}
