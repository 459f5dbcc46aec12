package core

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	// valueBytes is about what a JSON value takes once it is decoded, however short its text.
	valueBytes = 160
	// A request may have a million values, or one for each bytesPerValue of its size limit.
	leastValues, bytesPerValue = 1 << 20, 16
)

// readBody returns the whole body, which has to be JSON if there is one. It waits for the
// room to decode a large one before it reads it.
func (c *Call) readBody(w *pacedWriter, r *http.Request, mediaTypes []string) ([]byte, *Refusal) {
	if r.ContentLength == 0 {
		return nil, nil
	}
	media, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if media != "application/json" && !slices.Contains(mediaTypes, media) ||
		!strings.EqualFold(cmp.Or(params["charset"], "utf-8"), "utf-8") ||
		cmp.Or(r.Header.Get("Content-Encoding"), "identity") != "identity" {
		return nil, Refuse(http.StatusUnsupportedMediaType, "gateway.media_type")
	}
	limit := c.Project.Limits.MaxRequestBytes
	body, err := c.receive(w, r, limit)
	most, values := max(leastValues, limit/bytesPerValue), countValues(body)
	if err == nil && values <= most {
		c.body.shrink(copies*len(body) + valueBytes*values)
		err = c.body.stretch(r.Context(), copies*len(body)+valueBytes*values)
	}
	switch {
	case errors.Is(err, errTooLarge):
		return nil, Refuse(http.StatusRequestEntityTooLarge, "request.too_large", "limit", limit)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, Refuse(http.StatusRequestTimeout, "gateway.slow_body")
	case errors.Is(err, ErrNoRoom):
		return nil, Refuse(http.StatusTooManyRequests, "gateway.no_room")
	case err != nil:
		return nil, Refuse(http.StatusBadRequest, "gateway.broken_body")
	case values > most:
		return nil, Refuse(http.StatusRequestEntityTooLarge, "gateway.too_many_values", "limit", most)
	}
	c.bodyBytes = len(body)
	return bytes.TrimPrefix(body, []byte("\uFEFF")), nil
}

var errTooLarge = errors.New("the body is over the limit")

func (c *Call) receive(w *pacedWriter, r *http.Request, limit int) ([]byte, error) {
	if r.ContentLength > int64(limit) {
		return nil, errTooLarge
	}
	var body bytes.Buffer
	for {
		if err := c.makeRoom(r.Context(), &body, int(r.ContentLength), limit); err != nil {
			return nil, err
		}
		_ = w.control.SetReadDeadline(time.Now().Add(w.timeout))
		_, err := io.CopyN(&body, r.Body, pieceBytes)
		switch {
		case body.Len() > limit:
			return nil, errTooLarge
		case errors.Is(err, io.EOF):
			// A deadline that stayed would end a stream.
			_ = w.control.SetReadDeadline(time.Time{})
			return body.Bytes(), nil
		case err != nil:
			return nil, err
		}
	}
}

// makeRoom waits for room once the first piece of a body has come, and more is to follow.
// A body that states no length may be as large as the limit.
func (c *Call) makeRoom(ctx context.Context, body *bytes.Buffer, length, limit int) error {
	if body.Len() != pieceBytes {
		return nil
	}
	if length < 0 {
		return c.body.resize(ctx, copies*limit)
	}
	if err := c.body.resize(ctx, copies*length); err != nil {
		return err
	}
	body.Grow(length - body.Len() + bytes.MinRead)
	return nil
}

// countValues returns about how many values JSON text has, without decoding it.
func countValues(text []byte) (values int) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == ',' || c == '{' || c == '['):
			values++
		}
	}
	return values
}
